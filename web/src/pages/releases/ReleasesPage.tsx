import "./releases.css";
import { Link } from "wouter";
import { useAllResults, useReleases } from "../../api/queries";
import type { Split } from "../../api/types";
import { plural } from "../../lib/format";
import { pageOf } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { AbortButton } from "./RolloutActions";
import { isLive, phases, statusOf } from "./rollouts";
import { Shares } from "./Shares";

/** An upstream with one release has no split, and may still have experiments. */
type Row = { name: string; split?: Split };

function Standing({ split }: Row) {
  if (!split?.rollout) {
    return (
      <span className="muted">
        {split ? `Weights ${split.by === "operator" ? "set by an operator" : "from the settings"}` : "Experiments only"}
      </span>
    );
  }
  const { word, tone } = phases[split.rollout.phase];
  return (
    <>
      <Badge tone={tone}>{word}</Badge> <span className="muted minor">{statusOf(split.rollout)}</span>
    </>
  );
}

const columns: Column<Row>[] = [
  {
    id: "name",
    title: "Upstream",
    value: (row) => row.name,
    cell: ({ name }) => (
      <Link className="name clip" href={pageOf("releases", name)}>
        {name}
      </Link>
    ),
  },
  { id: "interval", title: "Users", cell: ({ split }) => (split ? <Shares of={split} /> : <span className="muted">One release</span>) },
  { id: "standing", title: "Rollout", value: (row) => row.split?.rollout?.phase, cell: (row) => <Standing {...row} /> },
  {
    id: "actions",
    title: "Actions",
    cell: ({ split }) => isLive(split?.rollout) && <AbortButton rollout={split.rollout} look="compact" />,
  },
];

export function ReleasesPage() {
  const releases = useReleases();
  const measured = useAllResults().data?.upstreams ?? [];
  const rows = new Map<string, Row>(measured.map(({ name }) => [name, { name }]));
  for (const split of releases.data ?? []) rows.set(split.upstream, { name: split.upstream, split });
  return (
    <Page title="Releases" lead="Who gets which version, and what the evidence says.">
      <Card flush title={releases.data ? plural(rows.size, "upstream") : "Upstreams"} scope={<Scope period="Now" query={releases} />}>
        <Loaded query={releases}>
          {() => (
            <Table
              noun="upstreams"
              rows={[...rows.values()]}
              columns={columns}
              rowKey={(row) => row.name}
              searchText={({ name, split }) => `${name} ${split?.releases?.map((release) => release.name) ?? ""}`}
              sort="name"
              empty={
                <Empty title="Every upstream has one release">
                  Give one <code>releases</code> and a <code>canary</code> in <Link href="/config/yaml?at=upstreams">the YAML</Link>, to
                  split its users by weight or roll a new version out on evidence.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
