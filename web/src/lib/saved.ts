type Place = "localStorage" | "sessionStorage";

// A browser that blocks storage throws on any use of it. The console then only forgets at a reload.

export function recall(place: Place, name: string): string | undefined {
  try {
    return window[place].getItem(`tidegate.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Without a value, it forgets. */
export function remember(place: Place, name: string, value?: string) {
  try {
    if (value === undefined) window[place].removeItem(`tidegate.${name}`);
    else window[place].setItem(`tidegate.${name}`, value);
  } catch {}
}
