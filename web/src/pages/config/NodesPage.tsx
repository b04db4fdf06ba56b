import { useNodes } from "../../api/queries";
import type { Member } from "../../api/types";
import { moment, plural } from "../../lib/format";
import { isBehind, savedFor } from "../../shell/fleetTroubles";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { ConfigFrame } from "./ConfigFrame";

function Service({ of: { external, up, cause } }: { of: Member["redis"] }) {
  if (!external && up) return <span className="muted">in process</span>;
  return (
    <span title={cause}>
      <Badge tone={up ? "good" : "bad"}>{up ? "up" : "down"}</Badge>
    </span>
  );
}

function Standing({ of: node, among }: { of: Member; among: Member[] }) {
  if (node.silent) return <Badge tone="bad">silent{node.seen_at && ` since ${moment(node.seen_at)}`}</Badge>;
  if (node.config.error) return <Badge tone="bad">saved is not live</Badge>;
  if (isBehind(node, among)) return <Badge tone="warn">behind</Badge>;
  return node.ready ? <Badge tone="good">up to date</Badge> : <Badge tone="warn">not ready</Badge>;
}

export function NodesPage() {
  const query = useNodes();
  const nodes = query.data?.nodes ?? [];
  const columns: Column<Member>[] = [
    {
      id: "node",
      title: "Node",
      value: (node) => node.id,
      cell: ({ id, admin }) => (
        <>
          <strong>{id}</strong> {id === query.data?.self && <Badge>this one</Badge>}
          <div className="muted small">{admin}</div>
        </>
      ),
    },
    { id: "standing", title: "Settings", cell: (node) => <Standing of={node} among={nodes} /> },
    { id: "saved", title: "Saved", numeric: true, value: (node) => savedFor(node, nodes), cell: (node) => savedFor(node, nodes) },
    { id: "live", title: "Live", numeric: true, value: (node) => node.config.revision, cell: (node) => node.config.revision },
    {
      id: "applied",
      title: "Live since",
      minor: true,
      value: (node) => node.config.applied_at,
      cell: (node) => node.config.revision > 0 && moment(node.config.applied_at),
    },
    { id: "redis", title: "Redis", minor: true, cell: (node) => <Service of={node.redis} /> },
    { id: "nats", title: "NATS", minor: true, cell: (node) => <Service of={node.nats} /> },
    {
      id: "version",
      title: "Version",
      minor: true,
      value: (node) => node.version,
      cell: (node) => <span className="muted clip">{node.version}</span>,
    },
    { id: "started", title: "Started", minor: true, value: (node) => node.started_at, cell: (node) => moment(node.started_at) },
  ];
  return (
    <ConfigFrame current="/config/nodes">
      <Card flush title={`Saved against live, on ${plural(nodes.length, "node")}`} scope={<Scope period="Now" query={query} />}>
        <Loaded query={query}>
          {() => (
            <Table
              noun="nodes"
              rows={nodes}
              columns={columns}
              rowKey={(node) => node.id}
              searchText={nodes.length > 10 ? (node) => `${node.id} ${node.admin} ${node.version}` : undefined}
              sort="node"
              empty={null}
            />
          )}
        </Loaded>
      </Card>
      {nodes.flatMap(({ id, config, problems }) =>
        [config.error, ...(problems ?? [])].filter(Boolean).map((problem) => (
          <Notice key={id + problem} tone="warn" title={`${id}:`}>
            {problem}
          </Notice>
        )),
      )}
    </ConfigFrame>
  );
}
