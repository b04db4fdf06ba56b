import type { ReactNode } from "react";
import { Link } from "wouter";
import type { ModelUsage, Schemas } from "../../api/types";
import { count, duration } from "../../lib/format";
import { money } from "../../lib/units";
import { here, setParams, useParam } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Figure } from "../../ui/Figure";
import { Loaded, type Query } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Segmented } from "../../ui/Segmented";
import { type Column, Table } from "../../ui/Table";
import { spendOf } from "./ModelTotals";

type Share = Schemas["TrafficModelShare"];

/** The ways to divide calls. Picking a name narrows the page to it, and divides it the `next` way. */
export const dimensions = [
  { id: "model", title: "Model", next: "consumer" },
  { id: "consumer", title: "Consumer", next: "model" },
  { id: "group", title: "Group", next: "consumer" },
] as const;

const standIns = new Map([
  ["(other)", "Those beyond what a node tells apart"],
  ["(unserved)", "Names that no provider has served"],
]);

const figure = (id: string, title: string, value: (share: Share) => number | undefined, format = count): Column<Share> => ({
  id,
  title,
  numeric: true,
  minor: true,
  value,
  cell: (share) => <Figure value={value(share)} format={format} alarming={id === "errors"} />,
});

const figures: Column<Share>[] = [
  { ...figure("calls", "Calls", (share) => share.calls), minor: false },
  figure("refused", "Refused", (share) => share.refused),
  figure("errors", "Errors", (share) => share.errors),
  figure("input", "Input", (share) => share.input_tokens),
  figure("output", "Output", (share) => share.output_tokens),
  figure("first", "First token, p50", (share) => share.first_token_ms?.p50, duration),
  { ...figure("spend", "Spend", spendOf, money), minor: false },
];

export function Shares({ usage, scope }: { usage: Query<ModelUsage>; scope: ReactNode }) {
  const chosen = useParam("by");
  const { id, title, next } = dimensions.find((one) => one.id === chosen) ?? dimensions[0];
  const named: Column<Share> = {
    id: "name",
    title,
    value: (share) => share.name,
    cell: ({ name }) =>
      name ? (
        <Link className="name clip" title={standIns.get(name)} href={here({ [id]: name, by: next, q: undefined, page: undefined })}>
          <bdi>{name}</bdi>
        </Link>
      ) : (
        <span className="muted">no {id}</span>
      ),
  };
  const picker = (
    <Segmented label="Divide by" value={id} options={dimensions} onChange={(by) => setParams({ by, q: undefined, page: undefined })} />
  );
  return (
    <Card flush title={`By ${id}`} scope={scope} actions={picker}>
      <Loaded query={usage}>
        {({ [`by_${id}` as const]: { shares, omitted } }) => (
          <>
            <Table
              noun={`${id}s`}
              rows={shares}
              columns={[named, ...figures]}
              rowKey={(share) => share.name}
              searchText={shares.length > 10 ? (share) => share.name : undefined}
              sort="-spend"
              pageSize={10}
              empty={<Empty title="No calls in this period">A call appears here a moment after it ends.</Empty>}
            />
            {omitted > 0 && <p className="table-pages muted small">{count(omitted)} more spent less, and are in the totals.</p>}
          </>
        )}
      </Loaded>
    </Card>
  );
}
