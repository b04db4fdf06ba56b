import type { Limit } from "../api/types";
import { count } from "./format";

/** What a limit counts. Left out, that is requests. */
export type Unit = Limit["unit"];

const cents = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const fine = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** Two decimal places, or as many more as three digits need. Prices name no currency. */
export function money(amount: number): string {
  const precise = fine.format(amount);
  return /\.\d{3}/.test(precise) ? precise : cents.format(amount);
}

/** What a limit has counted, as its settings would have it. The node counts money in millionths. */
export const counted = (n: number, unit: Unit) => (unit === "money" ? money(n / 1e6) : count(n));

/** The same, with any unit but requests. */
export const withUnit = (n: number, unit: Unit) => counted(n, unit) + (unit === "money" ? " in money" : unit ? ` ${unit}` : "");

/** The label and the bounds of a field that takes an amount in a limit's own unit. */
export const amountField = (label: string, unit: Unit) => ({
  label: unit ? `${label}, in ${unit}` : label,
  ...(unit === "money" ? ({ min: 0.000001, step: "any" } as const) : { min: 1 }),
});
