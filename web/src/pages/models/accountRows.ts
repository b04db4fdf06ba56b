import type { Schemas } from "../../api/types";
import { sum } from "../../lib/format";

export type Quota = Schemas["StatusQuotaWindow"];

/** One account's standing for one model, or for none if it has not been called. */
export interface AccountRow {
  key: string;
  upstream: string;
  account: string;
  model?: string;
  inFlight: number;
  /** The quotas are the provider's, so the latest that any node has read stands for all. */
  requests?: Quota;
  tokens?: Quota;
  /** Each node rests an account alone. These are the rests, the longest first, of so many nodes that know the model. */
  rests: Schemas["StatusAccountRest"][];
  nodes: number;
}

const latest = (quotas: (Quota | undefined)[]) =>
  quotas.flatMap((quota) => quota ?? []).toSorted((a, b) => Date.parse(b.read_at) - Date.parse(a.read_at))[0];

const releasesOf = ({ views }: Schemas["Upstreams"]) =>
  Object.values(views)
    .flatMap((view) => view.upstreams ?? [])
    .flatMap(({ name, releases }) => (releases ?? []).map((release) => ({ ...release, upstream: name })));

export function accountsOf(upstreams: Schemas["Upstreams"]): AccountRow[] {
  const sightings = releasesOf(upstreams).flatMap(({ upstream, name, accounts }) =>
    (accounts ?? []).map(({ label, models }) => ({ id: `${upstream} ${name} ${label}`, upstream, account: label, models: models ?? [] })),
  );
  return [...Map.groupBy(sightings, (one) => one.id)].flatMap(([id, seen]): AccountRow[] => {
    const { upstream = "", account = "" } = seen[0] ?? {};
    const byModel = Map.groupBy(
      seen.flatMap((one) => one.models),
      (one) => one.model,
    );
    if (byModel.size === 0) return [{ key: id, upstream, account, inFlight: 0, rests: [], nodes: 0 }];
    return [...byModel].map(([model, known]) => ({
      key: `${id} ${model}`,
      upstream,
      account,
      model,
      inFlight: sum(known.map((one) => one.in_flight)),
      requests: latest(known.map((one) => one.requests)),
      tokens: latest(known.map((one) => one.tokens)),
      rests: known.flatMap((one) => one.rest ?? []).toSorted((a, b) => Date.parse(b.until) - Date.parse(a.until)),
      nodes: known.length,
    }));
  });
}

/** Names the models whose own breaker is not closed on some node. */
export const troubledModels = (upstreams: Schemas["Upstreams"]) => [
  ...new Set(
    releasesOf(upstreams).flatMap(({ upstream, model_breakers }) =>
      Object.keys(model_breakers ?? {}).map((model) => `${model} at ${upstream}`),
    ),
  ),
];
