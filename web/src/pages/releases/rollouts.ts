import { api, body } from "../../api/client";
import type { QueryOf, Rollout } from "../../api/types";
import { sentence } from "../../lib/format";
import type { Tone } from "../../ui/Badge";

export const phases: Record<Rollout["phase"], { word: string; tone: Tone }> = {
  waiting: { word: "waiting", tone: "plain" },
  running: { word: "running", tone: "info" },
  paused: { word: "paused", tone: "warn" },
  promoted: { word: "promoted", tone: "good" },
  rolled_back: { word: "rolled back", tone: "bad" },
};

/** Both releases have users. */
export const isLive = (rollout?: Rollout): rollout is Rollout => rollout?.phase === "running" || rollout?.phase === "paused";

export const steer = (upstream: string, action: "start" | "pause" | "promote" | "abort", query?: QueryOf<"start-rollout">) =>
  body(api.POST(`/releases/{upstream}/rollout/${action}`, { params: { path: { upstream }, query } }));

/** The node's words name its commands, for which this page has buttons. */
const inButtonWords = (text: string) =>
  text.replace(/`tidegate rollout (\w)(\w+)`/g, (_, first: string, rest: string) => first.toUpperCase() + rest).replaceAll("`", "");

/** What a rollout waits for, or why it ended. */
export const statusOf = ({ status, baseline, candidate }: Rollout) => sentence(inButtonWords(status), [baseline, candidate]);
