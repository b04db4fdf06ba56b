// Text that is being typed seldom parses, so these go by indentation and brackets alone.

const indentOf = (line: string) => /^[\s-]*/.exec(line)?.[0].length ?? 0;

const isBlank = (line: string) => /^\s*(#|$)/.test(line);

const keyOf = (line: string) => /^[\s-]*["']?([^\s"':#{[]+)["']?:(\s|$)/.exec(line)?.[1];

export interface Place {
  /** The keys that lead to the mapping that the cursor is in and, in a value, its own key. */
  path: string[];
  inValue: boolean;
}

/** Works out where the cursor is, from the lines up to it. The last of them ends at the cursor. */
export function placeAfter(lines: string[]): Place | undefined {
  const current = lines.at(-1) ?? "";
  if (/(^|\s)#/.test(current)) return undefined;
  const path: string[] = [];
  let indent = indentOf(current);
  for (let i = lines.length - 2; i >= 0 && indent > 0; i--) {
    const line = lines[i] ?? "";
    if (isBlank(line) || indentOf(line) >= indent) continue;
    path.unshift(keyOf(line) ?? "");
    indent = indentOf(line);
  }
  // One frame for the line itself, and one for each bracket that is still open. A frame has a key once its colon is typed.
  const frames: { key?: string; list?: boolean }[] = [{}];
  for (const [token, key] of current.matchAll(/"[^"]*"|'[^']*'|([^\s,{}[\]]+):(?=\s)|[{}[\],]/g)) {
    const frame = frames.at(-1) ?? {};
    if (key) frame.key = key;
    else if (token === "{" || token === "[") frames.push({ list: token === "[" });
    else if ((token === "}" || token === "]") && frames.length > 1) frames.pop();
    else if (token === "," && frames.length > 1) frame.key = undefined;
  }
  const last = frames.at(-1);
  return { path: [...path, ...frames.flatMap((frame) => frame.key ?? [])], inValue: !!(last?.key || last?.list) };
}

/** Returns the offset of the line of as much of a path as the text has. */
export function offsetOf(text: string, path: string[]): number {
  let [offset, found, depth, outer, inner] = [0, 0, 0, -1, -1];
  for (const line of text.split("\n")) {
    if (!isBlank(line)) {
      const indent = indentOf(line);
      if (indent <= outer || depth === path.length) break;
      if (inner < 0) inner = indent;
      if (indent === inner && keyOf(line) === path[depth]) [found, depth, outer, inner] = [offset + indent, depth + 1, indent, -1];
    }
    offset += line.length + 1;
  }
  return found;
}
