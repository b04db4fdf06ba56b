import type { Base } from "../../editing/write";
import { createStore } from "../../lib/store";

export interface Document extends Base {
  text: string;
}

/** Unsaved YAML, with the document that it was made from. It outlasts its page, but is never stored: it may hold a secret. */
export const draft = createStore<{ base: Document; text: string } | undefined>(undefined);
