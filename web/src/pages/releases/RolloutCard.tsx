import type { ComponentProps } from "react";
import type { Rollout } from "../../api/types";
import { duration, moment, percent, sentence } from "../../lib/format";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { EvidenceTable } from "./EvidenceTable";
import { RolloutActions } from "./RolloutActions";
import { isLive, phases, statusOf } from "./rollouts";

const decided = { start: "Started", pause: "Paused", advance: "Advanced", promote: "Promoted", roll_back: "Rolled back", abort: "Aborted" };

export function RolloutCard({ rollout, query }: { rollout: Rollout; query: ComponentProps<typeof Scope>["query"] }) {
  const { baseline, candidate, phase, evidence, since, wait_seconds, history } = rollout;
  const { word, tone } = phases[phase];
  const period =
    phase === "waiting" || !since
      ? "Now"
      : `${phase === "running" || phase === "paused" ? "This step, since" : "The step that ended at"} ${moment(since)}`;
  return (
    <Card
      flush
      title={
        <span className="row">
          Rollout from {baseline} to {candidate} <Badge tone={tone}>{word}</Badge>
        </span>
      }
      scope={<Scope period={period} query={query} />}
      actions={<RolloutActions rollout={rollout} />}
    >
      <div className="padded stack">
        <Steps rollout={rollout} />
        <Notice tone={rollout.frozen ? "warn" : tone === "bad" ? "warn" : tone}>
          {statusOf(rollout)}
          {!!wait_seconds && ` The next step should come in about ${duration(wait_seconds * 1000)}.`}
          {rollout.blocked && ` The rollout of ${rollout.blocked} waits for that.`}
        </Notice>
        {rollout.local_only && (
          <Notice tone="bad" title="The rollback holds only on this node so far.">
            The others follow when NATS can be used. To act sooner, abort in the console of each.
          </Notice>
        )}
      </div>
      {evidence && <EvidenceTable evidence={evidence} baseline={baseline} candidate={candidate} />}
      <ol className="lines" aria-label="Decisions">
        {history?.toReversed().map(({ time, action, share, by, why }) => (
          <li key={time + action}>
            <span className="number muted">{moment(time)}</span>
            <span className="line-text">
              <strong>
                {decided[action]}
                {share > 0 && share < 1 && ` ${action === "advance" ? "to" : "at"} ${percent(share)}`}
              </strong>{" "}
              by {by === "rollout" ? "the gateway" : by}. <span className="muted">{why && sentence(why, [baseline, candidate])}</span>
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Steps({ rollout }: { rollout: Rollout }) {
  const { phase, hold_seconds } = rollout;
  const reached = phase === "rolled_back" ? (rollout.history?.findLast((decision) => decision.share > 0)?.share ?? 0) : rollout.share;
  const note = (share: number) => {
    if (share === reached) return isLive(rollout) ? "now" : phases[phase].word;
    if (share < reached) return rollout.history?.some((decision) => decision.share === share) ? "done" : "skipped";
    return share < 1 ? `at least ${duration(hold_seconds * 1000)}` : "promotion";
  };
  return (
    <ol className={`rollout-steps ${phases[phase].tone}`} aria-label="Steps">
      {rollout.steps?.map((share) => (
        <li key={share} className={share < reached ? "step-passed" : undefined} aria-current={share === reached ? "step" : undefined}>
          <strong>{percent(share)}</strong>
          <span className="small">{note(share)}</span>
        </li>
      ))}
    </ol>
  );
}
