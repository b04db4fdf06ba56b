import { useState } from "react";
import { AddEntry } from "../../editing/AddEntry";
import { sequence } from "../../editing/fieldValues";
import { NewKey, useNewKey } from "./NewKey";

/** A new consumer comes with a key. */
export function AddConsumer({ onSaved, onClose }: { onSaved: (name: string) => void; onClose: () => void }) {
  const key = useNewKey();
  const [added, setAdded] = useState<string>();
  if (added && key.made) return <NewKey consumer={added} secret={key.made.key} onClose={() => onSaved(added)} />;
  return (
    <AddEntry
      section="consumers"
      more={async () => [{ path: ["keys"], value: sequence([await key.hash()]) }]}
      onSaved={setAdded}
      onClose={onClose}
    />
  );
}
