import { Link } from "wouter";
import { useRoutes } from "../../api/queries";
import type { Route } from "../../api/types";
import { trafficColumns } from "../../charts/trafficColumns";
import { AddButton } from "../../editing/buttons";
import { plural, some } from "../../lib/format";
import { usePeriod } from "../../lib/period";
import { pageOf } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { type Column, Table } from "../../ui/Table";
import { Chain } from "./Chain";
import { matchOf, useChains } from "./useChains";

const searchText = (route: Route) =>
  [route.name, matchOf(route), route.hosts, route.upstream, ...(route.gates ?? []).map((gate) => gate.rule)].join(" ");

export function RoutesPage() {
  const period = usePeriod();
  const routes = useRoutes();
  const { query, totalOf, chainOf } = useChains(period);
  const { requests, refused, errors } = trafficColumns<Route>((route) => totalOf(route.name));
  const columns: Column<Route>[] = [
    {
      id: "name",
      title: "Route",
      value: (route) => route.name,
      cell: ({ name, hosts, priority }) => (
        <>
          <Link className="name clip" href={pageOf("routes", name)}>
            {name}
          </Link>
          {hosts && (
            <span className="muted small clip" title={hosts.join(", ")}>
              {some(hosts, 1)}
            </span>
          )}
          {priority && <span className="muted small nowrap">{priority} priority</span>}
        </>
      ),
    },
    { id: "chain", title: "Chain", cell: (route) => <Chain steps={chainOf(route)} /> },
    ...[requests, refused, errors].map((column) => ({ ...column, minor: true })),
  ];
  return (
    <Page
      title="Routes"
      lead="What each request meets on its way, and where it is stopped."
      actions={
        <>
          <PeriodPicker />
          <AddButton section="routes" />
        </>
      }
    >
      <Card
        flush
        title={routes.data ? plural(routes.data.routes.length, "route") : "Routes"}
        scope={<Scope period={period.label} query={query} />}
      >
        <Loaded query={routes}>
          {(all) => (
            <Table
              noun="routes"
              rows={all.routes}
              columns={columns}
              rowKey={(route) => route.name}
              searchText={searchText}
              sort="name"
              pageSize={25}
              empty={
                <Empty title="There are no routes yet">
                  Write the first settings in <Link href="/config/yaml">the YAML editor</Link>.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
