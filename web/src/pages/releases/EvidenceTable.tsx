import type { Evidence } from "../../api/types";
import { count, figure, percent } from "../../lib/format";
import type { Tone } from "../../ui/Badge";
import { Interval } from "./Interval";
import { Rate } from "./Rate";

type Difference = Evidence["errors"];

const points = (share: number) => `${share > 0 ? "+" : share < 0 ? "−" : ""}${figure(Math.round(Math.abs(share) * 10_000) / 100)}`;

function conclusion({ lower, upper, overall, margin, alarm }: Difference): [Tone, string] {
  if (lower > margin) return ["bad", "Worse."];
  if (alarm >= 1) return ["bad", "Worse: too many of the users who were hit are its own."];
  return upper < margin && overall < margin ? ["good", "Within the margin."] : ["plain", "Not known yet."];
}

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
    { id: "errors", title: "Errors", of: "requests" },
    { id: "slow", title: "Slow replies", of: "timed" },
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
        {kinds.map(({ id, title, of }) => (
          <tr key={id}>
            <th scope="row">{title}</th>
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
