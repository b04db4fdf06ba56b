import "./Diff.css";
import { useState } from "react";
import { count } from "../lib/format";

const firstLines = 400;

const kinds: Record<string, string> = { "+": "diff-added", "-": "diff-removed", "@": "diff-place" };

/** A unified diff from the node. A long one is drawn in full only on request. */
export function Diff({ diff, label }: { diff: string; label: string }) {
  const [whole, setWhole] = useState(false);
  // The first two lines name the revisions.
  const lines = diff
    .trimEnd()
    .split("\n")
    .slice(2)
    .map((text, number) => ({ text, number }));
  if (lines.length === 0) return <p className="muted">The text is the same. Only a secret or a file that it names differs.</p>;
  return (
    <figure className="diff" aria-label={label}>
      <pre>
        {lines.slice(0, whole ? undefined : firstLines).map(({ text, number }) => (
          <span key={number} className={kinds[text.charAt(0)]}>
            {text.replace(/^@@ -\S+ \+(\d+).*/, "From line $1")}
            {"\n"}
          </span>
        ))}
      </pre>
      {!whole && lines.length > firstLines && (
        <button type="button" className="button compact" onClick={() => setWhole(true)}>
          Show the other {count(lines.length - firstLines)} lines
        </button>
      )}
    </figure>
  );
}
