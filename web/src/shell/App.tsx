import { useEffect, useState } from "react";
import { refresh } from "../api/cache";
import { credentials } from "../api/token";
import { Gatekeeper } from "./Gatekeeper";
import { SignIn } from "./SignIn";

export function App() {
  const { token, refused } = credentials.useValue();
  // Once in, the pages stay behind the sign-in form, so a token that is removed does not take an edit with it.
  const [entered, setEntered] = useState(false);
  useEffect(() => {
    if (token) refresh();
  }, [token]);
  return (
    <>
      {(token || entered) && <Gatekeeper onEnter={setEntered} />}
      {!token && <SignIn refused={refused} />}
    </>
  );
}
