import type { ReactNode } from "react";
import { useAction } from "../api/cache";
import { sentence } from "../lib/format";
import { Action } from "./Action";
import { toast } from "./Toasts";

interface Props {
  act: () => Promise<unknown>;
  /** What to say once it is done. */
  done: string;
  /** The node takes it even while NATS is away. */
  urgent?: boolean;
  look?: string;
  label?: string;
  children: ReactNode;
}

/** An operator's action that needs no details, and is made by one click. */
export function InstantAction({ act, done, urgent, ...button }: Props) {
  const action = useAction<void, void>(() =>
    act().then(
      () => toast(done),
      (error: Error) => toast(sentence(error.message), "bad"),
    ),
  );
  return <Action need={urgent ? "node" : "state"} busy={action.isPending} onClick={() => action.mutate()} {...button} />;
}
