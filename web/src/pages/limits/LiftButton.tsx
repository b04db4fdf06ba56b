import { Action } from "../../ui/Action";
import { openDialog } from "../../ui/Dialogs";
import type { Key } from "./KeyName";
import { OverrideDialog } from "./OverrideDialog";

interface Props {
  limit: string;
  /** Left out, it is for all of the limit's keys. */
  of?: Key;
  look?: string;
  title?: string;
}

export function LiftButton({ limit, of, look = "compact", title = "Lift…" }: Props) {
  return (
    <Action need="state" look={look} onClick={() => openDialog((close) => <OverrideDialog limit={limit} of={of} onClose={close} />)}>
      {title}
    </Action>
  );
}
