import { GitBranch } from "lucide-react";
import { Link } from "wouter";
import { useReleases } from "../../api/queries";
import { percent } from "../../lib/format";
import { pageOf } from "../../lib/url";
import { AbortButton } from "./RolloutActions";
import { isLive } from "./rollouts";

const mostShown = 4;

/** Shows the rollouts that are under way on every page, so that an abort is always one click away. */
export function RolloutStrip() {
  const live = (useReleases().data ?? []).map((split) => split.rollout).filter(isLive);
  if (live.length === 0) return null;
  return (
    <section className="rollout-strip info" aria-label="Rollouts under way">
      <GitBranch className="toned" />
      {live.slice(0, mostShown).map((rollout) => (
        <span key={rollout.upstream} className="row">
          <span>
            <Link className="name" href={pageOf("releases", rollout.upstream)}>
              {rollout.upstream}
            </Link>{" "}
            is {rollout.phase === "paused" ? "paused with" : "rolling out"} {rollout.candidate} at{" "}
            <span className="number">{percent(rollout.share)}</span>
          </span>
          <AbortButton rollout={rollout} look="compact" />
        </span>
      ))}
      {live.length > mostShown && <Link href="/releases">and {live.length - mostShown} more</Link>}
    </section>
  );
}
