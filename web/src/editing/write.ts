import { api, body } from "../api/client";
import type { FieldEdit, Outcome, QueryOf } from "../api/types";

export type WriteOptions = QueryOf<"patch-config">;

/** The revision that an edit was made to. */
export interface Base {
  revision: number;
  etag: string;
}

/** Tries or makes a change. `etag` is left out only in the dry run of a change that has no base. */
export type Write = (query: WriteOptions, etag?: string) => Promise<Outcome>;

export const writeParams = (query: WriteOptions, etag?: string) => ({ query, header: { "If-Match": etag } });

export const patch =
  (edits: FieldEdit[]): Write =>
  (query, etag) =>
    body(api.PATCH("/config", { params: writeParams(query, etag), body: { edits } }));

export const replace =
  (text: string): Write =>
  (query, etag) =>
    body(
      api.PUT("/config", {
        params: writeParams(query, etag),
        body: text,
        bodySerializer: (yaml) => yaml,
        headers: { "Content-Type": "application/yaml" },
      }),
    );
