import { duration, perSecond } from "../lib/format";
import { reasonColour } from "../lib/reasons";
import { Chart } from "./Chart";
import { rates, type Timeline } from "./timeline";

interface Props {
  line: Timeline;
  height?: number;
}

/** Requests each second, stacked by how they ended. A rule's figures have no errors. */
export function TrafficChart({ line, height = 190, ofRule }: Props & { ofRule?: boolean }) {
  const reasons = [...new Set(line.steps.flatMap((figures) => Object.keys(figures?.refused ?? {})))].sort();
  const series = [
    { name: ofRule ? "passed" : "answered", colour: "var(--passed)", values: rates(line, (f) => f.passed - f.errors) },
    ...(ofRule ? [] : [{ name: "errors", colour: "var(--errors)", values: rates(line, (f) => f.errors) }]),
    ...reasons.map((name) => ({ name, colour: reasonColour(name), values: rates(line, (f) => f.refused[name] ?? 0) })),
  ];
  return (
    <Chart stacked label="Requests each second, by how they ended" times={line.times} series={series} height={height} format={perSecond} />
  );
}

export function LatencyChart({ line, height = 190 }: Props) {
  const series = (["p50", "p90", "p99"] as const).map((name, i) => ({
    name,
    colour: `var(--series-${i + 1})`,
    values: line.steps.map((figures) => figures?.latency_ms?.[name] ?? null),
  }));
  return <Chart label="The upstreams' time to headers" times={line.times} series={series} height={height} format={duration} />;
}
