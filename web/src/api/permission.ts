import { sentence } from "../lib/format";
import { useNodes, useSession } from "./queries";

/** What an action changes: the settings, the operating state that is laid over them, or this node first if NATS is away. */
export type Need = "settings" | "state" | "node";

/** Returns why this operator cannot make such a change, or nothing if they can. The node has the last word. */
export function useObstacle(need: Need): string | undefined {
  const session = useSession().data;
  const fleet = useNodes().data;
  if (!session) return "It is not known yet what this token may do.";
  if (session.role !== "admin") return `The token ${session.name} has the role ${session.role}, and changes need admin.`;
  if (need === "settings" && session.read_only) return `The settings are read-only here. ${sentence(session.read_only)}`;
  if (need === "state" && fleet?.nodes?.find((node) => node.id === fleet.self)?.nats.up === false) {
    return "NATS is unreachable, and this would have to be stored there.";
  }
  return undefined;
}
