import type { ModelFigures } from "../../api/types";
import { count, duration, plural } from "../../lib/format";
import { money } from "../../lib/units";
import { Figure } from "../../ui/Figure";
import { Notice } from "../../ui/Notice";
import { Stat, Stats } from "../../ui/Stats";

/** The spend, unless no model that was used has a price. */
export const spendOf = ({ spend, unpriced }: ModelFigures) => (unpriced > 0 && spend === 0 ? undefined : spend);

export function ModelTotals({ total }: { total: ModelFigures }) {
  const { calls, refused, errors, estimated, unpriced, input_tokens, output_tokens, cached_tokens, first_token_ms } = total;
  return (
    <>
      <Stats>
        <Stat title="Calls" note={`${count(refused)} refused, ${plural(errors, "error")}`}>
          <Figure value={calls} />
        </Stat>
        <Stat title="Input tokens" note={`${count(cached_tokens)} from the cache`}>
          <Figure value={input_tokens} />
        </Stat>
        <Stat title="Output tokens" note={estimated > 0 && `Estimated for ${plural(estimated, "call")}`}>
          <Figure value={output_tokens} />
        </Stat>
        <Stat title="Spend" note="In the prices' currency">
          <Figure value={spendOf(total)} format={money} />
        </Stat>
        <Stat title="First token, p50" note={first_token_ms ? `p99 ${duration(first_token_ms.p99)}` : "Only streams have one"}>
          <Figure value={first_token_ms?.p50} format={duration} />
        </Stat>
      </Stats>
      {unpriced > 0 && (
        <Notice>
          The spend leaves out {plural(unpriced, "call")} to models that are not in <code>llm.prices</code>.
        </Notice>
      )}
    </>
  );
}
