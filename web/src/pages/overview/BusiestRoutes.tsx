import { Link } from "wouter";
import type { Group } from "../../api/types";
import { trafficColumns } from "../../charts/trafficColumns";
import { commonestFirst } from "../../lib/reasons";
import { link, pageOf } from "../../lib/url";
import { Empty } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";

const { requests, refused, errors, p99 } = trafficColumns<Group>((group) => group);

const route: Column<Group> = {
  id: "route",
  title: "Route",
  value: (group) => group.name,
  cell: ({ name, refused }) => (
    <Link
      className={name ? "name clip" : "name muted"}
      href={name ? pageOf("routes", name) : link("/requests", { reason: commonestFirst(refused)[0]?.[0] })}
    >
      {name || "No route"}
    </Link>
  ),
};

export function BusiestRoutes({ groups }: { groups: Group[] }) {
  return (
    <Table
      noun="busiest routes"
      rows={groups}
      columns={[route, requests, refused, errors, p99]}
      rowKey={(group) => group.name}
      sort="-requests"
      empty={
        <Empty title="No requests in this period">
          Send one to the gateway, or see which <Link href="/routes">routes</Link> it has.
        </Empty>
      }
    />
  );
}
