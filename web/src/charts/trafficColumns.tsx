import type { Figures, Group, History } from "../api/types";
import { duration } from "../lib/format";
import { refusedIn } from "../lib/reasons";
import { Figure } from "../ui/Figure";
import { RefusalCounts } from "../ui/Reason";
import type { Column } from "../ui/Table";
import { noTraffic } from "./timeline";

/** Looks up groups. One that is not listed had no traffic, unless the answer was cut short or there is none. */
export function figuresBy(history: History | undefined, keyOf: (group: Group) => string = (group) => group.name) {
  const groups = new Map<string, Figures>(history?.groups?.map((group) => [keyOf(group), group]));
  return (key: string) => groups.get(key) ?? (history?.omitted === 0 ? noTraffic : undefined);
}

/** The usual columns of whatever has traffic. */
export function trafficColumns<Row>(figuresOf: (row: Row) => Figures | undefined) {
  const column = (id: string, title: string, pick: (figures: Figures) => number | undefined, look = {}): Column<Row> => {
    const value = (row: Row) => {
      const figures = figuresOf(row);
      return figures && pick(figures);
    };
    return { id, title, value, numeric: true, cell: (row) => <Figure value={value(row)} {...look} /> };
  };
  return {
    requests: column("requests", "Requests", (f) => f.requests),
    passed: column("passed", "Passed", (f) => f.passed),
    refused: {
      ...column("refused", "Refused", (f) => refusedIn(f.refused)),
      cell: (row: Row) => <RefusalCounts refusals={figuresOf(row)?.refused} />,
    },
    errors: column("errors", "Errors", (f) => f.errors, { alarming: true }),
    p99: { ...column("p99", "p99", (f) => f.latency_ms?.p99, { format: duration }), minor: true },
  };
}
