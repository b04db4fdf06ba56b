import { useParam } from "./url";

/** A period of traffic. Longer ones cost the node more to add up, so they are asked for less often. */
export interface Period {
  id: string;
  label: string;
  seconds: number;
  step: number;
  refreshMs: number;
}

export const lastMinute: Period = { id: "1m", label: "Last minute", seconds: 60, step: 1, refreshMs: 2000 };
export const lastFive: Period = { id: "5m", label: "Last 5 minutes", seconds: 300, step: 1, refreshMs: 3000 };

export const periods: Period[] = [
  lastMinute,
  lastFive,
  { id: "15m", label: "Last 15 minutes", seconds: 900, step: 1, refreshMs: 10_000 },
  { id: "1h", label: "Last hour", seconds: 3600, step: 60, refreshMs: 20_000 },
  { id: "24h", label: "Last 24 hours", seconds: 86_400, step: 60, refreshMs: 60_000 },
];

export function usePeriod(): Period {
  const id = useParam("last");
  return periods.find((period) => period.id === id) ?? lastFive;
}
