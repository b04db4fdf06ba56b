import { recall, remember } from "../lib/saved";
import { createStore } from "../lib/store";

/** `refused` is set once the node has turned the token down. */
export const credentials = createStore<{ token?: string; refused?: boolean }>({
  token: recall("sessionStorage", "token") ?? recall("localStorage", "token"),
});

function keep(token?: string, lasting = false) {
  remember("sessionStorage", "token", token);
  remember("localStorage", "token", lasting ? token : undefined);
}

/** The token is kept for this tab alone, unless it is to be lasting. */
export function signIn(token: string, lasting = false) {
  if (!/^[ -~]+$/.test(token)) return credentials.set({ refused: true }); // no header could carry it
  keep(token, lasting);
  credentials.set({ token });
}

/** A late refusal of an earlier token changes nothing. */
export function refuse(token?: string) {
  if (token === undefined || token !== credentials.get().token) return;
  keep();
  credentials.set({ refused: true });
}

/** Loading the page anew leaves nothing that the token had read. */
export function signOut() {
  keep();
  location.reload();
}

/** Takes the token from an address that ends in #token=…, and takes it out of the address and the browser's history. */
export function acceptTokenLinks() {
  const accept = () => {
    // A + in a token is not a space.
    const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
    if (token === null) return;
    history.replaceState(history.state, "", location.pathname + location.search);
    signIn(token);
  };
  accept();
  addEventListener("hashchange", accept);
}
