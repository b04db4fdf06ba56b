import { type ReactNode, useState } from "react";
import { useAction } from "../api/cache";
import { ApiError } from "../api/client";
import { sentence } from "../lib/format";
import { Action, Obstacle } from "./Action";
import { NoteField } from "./Field";
import { Failure } from "./Notice";
import { Sheet } from "./Sheet";
import { toast } from "./Toasts";

interface Props {
  title: string;
  verb: string;
  dangerous?: boolean;
  /** Does it, and returns what was done in the node's words. */
  act: (query: { note?: string; force?: boolean }) => Promise<{ summary: string }>;
  onClose: () => void;
  children: ReactNode;
}

/** Asks for the details of an operator's action. A refusal leaves them as they were typed. */
export function ActionDialog({ title, verb, dangerous, act, onClose, children }: Props) {
  const [note, setNote] = useState("");
  const [force, setForce] = useState(false);
  const action = useAction(act, ({ summary }) => {
    toast(sentence(summary));
    onClose();
  });
  return (
    <Sheet
      small
      title={title}
      onClose={onClose}
      onSubmit={() => action.mutate({ note: note || undefined, force: force || undefined })}
      actions={
        <Action need="state" look={dangerous ? "danger" : "primary"} busy={action.isPending}>
          {verb}
        </Action>
      }
    >
      <Obstacle need="state" />
      {children}
      <NoteField value={note} onChange={setNote} />
      <Failure error={action.error} />
      {(force || (action.error instanceof ApiError && action.error.reason === "needs_force")) && (
        <label className="check">
          <input type="checkbox" checked={force} onChange={(event) => setForce(event.target.checked)} />
          Use force
        </label>
      )}
    </Sheet>
  );
}
