import { count, percent } from "../../lib/format";
import { Figure } from "../../ui/Figure";

/** A rate with the counts that it comes from under it. With nothing to count, there is no rate. */
export function Rate({ rate, part, whole }: { rate: number; part: number; whole: number }) {
  return (
    <>
      <Figure value={whole > 0 ? rate : undefined} format={percent} />
      <div className="number muted small">
        {count(part)} of {count(whole)}
      </div>
    </>
  );
}
