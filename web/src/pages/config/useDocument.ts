import { useQuery } from "@tanstack/react-query";
import { api } from "../../api/client";
import { useNodes } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { type Document, draft } from "./draft";
import { merge } from "./merge";

/** The node keeps a file's own line endings, whichever it is sent. */
const withLineFeeds = (text: string) => text.replaceAll("\r\n", "\n");

async function readDocument(): Promise<Document> {
  const { data = "", response } = await api.GET("/config", { parseAs: "text" });
  return {
    text: withLineFeeds(data),
    etag: response.headers.get("ETag") ?? "",
    revision: Number(response.headers.get("X-Tidegate-Revision")),
  };
}

/** The settings as text. They follow the latest revision until they are edited. */
export function useDocument() {
  const fleet = useNodes().data;
  const saved = fleet?.nodes?.find((node) => node.id === fleet.self)?.config.saved;
  const query = useQuery({ queryKey: ["document", saved], queryFn: readDocument, placeholderData: (earlier) => earlier, gcTime: 0 });
  const edited = draft.useValue();
  const base = edited?.base ?? query.data;
  return {
    query: { data: base, error: query.error },
    text: edited?.text ?? base?.text ?? "",
    dirty: edited !== undefined,
    overtaken: edited && query.data && query.data.etag !== edited.base.etag ? query.data.revision : undefined,
    edit: (text: string) => base && draft.set(text === base.text ? undefined : { base, text }),
    /** After a save, the editor must not show the old text while the new is on its way. */
    settle: () => query.refetch().finally(() => draft.set(undefined)),
    rebase: ({ document, etag, revision = 0 }: Schemas["Revision"]) => {
      const theirs = { text: withLineFeeds(document), etag, revision };
      const text = edited ? merge(edited.base.text, edited.text, theirs.text, `revision ${revision}`) : theirs.text;
      draft.set({ base: theirs, text });
      return text;
    },
  };
}
