import type { Split } from "../../api/types";
import { percent } from "../../lib/format";
import { Bar } from "../../ui/Bar";
import { Dot } from "../../ui/Reason";

const candidateColours = ["var(--series-2)", "var(--series-3)", "var(--series-1)"];

/** The baseline first, in the colour of ordinary traffic. */
export const sharesOf = ({ releases, baseline }: Split) =>
  (releases ?? [])
    .toSorted((a, b) => Number(b.name === baseline) - Number(a.name === baseline))
    .map((release, i) => ({
      ...release,
      value: release.share,
      colour: candidateColours[(i - 1) % candidateColours.length] ?? "var(--passed)",
    }));

export function Shares({ of }: { of: Split }) {
  const parts = sharesOf(of);
  return (
    <div className="shares stack tight">
      <Bar parts={parts} whole={1} />
      <div className="row small">
        {parts.map(({ name, share, colour }) => (
          <span key={name} className="mark">
            <Dot colour={colour} />
            {name} <span className="number muted">{percent(share)}</span>
          </span>
        ))}
      </div>
    </div>
  );
}
