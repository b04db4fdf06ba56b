import { useState } from "react";
import type { Coverage, QueryOf, Schemas, Served } from "../../api/types";
import { useStream } from "../../api/useStream";
import { sum } from "../../lib/format";
import { link } from "../../lib/url";

const kept = 500;

/** A record with a key of its own, since callers may use one request id twice. */
export type Row = Served & { key: number };

interface Tail {
  path: string;
  /** Newest first. */
  records: Row[];
  omitted: number;
  coverage?: Coverage;
  heardAt: number;
}

let serial = 0;

/** Follows the records that pass a filter. While `frozen`, it keeps listening and returns what it had. */
export function useRecords(filter: QueryOf<"follow-requests">, frozen: boolean) {
  const path = link("/live/requests", { ...filter, last: kept });
  const [tail, setTail] = useState<Tail>();
  const [shown, setShown] = useState<Tail>();

  const state = useStream(path, (events, first) => {
    const gaps = events.filter((event) => event.name === "gap").map((event) => event.data as Schemas["Gap"]);
    const arrived = events.filter((event) => event.name === "record").map((event) => ({ ...(event.data as Served), key: serial++ }));
    arrived.reverse();
    setTail((before) => {
      // A new connection starts with the latest records again.
      const earlier = first ? undefined : before;
      return {
        path,
        records: [...arrived, ...(earlier?.records ?? [])].slice(0, kept),
        omitted: (earlier?.omitted ?? 0) + sum(gaps.map((gap) => gap.omitted)),
        coverage: gaps.at(-1) ?? earlier?.coverage,
        heardAt: Date.now(),
      };
    });
  });

  if (shown !== tail && (!frozen || shown?.path !== path || shown.records.length === 0)) setShown(tail);
  const current = shown?.path === path ? shown : undefined;
  return { state, records: current?.records, omitted: current?.omitted ?? 0, coverage: current?.coverage, heardAt: current?.heardAt ?? 0 };
}
