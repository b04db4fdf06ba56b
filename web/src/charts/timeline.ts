import type { Figures, History, Point } from "../api/types";
import type { Period } from "../lib/period";

export const noTraffic: Figures = { requests: 0, passed: 0, errors: 0, refused: {} };

/** A node stores a second once it is over, so the last ones of a history may yet grow. */
const unsettledSeconds = 2;
/** A young gateway's plot starts with its first traffic, but is never narrower than this. */
const fewestSteps = 60;

export interface Timeline<Step = Figures> {
  /** In Unix seconds. */
  times: number[];
  /** Each is left out if nothing is known of its time, and is all zeros if nothing happened. */
  steps: (Step | undefined)[];
  /** How many seconds each has lasted. */
  lengths: number[];
}

type Timed<Step> = NoInfer<Step> & { time: string };

const seconds = (time: string) => Date.parse(time) / 1000;

/** Lays out a history's points, and any seconds that came live, with one entry for each step of the period. */
export function layOut<Step>(
  period: Period,
  history: Pick<History, "to" | "kept_since"> | undefined,
  points: Timed<Step>[] | null | undefined,
  nothing: Step,
  live: Timed<Step>[] = [],
): Timeline<Step> {
  const { step } = period;
  const stored = new Map((points ?? []).map((point) => [seconds(point.time), point]));
  const heard = new Map(step === 1 ? live.map((point) => [seconds(point.time), point]) : []);
  const storedTo = history ? seconds(history.to) - unsettledSeconds : -Infinity;
  const storedFrom = Math.floor(Math.min(history?.kept_since ? seconds(history.kept_since) : Infinity, ...stored.keys()) / step) * step;
  const end = Math.floor(Math.max(storedTo, ...heard.keys()) / step) * step;
  const result: Timeline<Step> = { times: [], steps: [], lengths: [] };
  if (end === -Infinity) return result;
  const start = Math.max(end - period.seconds + step, Math.min(storedFrom, ...heard.keys(), end - fewestSteps * step));
  for (let time = start; time <= end; time += step) {
    const kept = time >= storedFrom && time <= storedTo;
    result.times.push(time);
    result.steps.push((kept ? stored.get(time) : undefined) ?? heard.get(time) ?? (kept ? nothing : undefined));
    result.lengths.push(step === 1 ? 1 : Math.min(step, storedTo + unsettledSeconds - time));
  }
  return result;
}

export const timeline = (period: Period, history: History | undefined, points: Point[] | null | undefined, live: Point[] = []) =>
  layOut(period, history, points, noTraffic, live);

/** Turns a count in each step into a rate each second. */
export const rates = <Step>({ steps, lengths }: Timeline<Step>, pick: (figures: Step) => number) =>
  steps.map((figures, i) => (figures ? pick(figures) / (lengths[i] ?? 1) : null));
