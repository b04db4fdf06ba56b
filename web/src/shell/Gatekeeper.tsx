import { useEffect } from "react";
import { hasStatus } from "../api/client";
import { useSession } from "../api/queries";
import { signOut } from "../api/token";
import { Loading, useLastError } from "../ui/Loaded";
import { Empty } from "../ui/Notice";
import { Shell } from "./Shell";

/** Shows the console once the node has said whose the token is. */
export function Gatekeeper({ onEnter }: { onEnter: (entered: boolean) => void }) {
  const session = useSession();
  const error = useLastError(session);
  const known = session.data !== undefined;
  useEffect(() => onEnter(known), [known, onEnter]);

  if (known) return <Shell />;
  if (!error || hasStatus(error, 401)) return <Loading />;
  const another = (
    <button type="button" className="button" onClick={signOut}>
      Use another token
    </button>
  );
  return (
    <main>
      <Empty title="The console cannot open" action={another}>
        {error.message}
      </Empty>
    </main>
  );
}
