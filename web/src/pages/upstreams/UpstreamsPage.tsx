import { Link } from "wouter";
import { useTraffic, useUpstreams } from "../../api/queries";
import { figuresBy, trafficColumns } from "../../charts/trafficColumns";
import { AddButton, EditButton } from "../../editing/buttons";
import { plural } from "../../lib/format";
import { breakerOwner } from "../../lib/gates";
import { usePeriod } from "../../lib/period";
import { pageOf } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { type Column, Table } from "../../ui/Table";
import { InEffect } from "../overview/InEffect";
import { BreakerState } from "./Breakers";
import { breakersOf, type FleetUpstream, mergeUpstreams } from "./fleetView";
import { RouteBreakers } from "./RouteBreakers";

const off = <span className="muted">off</span>;

function Health({ of: { addresses, unwell } }: { of: FleetUpstream }) {
  if (addresses.length === 0) return <span className="muted">not looked up</span>;
  const tone = unwell.length === 0 ? "good" : unwell.length < addresses.length ? "warn" : "bad";
  return <Badge tone={tone}>{`${addresses.length - unwell.length} of ${addresses.length} up`}</Badge>;
}

export function UpstreamsPage() {
  const period = usePeriod();
  const upstreams = useUpstreams();
  const traffic = useTraffic(period, { by: "upstream" });
  const byName = figuresBy(traffic.data);
  const { requests, refused, errors, p99 } = trafficColumns<FleetUpstream>((upstream) => byName(upstream.name));
  const rows = upstreams.data && mergeUpstreams(upstreams.data);
  const breakers = Map.groupBy(
    upstreams.data ? breakersOf(upstreams.data) : [],
    ({ name }) => name.startsWith("route:") || breakerOwner(name).name,
  );
  const worstBreaker = ({ name }: FleetUpstream) => breakers.get(name)?.toSorted((a, b) => b.notClosed - a.notClosed)[0];

  const columns: Column<FleetUpstream>[] = [
    {
      id: "name",
      title: "Upstream",
      value: (upstream) => upstream.name,
      cell: ({ name }) => (
        <Link className="name clip" href={pageOf("upstreams", name)}>
          {name}
        </Link>
      ),
    },
    { id: "health", title: "Addresses", value: (upstream) => -upstream.unwell.length, cell: (upstream) => <Health of={upstream} /> },
    {
      id: "breaker",
      title: "Breaker",
      value: (upstream) => worstBreaker(upstream)?.notClosed,
      cell: (upstream) => {
        const worst = worstBreaker(upstream);
        return worst ? <BreakerState of={worst} /> : off;
      },
    },
    {
      id: "shedder",
      title: "Shedder",
      minor: true,
      value: (upstream) => (upstream.shedder ? -upstream.shedding.length : undefined),
      cell: ({ shedder, shedding }) =>
        shedder ? <Badge tone={shedding.length > 0 ? "warn" : "good"}>{shedding.length > 0 ? "shedding" : "no overload"}</Badge> : off,
    },
    { ...requests, minor: true },
    { ...refused, minor: true },
    errors,
    p99,
    { id: "actions", title: "Actions", minor: true, cell: (upstream) => <EditButton section="upstreams" name={upstream.name} /> },
  ];
  return (
    <Page
      title="Upstreams"
      lead="How the services behind the gateway are doing."
      actions={
        <>
          <PeriodPicker />
          <AddButton section="upstreams" />
        </>
      }
    >
      <InEffect only={(item) => item.kind === "breaker"} />
      <Card
        flush
        title={rows ? plural(rows.length, "upstream") : "Upstreams"}
        scope={<Scope period={`States now, traffic of the ${period.label.toLowerCase()}`} coverage={upstreams.data} query={traffic} />}
      >
        <Loaded query={{ data: rows, error: upstreams.error }}>
          {(all) => (
            <Table
              noun="upstreams"
              rows={all}
              columns={columns}
              rowKey={(upstream) => upstream.name}
              searchText={(upstream) => `${upstream.name} ${upstream.releases.flatMap((release) => [release.name, release.endpoints])}`}
              sort="name"
              empty={<Empty title="There are no upstreams">Add one with your service's address, then a route that leads to it.</Empty>}
            />
          )}
        </Loaded>
      </Card>
      <RouteBreakers />
    </Page>
  );
}
