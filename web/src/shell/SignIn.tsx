import "./SignIn.css";
import { useLayoutEffect, useRef, useState } from "react";
import { signIn } from "../api/token";
import { Field } from "../ui/Field";
import logo from "./logo.svg";

/** It is a dialog, so that it also covers any sheet that is open when a token stops working. */
export function SignIn({ refused }: { refused?: boolean }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [token, setToken] = useState("");
  const [lasting, setLasting] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} className="sign-in" aria-label="Sign in" onClose={(event) => event.currentTarget.showModal()}>
      <title>Sign in · Tidegate</title>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(token.trim(), lasting);
        }}
      >
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Tidegate</h1>
        <Field label="Token" error={refused ? "The node does not accept that token." : undefined}>
          {(control) => (
            <input
              {...control}
              type="password"
              autoComplete="current-password"
              required
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          )}
        </Field>
        <label className="check">
          <input type="checkbox" checked={lasting} onChange={(event) => setLasting(event.target.checked)} />
          Stay signed in on this browser
        </label>
        <button type="submit" className="button primary">
          Sign in
        </button>
        <p className="muted small">
          Use a token from <code>admin</code> in the settings. If they have none, the node made one: it is in the file{" "}
          <code className="nowrap">admin-token</code> in its <code>data_dir</code>.
        </p>
      </form>
    </dialog>
  );
}
