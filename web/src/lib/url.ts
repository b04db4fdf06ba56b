import { useMemo } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

type Params = Record<string, string | number | undefined>;

/** Returns a path with a query. An empty value removes its parameter from `base`. */
export function link(path: string, params: Params, base = ""): string {
  const query = new URLSearchParams(base);
  for (const [name, value] of Object.entries(params)) {
    if (value === undefined || value === "") query.delete(name);
    else query.set(name, String(value));
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

/** Returns the current address with some parameters changed. */
export const here = (params: Params) => link(location.pathname, params, location.search);

/** Changes the view in place, as a filter does. */
export const setParams = (params: Params) => navigate(here(params), { replace: true });

/** Changes the view in a way that Back undoes. */
export const pushParams = (params: Params) => navigate(here(params));

export function useParams(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

export const useParam = (name: string) => useParams().get(name) ?? "";

export type Section = "routes" | "limits" | "upstreams" | "consumers";

export const pageOf = (section: Section | "releases", name: string) => `/${section}/${encodeURIComponent(name)}`;
