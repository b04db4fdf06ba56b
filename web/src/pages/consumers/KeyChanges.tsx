import { useState } from "react";
import { ApiError } from "../../api/client";
import { readFields } from "../../api/queries";
import { ChangeSheet } from "../../editing/ChangeSheet";
import { listOf, sequence, valueAt } from "../../editing/fieldValues";
import { patch, type Write } from "../../editing/write";
import { NewKey, useNewKey } from "./NewKey";

/** Each is a hash or a variable, as the settings show it. */
export const keysIn = (entry: unknown) => listOf(valueAt(entry, ["keys"])).map(String);

/** Works the list out from the latest settings each time, so that it never brings back a key that someone else has revoked. */
const changeKeys =
  (consumer: string, change: (keys: string[]) => string[] | Promise<string[]>): Write =>
  async (query, reviewed) => {
    const { value, etag } = await readFields("consumers", consumer);
    if (value === undefined) throw new ApiError(`The consumer ${consumer} has been removed.`, 404);
    return patch([{ path: ["consumers", consumer, "keys"], value: sequence(await change(keysIn(value))) }])(query, reviewed ?? etag);
  };

interface Props {
  consumer: string;
  onClose: () => void;
}

export function AddKey({ consumer, onClose }: Props) {
  const key = useNewKey();
  const [saved, setSaved] = useState(false);
  if (saved && key.made) return <NewKey consumer={consumer} secret={key.made.key} onClose={onClose} />;
  return (
    <ChangeSheet
      title={`A new key for ${consumer}`}
      consequence="The key is shown once, after you save. Their other keys keep working."
      write={changeKeys(consumer, async (keys) => [...keys, await key.hash()])}
      onSaved={() => setSaved(true)}
      onClose={onClose}
    />
  );
}

export function RevokeKey({ consumer, revoked, onClose }: Props & { revoked: string }) {
  return (
    <ChangeSheet
      title={`Revoke a key of ${consumer}`}
      consequence="The key stops working at once, and no rollback brings it back."
      verb="Revoke"
      dangerous
      write={changeKeys(consumer, (keys) => keys.filter((key) => key !== revoked))}
      onClose={onClose}
    />
  );
}
