import type { Schemas } from "../../api/types";

type Views = Schemas["Upstreams"];
type Upstream = Schemas["StatusUpstream"];
export type Shed = NonNullable<Upstream["shed"]>;

// Nodes learn, eject and trip alone. These put their views side by side.

export interface FleetAddress {
  release: string;
  address: string;
  /** How each node that knows the address sees it. */
  seen: Schemas["StatusAddress"][];
}

export interface FleetUpstream {
  name: string;
  releases: Schemas["StatusRelease"][];
  addresses: FleetAddress[];
  /** The addresses that some node does not use. */
  unwell: string[];
  /** The name of its shedder, if it has one, and the state of those that are shedding. */
  shedder?: string;
  shedding: Shed[];
}

export function mergeUpstreams({ views }: Views): FleetUpstream[] {
  const byName = Map.groupBy(
    Object.values(views).flatMap((view) => view.upstreams ?? []),
    (upstream) => upstream.name,
  );
  return [...byName].map(([name, seen]) => {
    const releases = seen.flatMap((upstream) => upstream.releases ?? []);
    const sightings = releases.flatMap((release) => (release.addresses ?? []).map((address) => ({ ...address, release: release.name })));
    const addresses = [...Map.groupBy(sightings, (one) => `${one.release} ${one.address}`).values()].flatMap((same) =>
      same[0] ? { release: same[0].release, address: same[0].address, seen: same } : [],
    );
    const sheds = seen.flatMap((upstream) => upstream.shed ?? []);
    return {
      name,
      releases: [...new Map(releases.map((release) => [release.name, release])).values()],
      addresses,
      unwell: addresses.filter((one) => one.seen.some((view) => view.condition !== "up")).map((one) => one.address),
      shedder: sheds[0] && (sheds[0].pool ?? name),
      shedding: sheds.filter((shed) => shed.shedding),
    };
  });
}

export interface FleetBreaker {
  /** UPSTREAM/RELEASE or route:ROUTE. */
  name: string;
  nodes: number;
  /** On how many nodes it is open, and on how many it is that or half open. */
  open: number;
  notClosed: number;
  forced: boolean;
}

export function breakersOf({ views }: Views): FleetBreaker[] {
  const all = Object.values(views).flatMap((view) => [
    ...(view.upstreams ?? []).flatMap((upstream) =>
      (upstream.releases ?? []).flatMap(({ name, breaker, forced }) =>
        breaker ? { name: `${upstream.name}/${name}`, state: breaker, forced } : [],
      ),
    ),
    ...(view.route_breakers ?? []).map(({ route, state, forced }) => ({ name: `route:${route}`, state, forced })),
  ]);
  return [...Map.groupBy(all, (one) => one.name)].map(([name, seen]) => ({
    name,
    nodes: seen.length,
    open: seen.filter((one) => one.state === "open").length,
    notClosed: seen.filter((one) => one.state !== "closed").length,
    forced: seen.some((one) => one.forced),
  }));
}
