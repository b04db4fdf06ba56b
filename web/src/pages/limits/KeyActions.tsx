import { useState } from "react";
import { api, body } from "../../api/client";
import type { Limit } from "../../api/types";
import { amountField } from "../../lib/units";
import { Action } from "../../ui/Action";
import { ActionDialog } from "../../ui/ActionDialog";
import { openDialog } from "../../ui/Dialogs";
import { NumberField } from "../../ui/NumberField";
import { type Key, KeyName } from "./KeyName";
import { nameFor } from "./keys";
import { LiftButton } from "./LiftButton";

interface Props {
  limit: Limit;
  /** Left out for a limit that has one counter. */
  of?: Key;
}

export function KeyActions(props: Props) {
  // Requests in flight free their own places.
  const adjustable = props.limit.kind !== "concurrency";
  return (
    <div className="row end">
      <LiftButton limit={props.limit.name} of={props.of} />
      {adjustable && (
        <>
          <Action need="state" look="compact" onClick={() => openDialog((close) => <TopUpDialog {...props} onClose={close} />)}>
            Top up…
          </Action>
          <Action need="state" look="compact" onClick={() => openDialog((close) => <ResetDialog {...props} onClose={close} />)}>
            Reset…
          </Action>
        </>
      )}
    </div>
  );
}

const Whose = ({ of }: { of?: Key }) => (of ? <KeyName of={of} /> : "the one counter");

function TopUpDialog({ limit: { name, kind, unit }, of, onClose }: Props & { onClose: () => void }) {
  const [amount, setAmount] = useState("");
  const topUp = async (query: { note?: string }) =>
    body(
      api.POST("/limits/{name}/top-up", {
        params: { path: { name }, query },
        body: { key: await nameFor(name, of), amount: Number(amount) },
      }),
    );
  return (
    <ActionDialog title={`Top up ${name}`} verb="Top up" act={topUp} onClose={onClose}>
      <p>
        Gives <Whose of={of} /> more room, once.{" "}
        {kind === "quota" ? "Any excess lasts until the quota's period ends." : "It can give back no more than has been used."}
      </p>
      <NumberField {...amountField("Amount", unit)} value={amount} onChange={setAmount} />
    </ActionDialog>
  );
}

function ResetDialog({ limit: { name }, of, onClose }: Props & { onClose: () => void }) {
  const reset = async (query: { note?: string }) =>
    body(api.POST("/limits/{name}/reset", { params: { path: { name }, query }, body: { key: await nameFor(name, of) } }));
  return (
    <ActionDialog title={`Reset ${name}`} verb="Reset" act={reset} onClose={onClose}>
      <p>
        Forgets all that <Whose of={of} /> has used, on every node. This cannot be undone.
      </p>
    </ActionDialog>
  );
}
