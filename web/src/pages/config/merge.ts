import { diff3Merge } from "node-diff3";

export const conflictMark = "<<<<<<< yours";

/** Puts two edits of one text together. Where both changed the same lines, both versions stay, between marks. */
export function merge(base: string, mine: string, theirs: string, theirName: string): string {
  const [ours, original, other] = [mine, base, theirs].map((text) => text.split("\n")) as [string[], string[], string[]];
  return diff3Merge(ours, original, other, { excludeFalseConflicts: true })
    .flatMap(({ ok, conflict }) =>
      conflict ? (lineByLine(conflict) ?? [conflictMark, ...conflict.a, "=======", ...conflict.b, `>>>>>>> ${theirName}`]) : (ok ?? []),
    )
    .join("\n");
}

/** Edits to neighbouring lines count as a conflict above, though each line may have only one author. */
function lineByLine({ a, o, b }: { a: string[]; o: string[]; b: string[] }): string[] | undefined {
  if (a.length !== o.length || b.length !== o.length) return undefined;
  const lines = o.map((line, i) => (a[i] === line ? b[i] : b[i] === line || b[i] === a[i] ? a[i] : undefined));
  return lines.every((line) => line !== undefined) ? lines : undefined;
}
