import "./Toasts.css";
import { X } from "lucide-react";
import { useEffect, useRef } from "react";
import { createStore } from "../lib/store";
import type { Tone } from "./Badge";
import { toneIcons } from "./Notice";

const shownMs = 7000;
const mostShown = 3;

const toasts = createStore<{ text: string; tone: Tone }[]>([]);

const dismiss = (gone: object) => toasts.set(toasts.get().filter((other) => other !== gone));

/** Says how an action went. A failure stays until it is dismissed. */
export function toast(text: string, tone: Tone = "good") {
  const next = { text, tone };
  toasts.set([...toasts.get().filter((other) => other.text !== text), next].slice(-mostShown));
  if (tone !== "bad") setTimeout(() => dismiss(next), shownMs);
}

export function Toasts() {
  const frame = useRef<HTMLDivElement>(null);
  const all = toasts.useValue();
  // Opening it anew puts it over any dialog.
  useEffect(() => {
    if (all.length > 0) frame.current?.hidePopover();
    frame.current?.showPopover();
  }, [all]);
  return (
    <div ref={frame} popover="manual" className="toasts" role="log" aria-label="Messages">
      {all.map((shown) => {
        const Icon = toneIcons[shown.tone];
        return (
          <div key={shown.text} className={`toast ${shown.tone}`}>
            <Icon className="toned" />
            <span>{shown.text}</span>
            <button type="button" className="button icon" aria-label="Dismiss" onClick={() => dismiss(shown)}>
              <X />
            </button>
          </div>
        );
      })}
    </div>
  );
}
