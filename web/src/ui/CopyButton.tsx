import { Check, Copy } from "lucide-react";
import { useState } from "react";

/** Browsers offer the clipboard only over TLS and on loopback. Elsewhere the text has to be selected. */
export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState<string>();
  if (!navigator.clipboard) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => setCopied(undefined),
    );
  return (
    <button type="button" className="button icon" aria-label={copied === text ? "Copied" : label} title={label} onClick={copy}>
      {copied === text ? <Check /> : <Copy />}
    </button>
  );
}
