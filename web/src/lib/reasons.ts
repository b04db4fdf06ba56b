import { sum } from "./format";

/** Limits are warm, identity is blue, protection is violet and an upstream's faults are red. Each reads on both themes. */
const colours: Record<string, string> = {
  rate_limited: "#e9a020",
  quota_exhausted: "#d9702a",
  concurrency_limited: "#b3ab2e",
  cost_too_high: "#a9814e",
  missing_key: "#c9a27c",
  limit_unavailable: "#96651c",
  never_fits: "#c4592f",
  unpriced_model: "#8f7f3f",
  unmetered: "#d8bf6a",
  bad_model_call: "#6f7f9c",
  untranslatable: "#9c8fb5",
  provider_throttled: "#c07ad6",
  provider_key_refused: "#93364a",
  unauthenticated: "#3f8fe6",
  forbidden: "#5a67dc",
  cors_refused: "#58b4dd",
  auth_unavailable: "#3a6ea8",
  policy_denied: "#4b49b0",
  policy_redirect: "#7fa3e8",
  policy_unavailable: "#2f5580",
  overloaded: "#9a6be8",
  breaker_open: "#dc5fb4",
  no_endpoint: "#b8456f",
  upstream_unreachable: "#c8453c",
  upstream_broke: "#ee7b6c",
  upstream_timeout: "#e0607e",
  upstream_failed: "#a8504a",
  no_route: "#8794a3",
  client_left: "#a9a39b",
};

/** The one colour of a reason. Rarer ones get a quiet hue from their name, but never a green, which stands for what passed. */
export function reasonColour(reason: string): string {
  const hue = 200 + [...reason].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 211, 7);
  return colours[reason] ?? `hsl(${hue} 28% 56%)`;
}

export type Refusals = Record<string, number>;

export const refusedIn = (refusals: Refusals) => sum(Object.values(refusals));

export const commonestFirst = (refusals: Refusals) => Object.entries(refusals).sort((a, b) => b[1] - a[1]);
