import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { mistakesIn } from "../api/client";
import type { Mistake, Outcome, Schemas } from "../api/types";
import { Action, Obstacle } from "../ui/Action";
import { Loading } from "../ui/Loaded";
import { Sheet } from "../ui/Sheet";
import { toast } from "../ui/Toasts";
import { Conflict } from "./Conflict";
import { Refusal } from "./Refusal";
import { Review } from "./Review";
import { useChange } from "./useChange";
import type { Base, Write } from "./write";

interface Props {
  title: string;
  write: Write;
  base?: Base;
  /** Moves the edit on to a revision that someone else has saved. */
  onRebase?: (theirs: Schemas["Revision"]) => Promise<unknown>;
  /** The fields to edit. Without them, the sheet opens on the diff. */
  form?: (mistakes: Mistake[]) => ReactNode;
  /** Something has been typed, which closing would lose. */
  dirty?: boolean;
  /** What the change means, above its diff. */
  consequence?: string;
  verb?: string;
  dangerous?: boolean;
  onClose: () => void;
  /** Called instead of onClose. */
  onSaved?: () => void;
}

/** Takes a change to the settings from its form, through the node's diff and any conflict, to its revision. */
export function ChangeSheet({ title, write, base, onRebase, form, dirty, consequence, verb = "Save", dangerous, onClose, onSaved }: Props) {
  const [options, setOptions] = useState({ note: "", force: false });
  const { stage, error, busy, review, noteTyping, save, resume } = useChange(write, base, (outcome: Outcome) => {
    toast(outcome.changed ? `Saved as revision ${outcome.revision}: ${outcome.summary}.` : "Nothing changed.");
    (onSaved ?? onClose)();
  });
  const reviewNow = useEffectEvent(review);
  const awaitsReview = !form && stage.is === "editing";
  useEffect(() => void (awaitsReview && reviewNow()), [awaitsReview]);

  const next =
    stage.is === "editing"
      ? { title: form ? "Review" : "Try again", run: review }
      : stage.is === "conflicting"
        ? { title: "Keep both changes", run: () => resume(async () => onRebase?.(stage.theirs)) }
        : { title: verb, run: () => save(stage.outcome, { note: options.note || undefined, force: options.force || undefined }) };
  const nothingToSave = stage.is === "reviewing" && !stage.outcome.changed && !options.force;

  return (
    <Sheet
      title={title}
      onClose={onClose}
      loss={dirty ? "Discard what you have typed?" : undefined}
      onSubmit={next.run}
      onChange={noteTyping}
      actions={
        <>
          {form && stage.is === "reviewing" && (
            <button type="button" className="button" onClick={() => resume()}>
              Back
            </button>
          )}
          <Action need="settings" look={dangerous && stage.is === "reviewing" ? "danger" : "primary"} busy={busy || nothingToSave}>
            {next.title}
          </Action>
        </>
      }
    >
      <Obstacle need="settings" />
      {error && <Refusal error={error} withLines={!form} />}
      {stage.is === "conflicting" && <Conflict theirs={stage.theirs} />}
      {stage.is === "reviewing" ? (
        <Review outcome={stage.outcome} consequence={consequence} options={options} onOptions={setOptions} />
      ) : (
        (form?.(mistakesIn(error)) ?? (busy && <Loading />))
      )}
    </Sheet>
  );
}
