import type { ReactNode } from "react";
import type { Arm, Effect, Schemas } from "../../api/types";
import { count, figure, percent } from "../../lib/format";
import type { Tone } from "../../ui/Badge";
import { Figure } from "../../ui/Figure";
import { type Column, Table } from "../../ui/Table";
import { Interval } from "./Interval";
import { Rate } from "./Rate";

type Goal = Schemas["AttributionGoalResult"];

const verdicts: Record<Effect["verdict"], [Tone, string]> = {
  higher: ["good", "Higher."],
  lower: ["bad", "Lower."],
  undecided: ["plain", "Inconclusive."],
  too_few: ["plain", "Too few to say."],
  withheld: ["plain", "Withheld."],
};

const signed = (share: number) => `${share > 0 ? "+" : share < 0 ? "−" : ""}${percent(Math.abs(share))}`;

/** An axis that reached further would leave every other interval a dot. */
const widestLift = 2;

function Lift({ effect, reach }: { effect?: Effect; reach: number }) {
  if (!effect) return <span className="muted small">The others are compared with this.</span>;
  const { lift, verdict, summary } = effect;
  const [tone, word] = verdicts[verdict];
  return (
    <div title={summary}>
      {lift && <Interval {...lift} reach={reach} tone={tone} label={summary} />}
      <span className="small">
        <strong className={`toned ${tone}`}>{word}</strong>{" "}
        <span className="muted">{lift ? `${signed(lift.estimate)}, between ${signed(lift.low)} and ${signed(lift.high)}` : summary}</span>
      </span>
    </div>
  );
}

interface Measure {
  title: string;
  effect: "rate_effect" | "value_effect";
  value: (goal: Goal) => number;
  cell: (goal: Goal, arm: Arm) => ReactNode;
}

const measures: Measure[] = [
  {
    title: "Converted",
    effect: "rate_effect",
    value: (goal) => goal.conversion_rate,
    cell: (goal, arm) => <Rate rate={goal.conversion_rate} part={goal.converted_users} whole={arm.users} />,
  },
  {
    title: "Value per user",
    effect: "value_effect",
    value: (goal) => goal.value_per_user,
    cell: (goal, arm) => (
      <>
        <Figure value={arm.users > 0 ? goal.value_per_user : undefined} format={figure} />
        <div className="number muted small">{(Math.abs(goal.value) < 1000 ? figure : count)(goal.value)} in all</div>
      </>
    ),
  },
];

/** A table for each goal's conversion rate, and for its value if it has one. */
export function GoalTables({ id, arms, name }: { id: string; arms: Arm[]; name: Column<Arm> }) {
  return arms[0]?.goals?.flatMap(({ goal }, i) =>
    measures.flatMap(({ title, effect, value, cell }) => {
      const rows = arms.flatMap((arm) => (arm.goals?.[i] ? { arm, result: arm.goals[i] } : []));
      const effects = rows.flatMap((row) => row.result[effect] ?? []);
      if (effects.length === 0) return [];
      const reach = Math.min(widestLift, Math.max(...effects.flatMap(({ lift }) => (lift ? [-lift.low, lift.high] : 0))));
      const columns: Column<(typeof rows)[number]>[] = [
        { id: "arm", title: `Goal: ${goal}`, cell: (row) => name.cell(row.arm) },
        { id: "measure", title, numeric: true, value: (row) => value(row.result), cell: (row) => cell(row.result, row.arm) },
        { id: "interval", title: "Lift, 95% sure", cell: (row) => <Lift effect={row.result[effect]} reach={reach} /> },
      ];
      return (
        <Table
          key={goal + title}
          noun={`${goal}: ${title}`}
          prefix={`${id}-${i}-${effect}-`}
          rows={rows}
          columns={columns}
          rowKey={(row) => row.arm.name}
          empty={null}
        />
      );
    }),
  );
}
