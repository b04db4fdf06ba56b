import { QueryClient, useMutation } from "@tanstack/react-query";
import { ApiError } from "./client";

const retryMs = 2000;

const isPassing = (error: unknown) => error !== null && !(error instanceof ApiError && error.status >= 400 && error.status < 500);

export const cache = new QueryClient({
  defaultOptions: {
    // A node on loopback answers when the browser thinks that it is offline.
    queries: { networkMode: "always", retry: false, gcTime: 30_000, refetchInterval: (query) => isPassing(query.state.error) && retryMs },
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

/** For what an edit starts from, which must not change under it. */
export const held = { staleTime: "static", gcTime: 0 } as const;

/** Asks again for all that is shown, but for what is held. */
export const refresh = () => void cache.invalidateQueries();

/** An operator's action, after which the pages show its effect at once. */
export function useAction<Input, Result>(act: (input: Input) => Promise<Result>, onDone?: (result: Result) => void) {
  return useMutation({ mutationFn: act, onSuccess: (result) => onDone?.(result), onSettled: refresh });
}
