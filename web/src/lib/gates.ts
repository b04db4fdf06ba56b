import { Gauge, KeyRound, type LucideIcon, Scale, ShieldCheck, ShieldHalf, Waves, Zap } from "lucide-react";

const gates: Record<string, { title: string; icon: LucideIcon }> = {
  protect: { title: "Self-protection", icon: ShieldHalf },
  auth: { title: "Authentication", icon: KeyRound },
  allow: { title: "Allow list", icon: ShieldCheck },
  policy: { title: "Policy", icon: Scale },
  local_limit: { title: "Limit", icon: Gauge },
  global_limit: { title: "Global limit", icon: Gauge },
  shed: { title: "Shedder", icon: Waves },
  breaker: { title: "Breaker", icon: Zap },
};

/** A refusal without a gate is the gateway's own, as for a body that is too large. */
export const gateOf = (gate = "") => gates[gate] ?? { title: "Gateway", icon: ShieldHalf };

/** A domain or a rule of the rate limit service comes from its own file, not from the settings. */
export const isMesh = (name: string) => name.startsWith("rls/");

/** The built-in limit on failed authentication has no page, and nor have the limits that descriptors bring with them. */
export const isLimit = (gate: string | undefined, rule: string) =>
  (gate === "local_limit" || gate === "global_limit") && /^([^/]+$|rls\/[^/]+\/)/.test(rule) && rule !== "tidegate_limit";

/** Splits the name of a breaker, which is route:ROUTE or UPSTREAM/RELEASE. */
export function breakerOwner(breaker: string) {
  return breaker.startsWith("route:")
    ? { section: "routes" as const, name: breaker.slice("route:".length) }
    : { section: "upstreams" as const, name: breaker.split("/")[0] ?? "" };
}
