import "./Shell.css";
import { useEffect, useRef } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { useNodes } from "../api/queries";
import { EditorHost } from "../editing/EditorHost";
import { useUnloadWarning } from "../lib/useUnloadWarning";
import { draft } from "../pages/config/draft";
import { RolloutStrip } from "../pages/releases/RolloutStrip";
import { Dialogs } from "../ui/Dialogs";
import { useLastError } from "../ui/Loaded";
import { Toasts } from "../ui/Toasts";
import { Banners } from "./Banners";
import { Boundary } from "./Boundary";
import { Pages } from "./Pages";
import { Sidebar } from "./Sidebar";

export function Shell() {
  const [path] = useLocation();
  const lost = useLastError(useNodes()) !== null;
  const main = useRef<HTMLElement>(null);
  const previous = useRef({ path, lost });
  useUnloadWarning(draft.useValue() !== undefined);

  useEffect(() => {
    if (previous.current.lost && !lost) refresh();
    if (previous.current.path !== path) {
      // As after a real page load, the keyboard and the eye start at the top.
      main.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    previous.current = { path, lost };
  }, [path, lost]);

  return (
    <div className="shell">
      <button type="button" className="button skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <Sidebar lost={lost} />
      <main ref={main} tabIndex={-1} className={lost ? "connection-lost" : undefined}>
        <div className="banners">
          <Banners lost={lost} />
          <RolloutStrip />
        </div>
        <Boundary key={path}>
          <Pages />
          <EditorHost />
          <Dialogs />
        </Boundary>
      </main>
      <Toasts />
    </div>
  );
}
