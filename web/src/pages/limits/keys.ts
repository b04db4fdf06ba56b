import { readUsage } from "../../api/queries";
import type { Key } from "./KeyName";

/** Names a counter to the node by its values, which the history can then show, unless those would name another. */
export async function nameFor(limit: string, key?: Key): Promise<string | undefined> {
  if (!key?.label) return key?.id;
  const named = await readUsage(limit, key.label).catch(() => undefined);
  return named?.id === key.id ? key.label : key.id;
}
