import { Link } from "wouter";
import { useConsumers, useConsumerUse } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { AddButton } from "../../editing/buttons";
import { moment, plural } from "../../lib/format";
import { pageOf } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Figure } from "../../ui/Figure";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope, since } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { countColumns, idle } from "./countColumns";

/** One without `keys` is not in the settings: only a token or a certificate names it. */
type Row = Partial<Schemas["AuthListed"]> & { name: string };

export function ConsumersPage() {
  const consumers = useConsumers();
  const use = useConsumerUse();
  const uses = new Map(Object.entries(use.data?.uses ?? {}));
  const listed = new Map<string, Row>(consumers.data?.consumers.map((consumer) => [consumer.name, consumer]));
  const rows = [...listed.values(), ...[...uses.keys()].filter((name) => !listed.has(name)).map((name): Row => ({ name }))];
  const lastSeen = (row: Row) => uses.get(row.name)?.last_seen;

  const columns: Column<Row>[] = [
    {
      id: "name",
      title: "Consumer",
      value: (row) => row.name,
      cell: ({ name, keys }) => (
        <span className="row">
          <Link className="name clip" href={pageOf("consumers", name)}>
            <bdi>{name}</bdi>
          </Link>
          {keys === undefined && <Badge>not in the settings</Badge>}
        </span>
      ),
    },
    { id: "tier", title: "Tier", minor: true, value: (row) => row.tier, cell: (row) => row.tier && <Badge>{row.tier}</Badge> },
    { id: "groups", title: "Groups", minor: true, value: (row) => row.groups?.join(), cell: (row) => row.groups?.join(", ") },
    { id: "keys", title: "Keys", numeric: true, minor: true, value: (row) => row.keys, cell: (row) => <Figure value={row.keys} /> },
    ...countColumns<Row>((row) => uses.get(row.name) ?? (use.data && !use.data.partial ? idle : undefined)),
    {
      id: "seen",
      title: "Last request",
      numeric: true,
      minor: true,
      value: lastSeen,
      cell: (row) => <span className="number muted">{lastSeen(row) ? moment(lastSeen(row) ?? 0) : "not in this period"}</span>,
    },
  ];
  return (
    <Page title="Consumers" lead="Who calls, and what they use." actions={<AddButton section="consumers" />}>
      <Card
        flush
        title={consumers.data ? plural(rows.length, "consumer") : "Consumers"}
        scope={<Scope period={since(use.data?.since)} coverage={use.data} query={use} />}
      >
        <Loaded query={consumers}>
          {() => (
            <Table
              noun="consumers"
              rows={rows}
              columns={columns}
              rowKey={(row) => row.name}
              searchText={(row) => [row.name, row.tier, row.groups].join(" ")}
              sort="name"
              empty={
                <Empty title="There are no consumers">
                  Add one to get an API key. Then tick api_key in the form of each route that should ask for it.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
