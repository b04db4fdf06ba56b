import "./Editor.css";
import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintKeymap } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightActiveLineGutter, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { completeFrom } from "./completion";
import { offsetOf } from "./keyPath";
import { checkedByNode, type Standing } from "./lint";

interface Props {
  text: string;
  onChange: (text: string) => void;
  onSave: () => void;
  /** The JSON Schema of the settings. */
  schema: unknown;
  readOnly: boolean;
  /** The keys of the entry that the cursor starts at. */
  startAt: string[];
}

const nonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.nonce ?? "";
const access = new Compartment();

/** The page loads this module, and CodeMirror with it, only when it is shown. */
export default function Editor({ text, onChange, onSave, schema, readOnly, startAt }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const [standing, setStanding] = useState<Standing>();
  const changed = useEffectEvent((next: string) => next !== text && onChange(next));
  const save = useEffectEvent(onSave);
  const currentSchema = useEffectEvent(() => schema);
  const start = useEffectEvent(() => ({ doc: text, anchor: offsetOf(text, startAt) }));

  useEffect(() => {
    const { doc, anchor } = start();
    const saveKey = { key: "Mod-s", preventDefault: true, run: () => save() ?? true };
    const editor = new EditorView({
      parent: frame.current ?? undefined,
      doc,
      selection: { anchor },
      scrollTo: EditorView.scrollIntoView(anchor, { y: "start", yMargin: 60 }),
      extensions: [
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ "aria-label": "The settings, as YAML", tabindex: "0" }),
        [lineNumbers(), highlightActiveLine(), highlightActiveLineGutter(), bracketMatching(), history(), search({ top: true })],
        [yaml(), syntaxHighlighting(classHighlighter), autocompletion({ override: [completeFrom(currentSchema)], icons: false })],
        // Tab leaves the editor unless a completion is open, so the keyboard is never trapped.
        keymap.of([saveKey, { key: "Tab", run: acceptCompletion }, ...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
        access.of([]),
        EditorView.updateListener.of((update) => {
          if (!update.docChanged) return;
          setStanding(undefined);
          changed(update.state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useEffect(() => {
    view.current?.dispatch({ effects: access.reconfigure(readOnly ? EditorState.readOnly.of(true) : checkedByNode(setStanding)) });
  }, [readOnly]);

  useEffect(() => {
    const shown = view.current?.state.doc.toString() ?? text;
    if (shown !== text) view.current?.dispatch({ changes: difference(shown, text) });
  }, [text]);

  function goTo({ from }: Diagnostic) {
    view.current?.dispatch({ selection: { anchor: from }, scrollIntoView: true });
    view.current?.focus();
  }

  return (
    <>
      <div ref={frame} className="editor" />
      <div className="editor-status small" role="status">
        {readOnly ? (
          <span className="muted">Read only. Secrets are masked.</span>
        ) : standing?.mistakes.length ? (
          standing.mistakes.slice(0, 5).map((mistake) => (
            <button key={mistake.from + mistake.message} type="button" className="bad toned" onClick={() => goTo(mistake)}>
              Line {mistake.line}: {mistake.message}
            </button>
          ))
        ) : (
          <span className="muted">
            {standing ? (standing.unchecked ?? "The node finds no mistakes.") : "Checking…"} Ctrl+Space completes, and Ctrl+F searches.
          </span>
        )}
      </div>
    </>
  );
}

/** The one change that turns a text into another, so that the cursor and the view stay where they are. */
function difference(old: string, next: string) {
  let [from, tail] = [0, 0];
  while (from < old.length && old[from] === next[from]) from++;
  while (tail < Math.min(old.length, next.length) - from && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return { from, to: old.length - tail, insert: next.slice(from, next.length - tail) };
}
