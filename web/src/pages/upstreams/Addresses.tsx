import { figure, sum } from "../../lib/format";
import { Badge } from "../../ui/Badge";
import { Figure } from "../../ui/Figure";
import { Empty } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import type { FleetAddress, FleetUpstream } from "./fleetView";

const inFlight = (row: FleetAddress) => sum(row.seen.map((view) => view.in_flight));
const weight = (row: FleetAddress) => Math.min(...row.seen.map((view) => view.weight));
const troubled = (row: FleetAddress) => row.seen.filter((view) => view.condition !== "up");

function Condition({ of }: { of: FleetAddress }) {
  const [first, ...more] = troubled(of);
  if (!first) return <Badge tone="good">up</Badge>;
  return (
    <>
      <Badge tone="bad">
        {first.condition}
        {of.seen.length > 1 && ` on ${more.length + 1} of ${of.seen.length} nodes`}
      </Badge>{" "}
      <span className="muted small">{first.cause}</span>
    </>
  );
}

const release: Column<FleetAddress> = { id: "release", title: "Release", value: (row) => row.release, cell: (row) => row.release };

const columns: Column<FleetAddress>[] = [
  { id: "address", title: "Address", value: (row) => row.address, cell: (row) => <code>{row.address}</code> },
  { id: "health", title: "Health", value: (row) => -troubled(row).length, cell: (row) => <Condition of={row} /> },
  { id: "flight", title: "In flight", numeric: true, value: inFlight, cell: (row) => <Figure value={inFlight(row)} /> },
  {
    id: "weight",
    title: "Weight",
    numeric: true,
    minor: true,
    value: weight,
    cell: (row) => <Figure value={weight(row)} format={figure} />,
  },
];

export function Addresses({ of: { addresses, releases } }: { of: FleetUpstream }) {
  return (
    <Table
      noun="addresses"
      rows={addresses}
      columns={releases.length > 1 ? [release, ...columns] : columns}
      rowKey={(row) => row.release + row.address}
      searchText={addresses.length > 10 ? (row) => `${row.release} ${row.address}` : undefined}
      pageSize={10}
      empty={
        <Empty title="No address is known">
          {releases.flatMap((one) => one.endpoints).join(", ")} is looked up at its first request. If that has come, check the name in DNS.
        </Empty>
      }
    />
  );
}
