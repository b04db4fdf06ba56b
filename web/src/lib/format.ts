const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const clockFormat = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dateFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export const count = (n: number) => (Math.abs(n) < 1e7 ? whole : compact).format(n);

export const figure = (n: number) => (Math.abs(n) < 1000 ? short : compact).format(n);

export const perSecond = (n: number) => `${figure(n)}/s`;

export function percent(share: number): string {
  if (share > 0 && share < 0.0001) return "<0.01%";
  if (share >= 0.99945 && share < 1) return ">99.9%";
  return `${short.format(Math.round(share * 10_000) / 100)}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${short.format(Math.round(ms * 100) / 100)} ms`;
  if (ms < 60_000) return `${short.format(Math.round(ms / 100) / 10)} s`;
  if (ms < 5_400_000) return `${Math.round(ms / 60_000)} min`;
  if (ms < 172_800_000) return `${short.format(Math.round(ms / 360_000) / 10)} h`;
  return `${Math.round(ms / 86_400_000)} days`;
}

export const clock = (time: string | number) => clockFormat.format(new Date(time));

/** A time of day, with the date unless that is today. */
export function moment(time: string | number): string {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? clock(time) : `${dateFormat.format(date)}, ${clock(time)}`;
}

export const plural = (n: number, noun: string, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

/** Names a few, and counts the rest. */
export const some = (names: string[], most = 3) =>
  names.length > most ? `${names.slice(0, most).join(", ")} and ${count(names.length - most)} more` : names.join(", ");

/** Makes a sentence of one of the node's phrases. A first word that is one of `names`, or looks like a name, keeps its case. */
export function sentence(text: string, names: string[] = []): string {
  const [first = ""] = text.split(" ", 1);
  const start = /^[a-z]+[,:]?$/.test(first) && !names.includes(first) ? text.charAt(0).toUpperCase() : text.charAt(0);
  return start + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}
