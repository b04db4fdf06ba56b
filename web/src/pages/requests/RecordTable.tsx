import { useEffect, useRef } from "react";
import { Link } from "wouter";
import { clock, duration } from "../../lib/format";
import { here } from "../../lib/url";
import { StatusBadge } from "../../ui/Badge";
import { Empty } from "../../ui/Notice";
import { Reason } from "../../ui/Reason";
import { type Column, Table } from "../../ui/Table";
import type { Row } from "./useRecords";

const columns: Column<Row>[] = [
  {
    id: "time",
    title: "Ended",
    value: (row) => row.key,
    cell: (row) => <span className="number muted">{clock(Date.parse(row.time) + row.duration_ms)}</span>,
  },
  { id: "status", title: "Status", value: (row) => row.status, cell: (row) => <StatusBadge status={row.status} /> },
  {
    id: "request",
    title: "Request",
    value: (row) => row.path,
    cell: (row) => (
      <Link className="name mono clip" href={here({ id: row.request_id })}>
        {row.method} {row.path}
      </Link>
    ),
  },
  { id: "route", title: "Route", minor: true, value: (row) => row.route, cell: (row) => row.route ?? <span className="muted">none</span> },
  {
    id: "caller",
    title: "Caller",
    minor: true,
    value: (row) => row.consumer ?? row.client,
    cell: (row) => <bdi>{row.consumer ?? row.client}</bdi>,
  },
  {
    id: "ending",
    title: "Outcome",
    value: (row) => row.reason ?? row.upstream,
    cell: ({ reason, rule, upstream, release, release_by, attempts }) =>
      reason ? (
        <>
          <Reason reason={reason} /> <span className="muted minor">{rule}</span>
        </>
      ) : (
        <span className="muted">{attempts?.length ? [upstream, release_by && release].filter(Boolean).join(" / ") : "the gateway"}</span>
      ),
  },
  {
    id: "took",
    title: "Took",
    numeric: true,
    minor: true,
    value: (row) => row.duration_ms,
    cell: (row) => <span className="number">{duration(row.duration_ms)}</span>,
  },
];

interface Props {
  records: Row[];
  filtered: boolean;
  /** Told whether the pointer or the keyboard is in the table. */
  onAttend: (attended: boolean) => void;
}

export function RecordTable({ records, filtered, onAttend }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = frame.current;
    const leaving = new AbortController();
    const look = () => requestAnimationFrame(() => onAttend(!!element?.isConnected && element.matches(":hover, :has(:focus-visible)")));
    for (const event of ["pointerenter", "pointerleave", "focusin", "focusout"])
      element?.addEventListener(event, look, { signal: leaving.signal });
    return () => {
      leaving.abort();
      onAttend(false);
    };
  }, [onAttend]);

  const empty = (
    <Empty title={filtered ? "No recent request matches" : "No requests yet"}>
      {filtered
        ? "New ones appear here as they end. Clear a filter to see more."
        : "Send one to the gateway, and it appears here as it ends."}
    </Empty>
  );
  return (
    <div ref={frame} className="records">
      <Table noun="records" rows={records} columns={columns} rowKey={(row) => String(row.key)} sort="-time" empty={empty} />
    </div>
  );
}
