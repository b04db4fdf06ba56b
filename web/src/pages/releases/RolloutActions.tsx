import type { Rollout } from "../../api/types";
import { percent } from "../../lib/format";
import { Action } from "../../ui/Action";
import { ActionDialog } from "../../ui/ActionDialog";
import { openDialog } from "../../ui/Dialogs";
import { InstantAction } from "../../ui/InstantAction";
import { isLive, steer } from "./rollouts";

/** It asks nothing first: returning users to the baseline is the safe way, and the rollout can be started again. */
export function AbortButton({ rollout: { upstream, candidate, baseline }, look = "danger" }: { rollout: Rollout; look?: string }) {
  return (
    <InstantAction
      urgent
      look={look}
      label={`Abort the rollout of ${upstream}`}
      done={`Aborted ${candidate}. The users of ${upstream} go back to ${baseline}.`}
      act={() => steer(upstream, "abort")}
    >
      Abort
    </InstantAction>
  );
}

export function RolloutActions({ rollout }: { rollout: Rollout }) {
  const { upstream, candidate, baseline, phase, steps } = rollout;
  const asking = (action: "start" | "promote" | "abort", verb: string, done: string, consequence: string) => (
    <Action
      need="state"
      onClick={() =>
        openDialog((close) => (
          <ActionDialog
            title={`${verb}: ${candidate} of ${upstream}`}
            verb={verb}
            act={(query) => steer(upstream, action, query).then(() => ({ summary: `${done} ${candidate} of ${upstream}` }))}
            onClose={close}
          >
            <p>{consequence}</p>
          </ActionDialog>
        ))
      }
    >
      {verb}…
    </Action>
  );
  const firstStep = `${candidate} gets ${percent(steps?.[0] ?? 0)} of the users, and more as the evidence allows.`;
  return (
    <>
      {phase === "running" && (
        <InstantAction done="Paused. Harm still rolls it back." act={() => steer(upstream, "pause")}>
          Pause
        </InstantAction>
      )}
      {phase === "paused" && (
        <InstantAction done="The rollout goes on." act={() => steer(upstream, "start")}>
          Resume
        </InstantAction>
      )}
      {phase === "waiting" && asking("start", "Start", "started", firstStep)}
      {phase === "rolled_back" && asking("start", "Start again", "started", firstStep)}
      {phase === "promoted"
        ? asking("abort", "Take back", "took back", `All users return to ${baseline}, which has had none since the promotion.`)
        : asking("promote", "Promote", "promoted", `${candidate} gets all users at once, whatever the evidence says.`)}
      {isLive(rollout) && <AbortButton rollout={rollout} />}
    </>
  );
}
