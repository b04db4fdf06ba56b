import { ArrowRightToLine, CornerUpRight, type LucideIcon, MessageSquare, Server } from "lucide-react";
import { useMemo } from "react";
import { useTraffic } from "../../api/queries";
import type { Figures, Group, Route, Schemas } from "../../api/types";
import { noTraffic } from "../../charts/timeline";
import { figuresBy } from "../../charts/trafficColumns";
import type { EditTarget } from "../../editing/buttons";
import { breakerOwner, gateOf, isLimit } from "../../lib/gates";
import type { Period } from "../../lib/period";
import { refusedIn } from "../../lib/reasons";
import { pageOf } from "../../lib/url";

/** One stop on a request's way through a route. */
export interface Step {
  id: string;
  icon: LucideIcon;
  kind: string;
  name: string;
  summary?: string;
  shadow?: boolean;
  /** The word for the requests that get past it. */
  verb: "arrived" | "passed" | "answered";
  figures?: Figures;
  /** The name under which it refuses. */
  rule?: string;
  href?: string;
  edit?: EditTarget;
}

export function matchOf({ methods, models, pattern, form }: Route) {
  const path = { regex: `~${pattern}`, prefix: pattern.replace(/\/?$/, "/**"), path: pattern }[form];
  return [methods?.join("|"), path, models && `for ${models.join("|")}`].filter(Boolean).join(" ");
}

function gateStep(route: Route, { gate, rule, summary, shadow }: Schemas["GatewayLink"], figures?: Figures): Step {
  const { title, icon } = gateOf(gate);
  const step: Step = { id: `${gate} ${rule}`, icon, kind: title, name: rule, summary, shadow, verb: "passed", figures, rule };
  if (isLimit(gate, rule)) return { ...step, href: pageOf("limits", rule), edit: { section: "limits", name: rule } };
  if (gate === "auth" || gate === "allow" || gate === "policy") {
    return { ...step, name: summary ?? title, summary: undefined, edit: { section: "routes", name: route.name, field: gate } };
  }
  if (gate !== "shed" && gate !== "breaker") return step;
  const owner = gate === "breaker" ? breakerOwner(rule) : { section: "upstreams" as const, name: route.upstream ?? "" };
  return { ...step, href: pageOf(owner.section, owner.name), edit: { ...owner, field: gate } };
}

function lastStep({ name, answer, upstream = "" }: Route, total?: Figures): Step {
  const step = { id: "end", verb: "answered" as const, figures: total && { ...total, requests: total.passed, refused: {} } };
  if (answer === "upstream") {
    return {
      ...step,
      icon: Server,
      kind: "Upstream",
      name: upstream,
      href: pageOf("upstreams", upstream),
      edit: { section: "upstreams", name: upstream },
    };
  }
  const [icon, what] = answer === "reply" ? [MessageSquare, "fixed reply"] : [CornerUpRight, "redirect"];
  return { ...step, icon, kind: "Gateway", name: what, edit: { section: "routes", name } };
}

/** The traffic of all routes, or of one, and the chain of any of them with its counts. */
export function useChains(period: Period, only?: string) {
  const byRoute = useTraffic(period, { by: "route", route: only });
  const byGate = useTraffic(period, { by: "gate", route: only });
  const totalOf = useMemo(() => figuresBy(byRoute.data), [byRoute.data]);
  const gatesByRoute = useMemo(() => Map.groupBy(byGate.data?.groups ?? [], (group) => group.route), [byGate.data]);

  function chainOf(route: Route): Step[] {
    const [total, links, judged] = [totalOf(route.name), route.gates ?? [], gatesByRoute.get(route.name) ?? []];
    const same = (link: Schemas["GatewayLink"], group: Group) => link.gate === group.gate && link.rule === group.name;
    const unlisted = byGate.data?.omitted === 0 ? noTraffic : undefined;
    // Self-protection, a body that is too large or a limit that has since been removed: the counts must add up.
    const others = judged.filter((group) => refusedIn(group.refused) > 0 && !links.some((link) => same(link, group)));
    const arrivals = total && { ...noTraffic, requests: total.requests, passed: total.requests };
    return [
      {
        id: "start",
        icon: ArrowRightToLine,
        kind: "Match",
        name: matchOf(route),
        summary: route.hosts?.join(", "),
        verb: "arrived",
        figures: arrivals,
        edit: { section: "routes", name: route.name },
      },
      ...links.map((link) => gateStep(route, link, judged.find((group) => same(link, group)) ?? unlisted)),
      ...others.map((group) => gateStep(route, { gate: group.gate ?? "", rule: group.name }, group)),
      lastStep(route, total),
    ];
  }
  // A chain is only as current as the worse of its two answers.
  return { query: byGate.isSuccess ? byRoute : byGate, totalOf, chainOf };
}
