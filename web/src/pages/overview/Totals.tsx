import type { Figures } from "../../api/types";
import { count, duration, percent } from "../../lib/format";
import { refusedIn } from "../../lib/reasons";
import { Figure } from "../../ui/Figure";
import { Stat, Stats } from "../../ui/Stats";

/** The period's totals, each with the last second's under it. */
export function Totals({ total, now }: { total?: Figures; now?: Figures }) {
  const latest = (value: number | undefined, format: (n: number) => string) => (
    <>
      <Figure value={value} format={format} /> in the last second
    </>
  );
  const share = (part: number) => (total?.requests ? <span className="stat-aside">{percent(part / total.requests)}</span> : null);
  const refused = total && refusedIn(total.refused);
  return (
    <Stats>
      <Stat title="Requests" note={latest(now?.requests, count)}>
        <Figure value={total?.requests} />
      </Stat>
      <Stat title="Refused" note={latest(now && refusedIn(now.refused), count)}>
        <Figure value={refused} /> {share(refused ?? 0)}
      </Stat>
      <Stat title="Errors" note={latest(now?.errors, count)}>
        <Figure value={total?.errors} alarming /> {share(total?.errors ?? 0)}
      </Stat>
      <Stat title="Latency, p99" note={latest(now?.latency_ms?.p99, duration)}>
        <Figure value={total?.latency_ms?.p99} format={duration} />
      </Stat>
    </Stats>
  );
}
