import type { Arm, Comparison } from "../../api/types";
import { count, duration, figure, moment } from "../../lib/format";
import { Badge } from "../../ui/Badge";
import { Figure } from "../../ui/Figure";
import { Notice } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import { GoalTables } from "./GoalTables";
import { Rate } from "./Rate";

const healthLooks = {
  ok: { tone: "good", title: "The data is sound." },
  warning: { tone: "warn", title: "Read these with care." },
  alarm: { tone: "bad", title: "The data cannot be trusted, so there is no verdict." },
} as const;

function DataHealth({ of: { health, strata } }: { of: Comparison }) {
  return (
    <Notice {...healthLooks[health.status]}>
      {health.warnings?.map((warning) => `${warning} `)}
      <span className="muted">
        Sample ratio p = {figure(health.sample_ratio.p)} · {count(health.dropped_events)} events dropped ·{" "}
        {count(health.users_who_saw_both)} users saw both
        {(strata?.length ?? 0) > 1 &&
          ` · lifts compare within each of ${strata?.length} sets of weights, so they can differ from the plain rates`}
      </span>
    </Notice>
  );
}

const latency = (id: "p50" | "p90" | "p99"): Column<Arm> => ({
  id,
  title: id,
  numeric: true,
  minor: id !== "p99",
  value: (arm) => arm[`${id}_ms`],
  cell: (arm) => <Figure value={arm[`${id}_ms`] || undefined} format={duration} />,
});

export const titleOf = ({ by, experiment }: Comparison) =>
  ({ release: "By release", group: `Experiment ${experiment}`, both: `Release and ${experiment}` })[by];

export function ComparisonView({ comparison }: { comparison: Comparison }) {
  const { id, by, control, started, last_seen, closed, current } = comparison;
  const arms = comparison.arms ?? [];
  const title = titleOf(comparison);
  const name: Column<Arm> = {
    id: "arm",
    title: by === "release" ? "Release" : "Group",
    value: (arm) => arm.name,
    cell: (arm) => (
      <>
        <strong>{arm.name}</strong> {arm.name === control && arm.name !== "control" && <span className="muted small">control</span>}
      </>
    ),
  };
  const columns: Column<Arm>[] = [
    name,
    { id: "users", title: "Users", numeric: true, value: (arm) => arm.users, cell: (arm) => <Figure value={arm.users} /> },
    {
      id: "errors",
      title: "Errors",
      numeric: true,
      value: (arm) => arm.error_rate,
      cell: (arm) => <Rate rate={arm.error_rate} part={arm.errors} whole={arm.requests} />,
    },
    latency("p50"),
    latency("p90"),
    latency("p99"),
  ];
  return (
    <div className="comparison">
      <div className="padded stack tight">
        <div className="row">
          <h3>{title}</h3>
          <span className="muted small">
            {moment(started)} to {moment(last_seen)}
          </span>
          {(closed || !current) && <Badge>{closed ? "final" : "earlier"}</Badge>}
        </div>
        <DataHealth of={comparison} />
      </div>
      <Table noun={`arms: ${title}`} prefix={`${id}-`} rows={arms} columns={columns} rowKey={(arm) => arm.name} empty={null} />
      <div className="goals">
        <GoalTables id={id} arms={arms} name={name} />
      </div>
    </div>
  );
}
