import { useNodes } from "../api/queries";
import type { Member } from "../api/types";
import { plural, sentence, some } from "../lib/format";

/** A change takes about a second to reach every node and be reported back. A node lags only after this. */
const graceMs = 3000;

/** Returns the latest revision and action that any of the nodes knows of. */
export function latestOf(nodes: Member[]) {
  return { revision: Math.max(0, ...nodes.map((node) => node.config.saved)), action: Math.max(0, ...nodes.map((node) => node.actions)) };
}

/** Under `source: file` each node numbers its own revisions, so only its own file can be ahead of it. */
export const savedFor = (node: Member, nodes: Member[]) =>
  node.config.source === "nats" ? latestOf(nodes.filter((other) => other.config.source === "nats")).revision : node.config.saved;

export const isBehind = (node: Member, nodes: Member[]) =>
  node.config.revision < savedFor(node, nodes) || node.actions < latestOf(nodes).action;

/** When each node that is behind was first seen to be. */
let behindSince = new Map<string, number>();

function lagging(nodes: Member[], now: number): Member[] {
  const behind = nodes.filter((node) => isBehind(node, nodes));
  behindSince = new Map(behind.map(({ id }) => [id, behindSince.get(id) ?? now]));
  return behind.filter(({ id }) => now - (behindSince.get(id) ?? now) >= graceMs);
}

/** What is wrong with the nodes themselves, or with what they use. */
export function useFleetTroubles(): { title: string; detail: string }[] {
  const { data, dataUpdatedAt } = useNodes();
  const all = data?.nodes ?? [];
  const heard = all.filter((node) => !node.silent);
  const cutOff = all.some((node) => node.id === data?.self && !node.nats.up);
  const trouble = (nodes: Member[], title: (who: string) => string, detail: (first: Member) => string) =>
    nodes[0]
      ? [{ title: title(nodes.length > 2 ? plural(nodes.length, "node") : some(nodes.map((node) => node.id))), detail: detail(nodes[0]) }]
      : [];
  const cause = (text?: string) => (text ? `${sentence(text)} ` : "");
  return [
    ...trouble(
      heard.filter((node) => node.redis.external && !node.redis.up),
      (who) => `Redis is down for ${who}`,
      (node) => `${cause(node.redis.cause)}Global limits follow their on_store_failure meanwhile.`,
    ),
    ...trouble(
      heard.filter((node) => !node.nats.up),
      (who) => `NATS is down for ${who}`,
      (node) => `${cause(node.nats.cause)}Traffic is served with the last settings. There is no history, and no word from other nodes.`,
    ),
    ...trouble(
      cutOff ? [] : all.filter((node) => node.silent),
      (who) => `No word from ${who}`,
      () => "The fleet's figures lack that traffic.",
    ),
    ...trouble(
      lagging(heard, dataUpdatedAt).filter((node) => !node.config.error),
      (who) => `The latest change has not reached ${who}`,
      (node) => `Revision ${node.config.revision} and action ${node.actions} are live there.`,
    ),
    ...trouble(
      heard.filter((node) => node.config.error),
      (who) => `The saved settings are not live on ${who}`,
      (node) => sentence(node.config.error?.split("\n")[0] ?? ""),
    ),
    ...trouble(
      heard.filter((node) => node.nats.up && node.problems?.length),
      (who) => `Something cannot be stored or followed on ${who}`,
      (node) => sentence(node.problems?.[0] ?? ""),
    ),
  ];
}
