import "./Table.css";
import { ArrowDown, ArrowUp, ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { count } from "../lib/format";
import { setParams, useParam } from "../lib/url";
import { Empty } from "./Notice";
import { arrange, type Column } from "./tableRows";

export type { Column };

interface Props<Row> {
  /** What the rows are, as in "routes". */
  noun: string;
  rows: Row[];
  columns: Column<Row>[];
  rowKey: (row: Row) => string;
  /** The text that the filter looks in. Without it there is no filter. */
  searchText?: (row: Row) => string;
  /** A column's id, after a - for the greatest first. Left out, the rows keep their order. */
  sort?: string;
  /** Sets its parameters in the address apart from those of another table on the page. */
  prefix?: string;
  pageSize?: number;
  tools?: ReactNode;
  empty: ReactNode;
}

/** A table whose filter, order and page are in the address. Only one page is drawn, however many rows there are. */
export function Table<Row>({ noun, rows, columns, rowKey, searchText, prefix = "", pageSize = 50, tools, empty, ...usual }: Props<Row>) {
  const [filterParam, sortParam, pageParam] = [`${prefix}q`, `${prefix}sort`, `${prefix}page`];
  const filter = useParam(filterParam);
  const sort = useParam(sortParam) || (usual.sort ?? "");
  const shown = arrange(rows, columns, sort, filter, searchText);
  const pages = Math.ceil(shown.length / pageSize);
  const page = Math.max(1, Math.min(pages, Number.parseInt(useParam(pageParam), 10) || 1));
  const start = (page - 1) * pageSize;
  const turn = (to: number) => setParams({ [pageParam]: to > 1 ? to : undefined });

  if (rows.length === 0) return empty;
  return (
    <>
      {searchText && (
        <div className="table-tools row">
          <input
            type="search"
            aria-label={`Filter ${noun}`}
            placeholder={`Filter ${noun}`}
            value={filter}
            onChange={(event) => setParams({ [filterParam]: event.target.value, [pageParam]: undefined })}
          />
          {tools}
        </div>
      )}
      <div className="table-frame">
        <table aria-label={noun}>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading
                  key={column.id}
                  column={column}
                  sort={sort}
                  onSort={(by) => setParams({ [sortParam]: by, [pageParam]: undefined })}
                />
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.slice(start, start + pageSize).map((row) => (
              <tr key={rowKey(row)}>
                {columns.map((column) => (
                  <td key={column.id} className={classOf(column)}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {shown.length === 0 && <Empty title={`No ${noun} match the filter`}>Shorten it, or clear it to see all {count(rows.length)}.</Empty>}
      {pages > 1 && (
        <div className="table-pages row end muted small">
          {count(start + 1)}–{count(Math.min(start + pageSize, shown.length))} of {count(shown.length)}
          <button type="button" className="button icon" aria-label="Previous page" disabled={page === 1} onClick={() => turn(page - 1)}>
            <ChevronLeft />
          </button>
          <button type="button" className="button icon" aria-label="Next page" disabled={page === pages} onClick={() => turn(page + 1)}>
            <ChevronRight />
          </button>
        </div>
      )}
    </>
  );
}

const classOf = <Row,>(column: Column<Row>) => `column-${column.id} ${column.numeric ? "numeric" : ""} ${column.minor ? "minor" : ""}`;

function Heading<Row>({ column, sort, onSort }: { column: Column<Row>; sort: string; onSort: (by: string) => void }) {
  const [up, down] = [column.id, `-${column.id}`];
  const order = sort === up ? "ascending" : sort === down ? "descending" : undefined;
  const next = order ? (sort === up ? down : up) : column.numeric ? down : up;
  return (
    <th scope="col" className={classOf(column)} aria-sort={order}>
      {column.value ? (
        <button type="button" onClick={() => onSort(next)}>
          {column.title}
          {order && (order === "ascending" ? <ArrowUp /> : <ArrowDown />)}
        </button>
      ) : (
        <span className={column.id === "actions" ? "unseen" : undefined}>{column.title}</span>
      )}
    </th>
  );
}
