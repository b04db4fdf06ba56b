import "./NewKey.css";
import { useState } from "react";
import { api, body } from "../../api/client";
import type { Schemas } from "../../api/types";
import { CopyButton } from "../../ui/CopyButton";
import { Notice } from "../../ui/Notice";
import { Sheet } from "../../ui/Sheet";

/** One key, which the node makes when its hash is first needed. It is in no cache, and goes with the component. */
export function useNewKey() {
  const [made, setMade] = useState<Schemas["Key"]>();
  async function hash() {
    const key = made ?? (await body(api.POST("/keys")));
    setMade(key);
    return key.hash;
  }
  return { made, hash };
}

export function NewKey({ consumer, secret, onClose }: { consumer: string; secret: string; onClose: () => void }) {
  const saved = (
    <button type="button" className="button" onClick={onClose}>
      I have saved it
    </button>
  );
  return (
    <Sheet
      small
      title={`The new key of ${consumer}`}
      onClose={onClose}
      loss="The key cannot be shown again. Have you saved it?"
      closeTitle={null}
      actions={saved}
    >
      <Notice tone="warn" title="It is shown only this once.">
        The gateway keeps its hash, and cannot give it again.
      </Notice>
      <div className="secret">
        <code>{secret}</code>
        <CopyButton text={secret} label="Copy the key" />
      </div>
      <p className="muted">
        They send it as <code>X-Api-Key</code>, or as a Bearer token.
      </p>
    </Sheet>
  );
}
