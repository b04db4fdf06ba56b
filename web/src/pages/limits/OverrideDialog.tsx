import { useState } from "react";
import { api, body } from "../../api/client";
import { useLimit } from "../../api/queries";
import { amountField } from "../../lib/units";
import { ActionDialog } from "../../ui/ActionDialog";
import { DurationField } from "../../ui/DurationField";
import { NumberField } from "../../ui/NumberField";
import { Segmented } from "../../ui/Segmented";
import { type Key, KeyName } from "./KeyName";
import { nameFor } from "./keys";

const ways = [
  { id: "times", title: "Multiply it" },
  { id: "to", title: "Set a number" },
  { id: "unlimited", title: "No limit" },
] as const;

export function OverrideDialog({ limit, of, onClose }: { limit: string; of?: Key; onClose: () => void }) {
  const settings = useLimit(limit, 1).data?.limits?.[0];
  const [everyone, setEveryone] = useState(!of);
  const [way, setWay] = useState<(typeof ways)[number]["id"]>("times");
  const [times, setTimes] = useState("10");
  const [to, setTo] = useState("");
  const [life, setLife] = useState("1h");
  const change = { times: { times: Number(times) }, to: { to: Number(to) }, unlimited: { unlimited: true } }[way];

  async function override(query: { note?: string }) {
    const key = everyone ? undefined : await nameFor(limit, of);
    return body(api.POST("/limits/{name}/override", { params: { path: { name: limit }, query }, body: { key, for: life, ...change } }));
  }

  return (
    <ActionDialog title={`Lift ${limit} for a time`} verb="Override" act={override} onClose={onClose}>
      <p className="muted">
        {settings && `The settings allow ${settings.amount}${settings.key ? ` for each ${settings.key}` : ""}. `}
        An override holds on all nodes, ends by itself, and leaves the settings as they are.
      </p>
      {of ? (
        <fieldset className="field">
          <legend>For whom</legend>
          <label className="check">
            <input type="radio" name="whom" checked={!everyone} onChange={() => setEveryone(false)} />
            Only <KeyName of={of} />
          </label>
          <label className="check">
            <input type="radio" name="whom" checked={everyone} onChange={() => setEveryone(true)} />
            All callers
          </label>
        </fieldset>
      ) : (
        <p>This is for all callers.</p>
      )}
      <div className="stack tight">
        <Segmented label="How" value={way} options={ways} onChange={setWay} />
        {way === "times" && <NumberField label="Times the usual amount" min={0.001} step="any" value={times} onChange={setTimes} />}
        {way === "to" && (
          <NumberField
            {...amountField("The new number", settings?.unit)}
            hint="In the limit's own period. Any burst changes in proportion."
            value={to}
            onChange={setTo}
          />
        )}
      </div>
      <DurationField value={life} onChange={setLife} />
    </ActionDialog>
  );
}
