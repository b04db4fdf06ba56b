import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { Period } from "../lib/period";
import type { Section } from "../lib/url";
import { held } from "./cache";
import { api, body } from "./client";
import type { QueryOf, Schemas } from "./types";

const often = { refetchInterval: 2000, staleTime: 1000 };
const seldom = { refetchInterval: 5000, staleTime: 2000 };

/** The console's heartbeat. Its short patience is what shows a frozen node. */
export const useNodes = () =>
  useQuery({ queryKey: ["nodes"], queryFn: () => body(api.GET("/nodes", { signal: AbortSignal.timeout(5000) })), ...often });

export const useSession = () => useQuery({ queryKey: ["session"], queryFn: () => body(api.GET("/session")), ...seldom });

export const useOperatingState = () => useQuery({ queryKey: ["state"], queryFn: () => body(api.GET("/state")), ...often });

export const useReasons = () => useQuery({ queryKey: ["reasons"], queryFn: () => body(api.GET("/reasons")), staleTime: Infinity });

export const useUpstreams = () => useQuery({ queryKey: ["upstreams"], queryFn: () => body(api.GET("/upstreams")), ...often });

export const useReleases = () =>
  useQuery({ queryKey: ["releases"], queryFn: async () => (await body(api.GET("/releases"))) ?? [], ...often });

export const useMirrors = () => useQuery({ queryKey: ["mirrors"], queryFn: () => body(api.GET("/mirrors")), ...seldom });

export const useAllResults = () =>
  useQuery({ queryKey: ["results"], queryFn: async () => (await body(api.GET("/results"))) as Schemas["AttributionResults"] });

export const useResults = (upstream: string) =>
  useQuery({
    queryKey: ["results", upstream],
    // The call gives text only when it is asked for CSV.
    queryFn: async () => (await body(api.GET("/results/{upstream}", { params: { path: { upstream } } }))) as Schemas["AttributionResults"],
    ...seldom,
  });

export const useConsumerUse = (consumer?: string) =>
  useQuery({ queryKey: ["use", consumer], queryFn: () => body(api.GET("/consumers/use", { params: { query: { consumer } } })), ...seldom });

export const useLimits = () => useQuery({ queryKey: ["limits"], queryFn: () => body(api.GET("/limits")), ...often });

export const useLimit = (name: string, top: number) =>
  useQuery({
    queryKey: ["limit", name, top],
    queryFn: () => body(api.GET("/limits/{name}", { params: { path: { name }, query: { top } } })),
    ...often,
  });

export const readUsage = (name: string, key: string, tier?: string) =>
  body(api.GET("/limits/{name}/usage", { params: { path: { name }, query: { key: key || undefined, tier: tier || undefined } } }));

export const useUsage = (name: string, key: string, tier = "") =>
  useQuery({ queryKey: ["usage", name, key, tier], queryFn: () => readUsage(name, key, tier), ...often });

/** The API's own bound on the groups of one answer. */
export const allGroups = 10_000;

export const useTraffic = (period: Period, view: QueryOf<"get-traffic">) =>
  useQuery({
    queryKey: ["traffic", period.id, view],
    queryFn: ({ signal }) =>
      body(api.GET("/traffic", { params: { query: { last: period.id, series: 0, top: allGroups, ...view } }, signal })),
    refetchInterval: period.refreshMs,
    staleTime: 1000,
  });

export const useModelUsage = (period: Period, view: QueryOf<"get-model-usage">) =>
  useQuery({
    queryKey: ["models", period.id, view],
    queryFn: ({ signal }) => body(api.GET("/models", { params: { query: { last: period.id, top: 1000, ...view } }, signal })),
    refetchInterval: period.refreshMs,
    staleTime: 1000,
  });

/** For what changes only with the settings, and can be large: it is fetched once for each time that they are applied. */
function useOfSettings<T>(key: string[], read: () => Promise<T>) {
  const fleet = useNodes().data;
  const applied = fleet?.nodes?.find((node) => node.id === fleet.self)?.config.applied_at;
  return useQuery({ queryKey: [...key, applied], queryFn: read, enabled: !!fleet, staleTime: Infinity, placeholderData: keepPreviousData });
}

export const useRoutes = () => useOfSettings(["routes"], () => body(api.GET("/routes")));

export const useConsumers = () => useOfSettings(["consumers"], () => body(api.GET("/consumers")));

export const useNames = (section: Section) =>
  useOfSettings(["names", section], async () => (await body(api.GET(`/config/${section}`))) ?? []);

export const readFields = (section: Section, name: string) =>
  body(api.GET("/fields/{section}/{name}", { params: { path: { section, name } } }));

export const useFields = (section: Section, name: string) => useOfSettings(["fields", section, name], () => readFields(section, name));

/** An entry as it was when an edit to it began. */
export const useHeldFields = (section: Section, name: string) =>
  useQuery({ queryKey: ["held", section, name], queryFn: () => readFields(section, name), ...held });

/** The number 0 stands for the latest. */
export const readRevision = (number: number, against?: number) =>
  body(api.GET("/config/revisions/{number}", { params: { path: { number }, query: { against } } }));
