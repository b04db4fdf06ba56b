import "./Sheet.css";
import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useUnloadWarning } from "../lib/useUnloadWarning";

interface Props {
  title: string;
  onClose: () => void;
  /** What to ask before closing, if that would lose something. */
  loss?: string;
  /** A small dialog in the middle, instead of a sheet at the side. */
  small?: boolean;
  onSubmit?: () => void;
  /** Called when any of its fields is edited. */
  onChange?: () => void;
  /** The buttons at its foot, beside the one that closes it. */
  actions?: ReactNode;
  /** With null, the foot has only the actions. */
  closeTitle?: string | null;
  children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. */
export function Sheet({ title, onClose, loss, small, onSubmit, onChange, actions, closeTitle = "Cancel", children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useUnloadWarning(!!loss);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // The first thing that has to be typed takes the focus, or else the title.
    (element?.querySelector<HTMLElement>("input:invalid") ?? element?.querySelector("h2"))?.focus();
    // Closing it while it is still in the page gives the focus back to whatever opened it.
    return () => element?.close();
  }, []);
  const close = () => (!loss || confirm(loss)) && onClose();

  return (
    <dialog
      ref={dialog}
      className={small ? "sheet sheet-small" : "sheet"}
      aria-labelledby={titleId}
      onCancel={(event) => {
        event.preventDefault();
        event.stopPropagation();
        close();
      }}
      // A browser closes a dialog by itself at a second Escape.
      onClose={(event) => event.currentTarget.isConnected && !event.currentTarget.open && event.currentTarget.showModal()}
    >
      <form
        onChange={onChange}
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          onSubmit?.();
        }}
      >
        <div className="sheet-head">
          <h2 id={titleId} tabIndex={-1}>
            {title}
          </h2>
          <button type="button" className="button icon" aria-label="Close" onClick={close}>
            <X />
          </button>
        </div>
        <div className="sheet-body stack">{children}</div>
        {actions && (
          <div className="sheet-foot row end">
            {closeTitle && (
              <button type="button" className="button" onClick={close}>
                {closeTitle}
              </button>
            )}
            {actions}
          </div>
        )}
      </form>
    </dialog>
  );
}
