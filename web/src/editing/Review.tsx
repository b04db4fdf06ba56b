import type { Outcome } from "../api/types";
import { sentence } from "../lib/format";
import { NoteField } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { Diff } from "./Diff";

interface Options {
  note: string;
  force: boolean;
}

interface Props {
  outcome: Outcome;
  consequence?: string;
  options: Options;
  onOptions: (options: Options) => void;
}

const stateNames = { limit: "The counters of", breaker: "The breaker", shed: "The learned limit of" };

/** What the node says that a change would do. */
export function Review({ outcome, consequence, options, onOptions }: Props) {
  return (
    <>
      {outcome.changed ? (
        <>
          <p>
            {consequence} This is what would change in revision {outcome.revision}:
          </p>
          <Diff diff={outcome.diff} label="Your change" />
        </>
      ) : (
        <Notice title="Nothing to save.">The settings would stay exactly as they are.</Notice>
      )}
      {!!outcome.resets?.length && (
        <Notice tone="warn" title="Some state starts anew.">
          <ul>
            {outcome.resets.map(({ kind, name, why }) => (
              <li key={kind + name}>
                {stateNames[kind]} {name}: {why}.
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {!!outcome.kept?.length && <Notice title="These stay as they are now:">{outcome.kept.join(", ")}</Notice>}
      {outcome.warning && (
        <Notice tone="warn">
          <p>{sentence(outcome.warning)}</p>
          <label className="check">
            <input type="checkbox" checked={options.force} onChange={(event) => onOptions({ ...options, force: event.target.checked })} />
            Overwrite the refused edit in the file
          </label>
        </Notice>
      )}
      {outcome.changed && <NoteField value={options.note} onChange={(note) => onOptions({ ...options, note })} />}
    </>
  );
}
