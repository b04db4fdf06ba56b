import { useRef, useState } from "react";
import { refresh } from "../api/cache";
import { hasStatus } from "../api/client";
import { readRevision } from "../api/queries";
import type { Outcome, Schemas } from "../api/types";
import type { Base, Write, WriteOptions } from "./write";

export type Stage =
  | { is: "editing" }
  | { is: "reviewing"; outcome: Outcome }
  /** `theirs` is the latest revision, with its diff from the one that was edited. */
  | { is: "conflicting"; theirs: Schemas["Revision"] };

/** The steps of every change to the settings: a dry run, then a write that holds only if nothing has changed since. */
export function useChange(write: Write, base: Base | undefined, onSaved: (outcome: Outcome) => void) {
  const [stage, setStage] = useState<Stage>({ is: "editing" });
  const [error, setError] = useState<Error | null>(null);
  const [busy, setBusy] = useState(false);
  const typedOn = useRef(false);

  async function attempt(from: Base | undefined, step: () => Promise<unknown>) {
    setBusy(true);
    setError(null);
    try {
      await step();
    } catch (failure) {
      const theirs = from && hasStatus(failure, 412) ? await changedSince(from) : undefined;
      if (theirs) setStage({ is: "conflicting", theirs });
      else setError(failure as Error);
    }
    setBusy(false);
  }

  return {
    stage,
    error,
    busy,
    review: () =>
      attempt(base, async () => {
        typedOn.current = false;
        const outcome = await write({ dry_run: true }, base?.etag);
        if (!typedOn.current) setStage({ is: "reviewing", outcome });
      }),
    /** Drops a diff that is still on its way, since a save would write more than it shows. */
    noteTyping: () => {
      typedOn.current = true;
    },
    save: (reviewed: Outcome, options: WriteOptions) =>
      attempt(reviewed, async () => {
        onSaved(await write(options, reviewed.etag));
        refresh();
      }),
    /** Goes back to editing, after anything that must come first. */
    resume: (first?: () => Promise<unknown>) =>
      attempt(undefined, async () => {
        await first?.();
        setStage({ is: "editing" });
      }),
  };
}

/** The revision that was edited may be gone from the history. The latest one's own diff then has to do. */
async function changedSince(base: Base) {
  const theirs = await readRevision(0, base.revision)
    .catch(() => readRevision(0))
    .catch(() => undefined);
  // A file that has just been edited is not a revision yet. The node's own words say so.
  return theirs?.etag === base.etag ? undefined : theirs;
}
