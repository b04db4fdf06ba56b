import { useNodes } from "../api/queries";
import type { Coverage } from "../api/types";
import { clock, plural } from "../lib/format";
import { Badge } from "./Badge";

interface Asked {
  isError: boolean;
  /** 0 until the first answer. */
  dataUpdatedAt: number;
  /** A query without data forgets its error while it tries again, but not this. */
  errorUpdateCount?: number;
}

interface Props {
  period: string;
  /** Who answered. Left out, the figures are those that all nodes have reported. */
  coverage?: Coverage;
  /** Stands in for the coverage, where the numbers are not the fleet's by their nature. */
  nodesInWords?: string;
  /** Where the numbers come from. */
  query?: Asked;
}

/** Says what time and which nodes some numbers cover, and when they have not come yet or have stopped being current. */
export function Scope({ period, coverage, nodesInWords, query }: Props) {
  const fleet = useNodes();
  const members = fleet.data?.nodes ?? [];
  const silent = members.filter((node) => node.silent).map((node) => node.id);
  const { nodes, missing, alone } = coverage ?? { nodes: members.length - silent.length, missing: silent };
  const partial = alone ? "this node only" : missing?.length ? `${nodes} of ${nodes + missing.length} nodes` : undefined;
  if (query?.dataUpdatedAt === 0) {
    return (
      <span className="row muted small">
        <span>{period}</span>
        {query.isError || query.errorUpdateCount ? <Badge tone="warn">Not available</Badge> : <span className="pending">Loading…</span>}
      </span>
    );
  }
  const stale = query && (query.isError || fleet.isError);
  return (
    <span className="row muted small">
      <span>
        {period}
        {nodesInWords ? ` · ${nodesInWords}` : !partial && ` · whole fleet${nodes > 0 ? `, ${plural(nodes, "node")}` : ""}`}
      </span>
      {partial && !nodesInWords && <Badge tone="warn">{partial}</Badge>}
      {stale && (
        <span className="is-stale">
          <Badge tone="warn">Stale, from {clock(query.dataUpdatedAt)}</Badge>
        </span>
      )}
    </span>
  );
}

/** The period of counts that are kept for five to ten minutes. */
export const since = (time?: string) => (time ? `Since ${clock(time).slice(0, 5)}` : "Last 5 to 10 minutes");
