import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body } from "../../api/client";
import type { Schemas } from "../../api/types";
import { count, moment } from "../../lib/format";
import { here, setParams, useParam } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notice } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import { ConfigFrame } from "./ConfigFrame";
import { RevisionSheet } from "./RevisionSheet";

type Change = Schemas["Change"];

/** The most that the API gives at once. */
const batch = 1000;

const columns: Column<Change>[] = [
  {
    id: "time",
    title: "When",
    value: (change) => Date.parse(change.time),
    cell: (change) => <span className="number muted">{moment(change.time)}</span>,
  },
  {
    id: "revision",
    title: "Kind",
    value: (change) => change.revision,
    cell: ({ revision }) =>
      revision ? (
        <Link className="nowrap" href={here({ revision })}>
          Revision {revision}
        </Link>
      ) : (
        <Badge>action</Badge>
      ),
  },
  {
    id: "author",
    title: "By",
    minor: true,
    value: (change) => change.author,
    cell: (change) => <span className="nowrap">{change.author}</span>,
  },
  {
    id: "summary",
    title: "What changed",
    cell: ({ summary, note }) => (
      <>
        {summary} {note && <span className="muted">“{note}”</span>}
      </>
    ),
  },
];

export function HistoryPage() {
  const offset = Math.max(0, Number.parseInt(useParam("offset"), 10) || 0);
  const revision = Number.parseInt(useParam("revision"), 10);
  const query = useQuery({
    queryKey: ["history", offset],
    queryFn: () => body(api.GET("/history", { params: { query: { limit: batch, offset } } })),
    refetchInterval: 5000,
  });
  const total = query.data?.total ?? 0;
  const move = (title: string, to: number) => (
    <button type="button" className="button compact" onClick={() => setParams({ offset: to || undefined, page: undefined })}>
      {title}
    </button>
  );
  return (
    <ConfigFrame current="/config/history">
      {query.data?.incomplete && (
        <Notice tone="warn" title="Operators' actions are missing.">
          {query.data.incomplete}
        </Notice>
      )}
      <Card
        flush
        title="Revisions and actions"
        scope={
          <span className="muted small">
            {total > batch
              ? `${count(offset + 1)} to ${count(Math.min(total, offset + batch))} of ${count(total)}`
              : "Open a revision to see its diff, or to roll back to it"}
          </span>
        }
        actions={
          <>
            {offset > 0 && move("Newer", Math.max(0, offset - batch))}
            {offset + batch < total && move("Older", offset + batch)}
          </>
        }
      >
        <Loaded query={query}>
          {({ changes }) => (
            <Table
              noun="changes"
              rows={changes ?? []}
              columns={columns}
              rowKey={(change) => `${change.revision} ${change.action}`}
              searchText={(change) => [change.summary, change.author, change.note].join(" ")}
              empty={<Empty title="Nothing has been changed yet">Every save and every operator's action will be listed here.</Empty>}
            />
          )}
        </Loaded>
      </Card>
      {revision > 0 && <RevisionSheet key={revision} number={revision} onClose={() => setParams({ revision: undefined })} />}
    </ConfigFrame>
  );
}
