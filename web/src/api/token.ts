import { recall, remember } from "../lib/saved";
import { createStore } from "../lib/store";

const places = ["sessionStorage", "localStorage"] as const;

/** `refused` is set once the node has turned the token down. */
export const credentials = createStore<{ token?: string; refused?: boolean }>({
  token: recall("sessionStorage", "token") ?? recall("localStorage", "token"),
});

/** The token is kept for this tab alone, unless it is to be lasting. */
export function signIn(token: string, lasting = false) {
  if (!/^[ -~]+$/.test(token)) return credentials.set({ refused: true }); // no header could carry it
  remember("sessionStorage", "token", token);
  if (lasting) remember("localStorage", "token", token);
  credentials.set({ token });
}

/** Forgets that token, and no other. A late refusal of an earlier one changes nothing. */
export function refuse(token?: string) {
  if (token === undefined || token !== credentials.get().token) return;
  for (const place of places) if (recall(place, "token") === token) remember(place, "token");
  credentials.set({ refused: true });
}

/** Loading the page anew leaves nothing that the token had read. */
export function signOut() {
  for (const place of places) remember(place, "token");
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
