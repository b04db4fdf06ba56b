import { Link } from "wouter";
import { useUpstreams } from "../../api/queries";
import { count, moment, some } from "../../lib/format";
import { pageOf } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Bar } from "../../ui/Bar";
import { Card } from "../../ui/Card";
import { Figure } from "../../ui/Figure";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { type AccountRow, accountsOf, type Quota, troubledModels } from "./accountRows";

const causes = { throttled: "throttled", exhausted: "quota used up", key_refused: "key refused", overloaded: "overloaded" };

function Left({ quota }: { quota?: Quota }) {
  if (!quota) return <Figure />;
  const { limit, remaining, reset_at, read_at } = quota;
  const low = remaining !== undefined && limit !== undefined && remaining <= 0.1 * limit;
  const isPast = reset_at !== undefined && Date.parse(reset_at) < Date.now();
  return (
    <>
      <span className="meter">
        {!!limit && remaining !== undefined && (
          <Bar parts={[{ name: "left", value: remaining, colour: low ? "var(--full)" : "var(--passed)" }]} whole={limit} />
        )}
        <span className="number">
          <Figure value={remaining} /> {limit !== undefined && <span className="muted">of {count(limit)}</span>}
        </span>
      </span>
      <div className="muted small">
        {reset_at ? `${isPast ? "since reset, at" : "whole at"} ${moment(reset_at)}` : `as of ${moment(read_at)}`}
      </div>
    </>
  );
}

function State({ row: { model, rests, nodes } }: { row: AccountRow }) {
  const [rest] = rests;
  if (!rest) return model === undefined ? <span className="muted">not called yet</span> : <Badge tone="good">ready</Badge>;
  return (
    <>
      <Badge tone={rest.cause === "key_refused" ? "bad" : "warn"}>{causes[rest.cause]}</Badge>
      <div className="muted small">
        rests until {moment(rest.until)}
        {rests.length < nodes && ` on ${rests.length} of ${nodes} nodes`}
      </div>
    </>
  );
}

const columns: Column<AccountRow>[] = [
  {
    id: "account",
    title: "Account and model",
    value: (row) => row.key,
    cell: ({ account, model }) => (
      <>
        <div className="clip" title={account}>
          {account}
        </div>
        <bdi className="clip muted small">{model}</bdi>
      </>
    ),
  },
  {
    id: "upstream",
    title: "Upstream",
    minor: true,
    value: (row) => row.upstream,
    cell: ({ upstream }) => (
      <Link className="name clip" href={pageOf("upstreams", upstream)}>
        {upstream}
      </Link>
    ),
  },
  {
    id: "requests",
    title: "Requests left",
    minor: true,
    value: (row) => row.requests?.remaining,
    cell: (row) => <Left quota={row.requests} />,
  },
  { id: "tokens", title: "Tokens left", value: (row) => row.tokens?.remaining, cell: (row) => <Left quota={row.tokens} /> },
  {
    id: "flight",
    title: "In flight",
    numeric: true,
    minor: true,
    value: (row) => row.inFlight,
    cell: (row) => <Figure value={row.inFlight} />,
  },
  { id: "state", title: "State", value: (row) => row.rests.length, cell: (row) => <State row={row} /> },
];

/** What the providers last said of each key's quotas, and which keys are being left alone. */
export function Accounts() {
  const query = useUpstreams();
  const troubled = query.data ? troubledModels(query.data) : [];
  return (
    <>
      {troubled.length > 0 && <Notice tone="warn">A breaker is holding back calls to {some(troubled, 5)}.</Notice>}
      <Card flush title="Providers' accounts" scope={<Scope period="Now" coverage={query.data} query={query} />}>
        <Loaded query={query}>
          {(views) => {
            const rows = accountsOf(views);
            return (
              <Table
                noun="accounts"
                prefix="accounts-"
                rows={rows}
                columns={columns}
                rowKey={(row) => row.key}
                searchText={rows.length > 12 ? (row) => row.key : undefined}
                sort="-state"
                pageSize={12}
                empty={<Empty title="No upstream is a provider of language models" />}
              />
            );
          }}
        </Loaded>
      </Card>
    </>
  );
}
