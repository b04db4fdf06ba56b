import { type ReactNode, useState } from "react";
import { sentence } from "../lib/format";
import { Empty } from "./Notice";

export interface Query<T> {
  data: T | undefined;
  error: Error | null;
}

export const Loading = () => <p className="loading">Loading…</p>;

/** Without data, a query forgets its error while it tries again. This keeps it, so that the page does not flicker. */
export function useLastError({ data, error }: Query<unknown>): Error | null {
  const [last, setLast] = useState(error);
  const current = error ?? (data === undefined ? last : null);
  if (current !== last) setLast(current);
  return current;
}

/** Shows the latest answer, even an old one, or else why there is none. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  const error = useLastError(query);
  if (query.data !== undefined) return children(query.data);
  return error ? <Empty title="No data">{sentence(error.message)}</Empty> : <Loading />;
}
