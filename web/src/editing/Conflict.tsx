import type { Schemas } from "../api/types";
import { moment } from "../lib/format";
import { Notice } from "../ui/Notice";
import { Diff } from "./Diff";
import { reveal } from "./reveal";

export function Conflict({ theirs }: { theirs: Schemas["Revision"] }) {
  return (
    <div ref={reveal} className="stack">
      <Notice tone="warn" title="The settings changed while you were editing.">
        {theirs.author} saved revision {theirs.revision} at {moment(theirs.time)}
        {theirs.note && ` (“${theirs.note}”)`}. Yours is not saved yet, and is kept as you typed it. You will see the diff again before it
        is.
      </Notice>
      <Diff diff={theirs.diff} label="The other change" />
    </div>
  );
}
