import "./marks.css";
import { count } from "../lib/format";
import { commonestFirst, type Refusals, reasonColour } from "../lib/reasons";
import { Figure } from "./Figure";

export const Dot = ({ colour }: { colour: string }) => <span className="dot" style={{ background: colour }} />;

export function Reason({ reason }: { reason: string }) {
  return (
    <span className="mark">
      <Dot colour={reasonColour(reason)} />
      {reason}
    </span>
  );
}

/** A count for each reason. Unless `named`, the colour stands for the reason, which a tooltip and screen readers give. */
export function RefusalCounts({ refusals, named }: { refusals?: Refusals; named?: boolean }) {
  const reasons = commonestFirst(refusals ?? {});
  if (reasons.length === 0) return <Figure value={refusals && 0} />;
  return (
    <span className="mark refusals">
      {reasons.map(([reason, n]) => (
        <span key={reason} className="mark number" title={`${count(n)} refused: ${reason}`}>
          <Dot colour={reasonColour(reason)} />
          {count(n)} <span className={named ? "muted" : "unseen"}>{reason}</span>
        </span>
      ))}
    </span>
  );
}
