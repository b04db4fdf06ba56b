import type { ReactNode } from "react";

export interface Column<Row> {
  id: string;
  title: string;
  cell: (row: Row) => ReactNode;
  /** What it sorts by. Rows without a value go last. */
  value?: (row: Row) => string | number | undefined;
  numeric?: boolean;
  /** It is left out on a narrow screen. */
  minor?: boolean;
}

const collator = new Intl.Collator("en", { numeric: true });

/** Returns the rows that have every word of the filter, in order. */
export function arrange<Row>(rows: Row[], columns: Column<Row>[], sort: string, filter: string, searchText?: (row: Row) => string): Row[] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (text: string) => words.every((word) => text.includes(word));
  const found = searchText && words.length > 0 ? rows.filter((row) => hasWords(searchText(row).toLowerCase())) : rows;
  const value = columns.find((column) => column.id === sort.replace(/^-/, ""))?.value;
  if (!value) return found;
  const direction = sort.startsWith("-") ? -1 : 1;
  return found
    .map((row) => ({ row, by: value(row) }))
    .sort(({ by: a }, { by: b }) => {
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
      return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b)));
    })
    .map(({ row }) => row);
}
