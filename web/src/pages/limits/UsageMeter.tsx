import { useUsage } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { counted, type Unit, withUnit } from "../../lib/units";
import { Badge } from "../../ui/Badge";
import { Bar } from "../../ui/Bar";
import { Figure } from "../../ui/Figure";

type Counter = Schemas["Counter"];

export function Meter({ counter: { used, limit }, unit }: { counter: Counter; unit: Unit }) {
  const colour = used >= 0.9 * limit ? "var(--full)" : "var(--passed)";
  return (
    <span className="meter">
      <Bar parts={[{ name: "used", value: used, colour }]} whole={limit} />
      <span className="number">
        {counted(used, unit)} <span className="muted">of {withUnit(limit, unit)}</span>
      </span>
    </span>
  );
}

/** What a key has used now. Where each node counts alone, it is the fullest of their counters. */
export function UsageMeter({ limit, id }: { limit: string; id: string }) {
  const { data: usage, isError } = useUsage(limit, id);
  if (!usage || isError) return <Figure />;
  const [fullest] = (usage.counters ?? []).toSorted((a, b) => b.used / b.limit - a.used / a.limit);
  return (
    <span className="row">
      {fullest ? <Meter counter={fullest} unit={usage.unit} /> : "Unlimited"}
      {usage.overridden && <Badge tone="info">overridden</Badge>}
    </span>
  );
}
