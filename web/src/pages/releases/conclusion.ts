import type { Evidence } from "../../api/types";
import { figure } from "../../lib/format";
import type { Tone } from "../../ui/Badge";

export type Difference = Evidence["errors"];

export const points = (share: number) => `${share > 0 ? "+" : share < 0 ? "−" : ""}${figure(Math.round(Math.abs(share) * 10_000) / 100)}`;

/**
 * Says whether the candidate is worse in one kind of failure. The margin is the step's, which may be wider than the settings'
 * own. The node rolls back on the latter, so any proven harm is told, and is never green.
 */
export function conclusion({ lower, upper, overall, margin, alarm }: Difference): [Tone, string] {
  if (lower > margin) return ["bad", "Worse."];
  if (alarm >= 1) return ["bad", "Worse: too many of the users who were hit are its own."];
  if (lower > 0)
    return [
      "warn",
      upper < margin && overall < margin ? "Worse, though within this step's margin." : "Worse, perhaps beyond this step's margin.",
    ];
  if (upper >= margin) return ["plain", "Not known yet."];
  return overall < margin ? ["good", "Within the margin."] : ["plain", `Not known yet: over all requests it is ${points(overall)} points.`];
}
