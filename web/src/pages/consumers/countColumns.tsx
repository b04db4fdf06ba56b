import type { Schemas } from "../../api/types";
import { Figure } from "../../ui/Figure";
import type { Column } from "../../ui/Table";

type Counts = Schemas["CallersCounts"];

export const idle: Counts = { requests: 0, refused: 0, errors: 0 };

const titles = [
  ["requests", "Requests"],
  ["refused", "Refused"],
  ["errors", "Errors"],
] as const;

export const countColumns = <Row,>(countsOf: (row: Row) => Counts | undefined): Column<Row>[] =>
  titles.map(([id, title]) => ({
    id,
    title,
    numeric: true,
    value: (row) => countsOf(row)?.[id],
    cell: (row) => <Figure value={countsOf(row)?.[id]} alarming={id === "errors"} />,
  }));
