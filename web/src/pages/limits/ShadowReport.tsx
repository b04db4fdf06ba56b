import type { Limit } from "../../api/types";
import { Figure } from "../../ui/Figure";
import { Stat, Stats } from "../../ui/Stats";

export function ShadowReport({ limit }: { limit: Limit }) {
  return (
    <Stats>
      <Stat title="Would newly refuse" note="These pass today. Enforcing it would stop them.">
        <Figure value={limit.stricter} />
      </Stat>
      <Stat title="Would also refuse" note="An enforced limit already stops these.">
        <Figure value={limit.agreed} />
      </Stat>
      <Stat title="Would let through" note="An enforced limit stops these, and this one has room.">
        <Figure value={limit.looser} />
      </Stat>
    </Stats>
  );
}
