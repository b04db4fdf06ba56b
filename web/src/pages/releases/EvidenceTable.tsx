import type { Evidence } from "../../api/types";
import { count, percent } from "../../lib/format";
import { conclusion, type Difference, points } from "./conclusion";
import { Interval } from "./Interval";
import { Rate } from "./Rate";

function Judged({ of }: { of: Difference }) {
  const [tone, words] = conclusion(of);
  const range = `${points(of.lower)} to ${points(of.upper)} points; the dotted margin is ${points(of.margin)}`;
  const reach = Math.min(Math.max(-of.lower, of.upper, of.margin * 1.5), Math.max(of.margin * 6, Math.abs(of.candidate - of.baseline) * 2));
  return (
    <>
      <Interval
        low={of.lower}
        estimate={of.candidate - of.baseline}
        high={of.upper}
        margin={of.margin}
        reach={reach}
        tone={tone}
        label={range}
      />
      <span className="small">
        <strong className={`toned ${tone}`}>{words}</strong> <span className="muted">{range}</span>
      </span>
    </>
  );
}

/** What one step has shown. Its rates are the average user's, so they can differ from those of the counts. */
export function EvidenceTable({ evidence, baseline, candidate }: { evidence: Evidence; baseline: string; candidate: string }) {
  const sides = ["baseline", "candidate"] as const;
  const kinds = [
    { id: "errors", title: "Errors", of: "requests", are: "A 5xx, or no whole reply" },
    { id: "slow", title: "Slow replies", of: "timed", are: `Over the p95 of ${baseline}` },
    { id: "lagging", title: "Lagging replies", of: "timed", are: `Over 1.5 times the median of ${baseline}` },
  ] as const;
  return (
    <table className="evidence" aria-label="Evidence">
      <thead>
        <tr>
          <th scope="col">At {percent(evidence.share)}</th>
          <th scope="col" className="numeric">
            {baseline}
          </th>
          <th scope="col" className="numeric">
            {candidate}
          </th>
          <th scope="col" className="column-interval">
            Is {candidate} worse?
          </th>
        </tr>
      </thead>
      <tbody>
        <tr>
          <th scope="row">Users</th>
          {sides.map((side) => (
            <td key={side} className="numeric number">
              {count(evidence[side].users)}
            </td>
          ))}
          <td className="muted small">
            {evidence.followed < 1 && `A sample of ${percent(evidence.followed)}. `}Rates are those of the average user.
          </td>
        </tr>
        {kinds.map(({ id, title, of, are }) => (
          <tr key={id}>
            <th scope="row">
              {title}
              <div className="muted small">{are}</div>
            </th>
            {sides.map((side) => (
              <td key={side} className="numeric">
                <Rate rate={evidence[id][side]} part={evidence[side][id]} whole={evidence[side][of]} />
              </td>
            ))}
            <td>
              {sides.every((side) => evidence[side][of] > 0) ? (
                <Judged of={evidence[id]} />
              ) : (
                <span className="muted small">Nothing to compare yet.</span>
              )}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
