import { Link } from "wouter";
import { useReasons } from "../../api/queries";
import type { Figures } from "../../api/types";
import { percent } from "../../lib/format";
import { commonestFirst, reasonColour, refusedIn } from "../../lib/reasons";
import { link } from "../../lib/url";
import { Bar } from "../../ui/Bar";
import { Figure } from "../../ui/Figure";
import { Empty } from "../../ui/Notice";
import { Reason } from "../../ui/Reason";
import { type Column, Table } from "../../ui/Table";

type Row = { reason: string; refused: number };

export function RefusalsByReason({ total }: { total: Figures }) {
  const meanings = useReasons().data;
  const columns: Column<Row>[] = [
    {
      id: "reason",
      title: "Reason",
      value: (row) => row.reason,
      cell: ({ reason }) => (
        <Link className="name" href={link("/requests", { reason })} title={meanings?.[reason]?.detail}>
          <Reason reason={reason} />
        </Link>
      ),
    },
    { id: "status", title: "Status", value: (row) => meanings?.[row.reason]?.status, cell: (row) => meanings?.[row.reason]?.status },
    {
      id: "share",
      title: "Of refusals",
      minor: true,
      cell: ({ reason, refused }) => (
        <Bar parts={[{ name: reason, value: refused, colour: reasonColour(reason) }]} whole={refusedIn(total.refused)} />
      ),
    },
    { id: "refused", title: "Refused", numeric: true, value: (row) => row.refused, cell: (row) => <Figure value={row.refused} /> },
    { id: "part", title: "Of all", numeric: true, cell: (row) => <Figure value={row.refused / total.requests} format={percent} /> },
  ];
  return (
    <Table
      noun="reasons"
      prefix="reasons-"
      rows={commonestFirst(total.refused).map(([reason, refused]) => ({ reason, refused }))}
      columns={columns}
      rowKey={(row) => row.reason}
      sort="-refused"
      empty={<Empty title="Nothing was refused">Choose a longer period to look further back.</Empty>}
    />
  );
}
