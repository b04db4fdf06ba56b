import { Link } from "wouter";
import { useConsumers, useConsumerUse, useNames } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { EditButton } from "../../editing/buttons";
import { plural } from "../../lib/format";
import { link, pageOf } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope, since } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { Allowances } from "./Allowances";
import { countColumns } from "./countColumns";
import { Keys } from "./Keys";

type RouteUse = [route: string, counts: Schemas["CallersCounts"]];

const columns: Column<RouteUse>[] = [
  {
    id: "route",
    title: "Route",
    value: ([route]) => route,
    cell: ([route]) => (
      <Link className="name clip" href={pageOf("routes", route)}>
        {route}
      </Link>
    ),
  },
  ...countColumns<RouteUse>(([, counts]) => counts),
];

export function ConsumerPage({ name }: { name: string }) {
  const consumers = useConsumers().data?.consumers;
  const consumer = consumers?.find((one) => one.name === name);
  const editable = useNames("consumers").data?.includes(name);
  const use = useConsumerUse(name);
  const lead =
    consumer &&
    `${consumer.tier ? `Tier ${consumer.tier}` : "No tier"} · ${consumer.groups?.length ? `in ${consumer.groups.join(", ")}` : "no group"} · ${consumer.priority ?? "normal"} priority`;
  const actions = (
    <>
      <Link className="button" href={link("/requests", { consumer: name })}>
        Requests
      </Link>
      {editable && <EditButton worded section="consumers" name={name} />}
    </>
  );
  return (
    <Page title={name} parent={{ title: "Consumers", href: "/consumers" }} lead={lead} actions={actions}>
      {editable && <Keys consumer={name} />}
      {editable === false && consumers && (
        <Notice>
          {consumer
            ? `This consumer is in the consumers_file, with ${plural(consumer.keys, "key")}. Edit that file to change or revoke them.`
            : "The settings have no consumer of this name. A token or a certificate can still name one."}
        </Notice>
      )}
      <div className="columns">
        <Card flush title="Routes that they call" scope={<Scope period={since(use.data?.since)} coverage={use.data} query={use} />}>
          <Loaded query={use}>
            {({ uses, partial }) => (
              <Table
                noun="routes"
                rows={Object.entries(Object.values(uses)[0]?.routes ?? {})}
                columns={columns}
                rowKey={([route]) => route}
                sort="-requests"
                empty={
                  <Empty title={partial ? "No data" : "No requests in this period"}>
                    {partial
                      ? "There were more consumers than a node counts."
                      : "They count as this consumer only on routes that have authentication."}
                  </Empty>
                }
              />
            )}
          </Loaded>
        </Card>
        <Allowances consumer={name} />
      </div>
    </Page>
  );
}
