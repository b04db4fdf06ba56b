import { Link } from "wouter";
import { useNodes, useSession } from "../api/queries";
import { clock, sentence } from "../lib/format";
import { Notice } from "../ui/Notice";
import { useFleetTroubles } from "./fleetTroubles";

/** What holds for every page: the connection, the fleet's health, and why nothing can be changed. */
export function Banners({ lost }: { lost: boolean }) {
  const { dataUpdatedAt } = useNodes();
  const troubles = useFleetTroubles();
  const session = useSession().data;
  if (lost) {
    return (
      <Notice tone="bad" title="Connection lost.">
        {dataUpdatedAt > 0 && `The node last answered at ${clock(dataUpdatedAt)}, so what you see is stale. `}
        The console keeps trying.
      </Notice>
    );
  }
  return (
    <>
      {troubles.map(({ title, detail }) => (
        <Notice key={title} tone="warn" title={`${title}.`}>
          {detail} <Link href="/config/nodes">See the nodes</Link>
        </Notice>
      ))}
      {session?.role !== "admin" ? (
        <Notice title="View only.">
          The token {session?.name} has the role {session?.role}, and changes need admin.
        </Notice>
      ) : (
        session.read_only && <Notice title="The settings are read-only.">{sentence(session.read_only)}</Notice>
      )}
    </>
  );
}
