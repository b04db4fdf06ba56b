import { Link } from "wouter";
import type { Limit, LimitKey } from "../../api/types";
import { percent } from "../../lib/format";
import { here } from "../../lib/url";
import { Figure } from "../../ui/Figure";
import { Empty } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import { KeyActions } from "./KeyActions";
import { KeyName } from "./KeyName";
import { UsageMeter } from "./UsageMeter";

type Counts = Pick<LimitKey, "refused" | "stricter" | "agreed">;

const stopped = (counts: Counts) => counts.refused + counts.stricter + counts.agreed;

/** Each row that is drawn asks for its usage, so a page has few. */
const pageSize = 8;

export function TopKeys({ limit }: { limit: Limit }) {
  const counted = (id: string, title: string, value: (key: LimitKey) => number): Column<LimitKey> => ({
    id,
    title,
    value,
    numeric: true,
    cell: (key) => <Figure value={value(key)} />,
  });
  const columns: Column<LimitKey>[] = [
    {
      id: "key",
      title: limit.key,
      value: (key) => key.label,
      cell: (key) => (
        <Link className="name" href={here({ key: key.id, tier: undefined })} replace>
          <KeyName of={key} />
        </Link>
      ),
    },
    ...(limit.enforced > 0 ? [counted("refused", "Refused", (key) => key.refused)] : []),
    ...(limit.enforced < 1 ? [counted("would", "Would refuse", (key) => key.stricter + key.agreed)] : []),
    {
      id: "part",
      title: "Of all",
      numeric: true,
      minor: true,
      cell: (key) => <Figure value={stopped(key) / stopped(limit)} format={percent} />,
    },
    {
      id: "used",
      title: limit.scope === "local" ? "Used now, on the fullest node" : "Used now",
      minor: true,
      cell: (key) => <UsageMeter limit={limit.name} id={key.id} />,
    },
    { id: "actions", title: "Actions", cell: (key) => <KeyActions limit={limit} of={key} /> },
  ];
  return (
    <Table
      noun="keys"
      rows={limit.keys ?? []}
      columns={columns}
      rowKey={(key) => key.id}
      searchText={(limit.keys?.length ?? 0) > pageSize ? (key) => key.label ?? key.id : undefined}
      pageSize={pageSize}
      empty={<Empty title="No key has run out lately">Look one up below to see how much it has left.</Empty>}
    />
  );
}
