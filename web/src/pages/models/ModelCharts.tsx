import type { ReactNode } from "react";
import type { ModelFigures, ModelUsage } from "../../api/types";
import { Chart } from "../../charts/Chart";
import { layOut, rates } from "../../charts/timeline";
import { duration, perSecond } from "../../lib/format";
import { usePeriod } from "../../lib/period";
import { Card } from "../../ui/Card";
import { Loaded, type Query } from "../../ui/Loaded";

type Step = Pick<ModelFigures, "input_tokens" | "output_tokens" | "first_token_ms">;

const noCalls: Step = { input_tokens: 0, output_tokens: 0 };

export function ModelCharts({ usage, scope }: { usage: Query<ModelUsage>; scope: ReactNode }) {
  const line = layOut(usePeriod(), usage.data, usage.data?.points, noCalls);
  const tokens = [
    { name: "input", colour: "var(--passed)", values: rates(line, (step) => step.input_tokens) },
    { name: "output", colour: "var(--series-2)", values: rates(line, (step) => step.output_tokens) },
  ];
  const waits = (["p50", "p90", "p99"] as const).map((name, i) => ({
    name,
    colour: `var(--series-${i + 1})`,
    values: line.steps.map((step) => step?.first_token_ms?.[name] ?? null),
  }));
  return (
    <div className="columns">
      <Card title="Tokens" scope={scope}>
        <Loaded query={usage}>
          {() => (
            <Chart stacked label="Tokens each second, as calls end" times={line.times} series={tokens} height={160} format={perSecond} />
          )}
        </Loaded>
      </Card>
      <Card title="Time to first token" scope={scope}>
        <Loaded query={usage}>
          {() => <Chart label="The time to a stream's first output" times={line.times} series={waits} height={160} format={duration} />}
        </Loaded>
      </Card>
    </div>
  );
}
