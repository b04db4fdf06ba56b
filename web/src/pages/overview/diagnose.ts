import type { Group, History, Schemas, Split } from "../../api/types";
import { count, duration, moment, percent, plural, some } from "../../lib/format";
import { breakerOwner, gateOf, isLimit } from "../../lib/gates";
import { commonestFirst, type Refusals, refusedIn } from "../../lib/reasons";
import { link, pageOf } from "../../lib/url";
import { statusOf } from "../releases/rollouts";
import { breakersOf, mergeUpstreams } from "../upstreams/fleetView";

/** Something that is worth an operator's look, and where to look. */
export interface Finding {
  id: string;
  tone: "bad" | "warn";
  title: string;
  detail: string;
  href: string;
  /** The reason that callers were given, whose colour marks it. */
  reason?: string;
  /** The limit that is refusing, whose callers can be named. */
  limit?: string;
}

/** An upstream that fails this share of its requests is in trouble, not just imperfect. */
const seriousErrors = 0.05;

function ruleFinding({ name, gate, refused, requests }: Group): Finding {
  const [reason = ""] = commonestFirst(refused)[0] ?? [];
  const limit = isLimit(gate, name) ? name : undefined;
  const owner = gate === "breaker" ? breakerOwner(name) : undefined;
  const subject = gate ? `${gateOf(gate).title} ${gate === "auth" || gate === "allow" ? "on " : ""}${name}` : "The gateway";
  return {
    id: `rule ${gate} ${name}`,
    tone: "warn",
    title: `${subject} refused ${plural(refusedIn(refused), "request")}`,
    detail: !gate
      ? `The rule is ${name}.`
      : gate === "protect"
        ? ""
        : `${percent(refusedIn(refused) / requests)} of those that reached it.`,
    href: limit
      ? pageOf("limits", limit)
      : owner
        ? pageOf(owner.section, owner.name)
        : link("/requests", { rule: name, outcome: "refused" }),
    reason,
    limit,
  };
}

/** Every refusal is in one of these: a rule's, or one that no rule made. */
export function refusalFindings({ groups, total }: History): Finding[] {
  const refusing = (groups ?? [])
    .filter((group) => refusedIn(group.refused) > 0)
    .sort((a, b) => refusedIn(b.refused) - refusedIn(a.refused));
  const ruled: Refusals = Object.assign({}, ...refusing.map((group) => group.refused));
  const others = commonestFirst(total.refused).filter(([reason]) => !(reason in ruled));
  return [
    ...refusing.map(ruleFinding),
    ...others.map(([reason, n]): Finding => {
      const title = `${plural(n, "request")} ${reason === "no_route" ? "matched no route" : "did not get past the gateway"}`;
      return { id: reason, tone: "warn", title, detail: "", href: link("/requests", { reason }), reason };
    }),
  ];
}

export const errorFindings = ({ groups }: History): Finding[] =>
  (groups ?? [])
    .filter((group) => group.errors > 0)
    .map(({ name, errors, passed }) => ({
      id: `errors ${name}`,
      tone: errors / passed >= seriousErrors ? "bad" : "warn",
      title: `Upstream ${name} failed ${plural(errors, "request")}`,
      detail: `${percent(errors / passed)} of those sent to it got a 5xx or no whole reply.`,
      href: link("/requests", { upstream: name, outcome: "failed" }),
    }));

export function upstreamFindings(upstreams: Schemas["Upstreams"]): Finding[] {
  const where = (nodes: number) => (upstreams.nodes > 1 ? ` on ${count(nodes)} of ${plural(upstreams.nodes, "node")}` : "");
  const open = breakersOf(upstreams).flatMap(({ name, notClosed, forced }): Finding[] => {
    const owner = breakerOwner(name);
    const title = `Breaker ${name} is ${forced ? "held " : ""}open${where(notClosed)}`;
    const detail = forced ? "An operator is keeping requests away." : "The service was failing, and is being given time to recover.";
    return notClosed > 0 ? [{ id: `breaker ${name}`, tone: "bad", title, detail, href: pageOf(owner.section, owner.name) }] : [];
  });
  const merged = mergeUpstreams(upstreams);
  const down = merged
    .filter(({ unwell }) => unwell.length > 0)
    .map(({ name, unwell }): Finding => {
      const title = `Upstream ${name} has ${plural(unwell.length, "address", "addresses")} out of service`;
      return { id: `down ${name}`, tone: "bad", title, detail: `${some(unwell)}.`, href: pageOf("upstreams", name) };
    });
  // The upstreams of a pool have one shedder.
  const shedding = [...Map.groupBy(merged, (upstream) => upstream.shedder)].flatMap(([shedder, pool]): Finding[] => {
    const [first, state] = [pool[0], pool[0]?.shedding[0]];
    if (!first || !state) return [];
    const title = `Load is being shed for ${some(pool.map(({ name }) => name))}${where(first.shedding.length)}`;
    const detail = `The limit is ${count(state.limit)} in flight. Replies take ${duration(state.latency_ms)}, against a usual ${duration(state.baseline_ms)}.`;
    return [{ id: `shed ${shedder}`, tone: "warn", title, detail, href: pageOf("upstreams", first.name) }];
  });
  return [...open, ...down, ...shedding];
}

/** A rollback is news for an hour. */
const rollbackNewsMs = 3_600_000;

export const rolloutFindings = (splits: Split[]): Finding[] =>
  splits.flatMap(({ upstream, rollout }) =>
    rollout?.phase === "rolled_back" && rollout.since && Date.now() - Date.parse(rollout.since) < rollbackNewsMs
      ? {
          id: `rollout ${upstream}`,
          tone: "warn",
          title: `Release ${rollout.candidate} of ${upstream} was rolled back at ${moment(rollout.since)}`,
          detail: statusOf(rollout),
          href: pageOf("releases", upstream),
        }
      : [],
  );
