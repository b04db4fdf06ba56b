import type { ReactNode } from "react";
import { type Need, useObstacle } from "../api/permission";
import { Notice } from "./Notice";
import { toast } from "./Toasts";

interface Props {
  need: Need;
  /** Without it, the button submits its form. */
  onClick?: () => void;
  look?: string;
  /** Its name, where the content does not say enough. */
  label?: string;
  busy?: boolean;
  children: ReactNode;
}

/** A button that changes something. While it cannot, it still takes the focus and a tap, so that anyone can learn why. */
export function Action({ need, onClick, look = "", label, busy, children }: Props) {
  const obstacle = useObstacle(need);
  return (
    <button
      type={onClick ? "button" : "submit"}
      className={`button ${look}`}
      aria-label={label}
      aria-disabled={!!obstacle || busy}
      title={obstacle ?? label}
      onClick={(event) => {
        // By the second click of a double one, another button may be under the pointer.
        if (obstacle || busy || event.detail > 1) event.preventDefault();
        else onClick?.();
        if (obstacle) toast(obstacle, "plain");
      }}
    >
      {children}
    </button>
  );
}

/** Says beforehand why a form cannot be sent. */
export function Obstacle({ need }: { need: Need }) {
  const obstacle = useObstacle(need);
  return obstacle && <Notice>{obstacle}</Notice>;
}
