import { type Diagnostic, linter } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import { hasStatus, mistakesIn } from "../../../api/client";
import type { Mistake } from "../../../api/types";
import { replace } from "../../../editing/write";

export interface Standing {
  mistakes: (Diagnostic & { line: number })[];
  /** Why the node could not say. */
  unchecked?: string;
}

const pauseMs = 500;

/** Marks the word that a mistake is at, or else what is nearest. */
function locate(doc: Text, { line: number, column, message }: Pick<Mistake, "line" | "column" | "message">) {
  const line = doc.line(Math.min(Math.max(number, 1), doc.lines));
  const start = [...line.text].slice(0, Math.max(0, column - 1)).join("").length;
  const word = /^("[^"]*"|'[^']*'|[^\s,{}[\]]*[^\s,:{}[\]]|.)/.exec(line.text.slice(start))?.[0];
  const from = word ? line.from + start : line.from;
  return { from, to: word ? from + word.length : line.to, severity: "error" as const, message, line: line.number };
}

/** Has the node try the text after each pause in typing. Its checks are the only ones, so the editor cannot disagree with it. */
export function checkedByNode(report: (standing: Standing) => void) {
  return linter(
    async (view) => {
      const { doc } = view.state;
      const standing: Standing = await replace(doc.toString())({ dry_run: true }).then(
        () => ({ mistakes: [] }),
        (error: Error) => {
          if (!hasStatus(error, 422)) return { mistakes: [], unchecked: `Not checked: ${error.message}` };
          const mistakes = mistakesIn(error).length > 0 ? mistakesIn(error) : [{ line: 1, column: 1, message: error.message }];
          return { mistakes: mistakes.map((mistake) => locate(doc, mistake)) };
        },
      );
      if (view.state.doc === doc) report(standing);
      return standing.mistakes;
    },
    { delay: pauseMs },
  );
}
