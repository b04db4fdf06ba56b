import { type ReactNode, useEffect } from "react";
import { createStore } from "../lib/store";

const open = createStore<ReactNode>(null);

const close = () => open.set(null);

/** Opens a dialog apart from the button that asked for it, whose row a live list may move or drop at any moment. */
export const openDialog = (render: (close: () => void) => ReactNode) => open.set(render(close));

/** Shows the open dialog, and closes it when the page is left. */
export function Dialogs() {
  useEffect(() => close, []);
  return open.useValue();
}
