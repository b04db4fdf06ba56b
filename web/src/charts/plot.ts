import uPlot from "uplot";
import { clock } from "../lib/format";

export interface Series {
  name: string;
  /** A colour, or var(--NAME). */
  colour: string;
  /** null is no data, and leaves a gap. */
  values: (number | null)[];
  filled?: boolean;
  bold?: boolean;
  dashed?: boolean;
  stepped?: boolean;
}

export interface Look {
  height: number;
  format: (value: number) => string;
  stacked?: boolean;
  /** Plots of one group share the pointer. */
  group?: string;
}

export function plotData(times: number[], series: Series[], { stacked }: Pick<Look, "stacked">): uPlot.AlignedData {
  if (!stacked) return [times, ...series.map((one) => one.values)];
  let below = times.map(() => 0);
  const tops = series.map(({ values }) => {
    const top = values.map((value, i) => (value === null ? null : value + (below[i] ?? 0)));
    below = top.map((value, i) => value ?? below[i] ?? 0);
    return top;
  });
  return [times, ...tops];
}

export function plotOptions(frame: HTMLElement, series: Series[], look: Look, onPoint: (index?: number) => void): uPlot.Options {
  const style = getComputedStyle(frame);
  // A canvas knows nothing of the theme's variables.
  const paint = (colour: string) => (colour.startsWith("var(") ? style.getPropertyValue(colour.slice(4, -1)) : colour);
  const axis = { stroke: paint("var(--muted)"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: frame.clientWidth,
    height: look.height,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { sync: look.group ? { key: look.group } : undefined, y: false, drag: { x: false }, points: { show: false } },
    hooks: {
      drawClear: look.stacked ? [(plot) => shadeUnknown(plot, paint("var(--sunken)"), axis)] : [],
      setCursor: [(plot) => onPoint(plot.cursor.idx ?? undefined)],
    },
    scales: { y: { range: (_plot, _least, most) => [0, most > 0 ? most * 1.08 : 1] } },
    axes: [
      { ...axis, size: 24, space: 64, grid: { show: false }, values: timeLabels },
      { ...axis, size: 54, space: 34, grid: { stroke: paint("var(--line)"), width: 1 }, values: (_plot, ticks) => ticks.map(look.format) },
    ],
    // Each layer of a stack is filled down to the one before.
    bands: look.stacked ? series.slice(1).map((_, i) => ({ series: [i + 2, i + 1] })) : [],
    series: [
      {},
      ...series.map((one, i) => ({
        stroke: paint(one.colour),
        // An empty layer's line would hide the one below it.
        width: look.stacked ? 0 : one.bold ? 2.5 : 1.5,
        fill:
          look.stacked || one.filled
            ? `color-mix(in srgb, ${paint(one.colour)} ${look.stacked ? (i ? 90 : 62) : 18}%, transparent)`
            : undefined,
        dash: one.dashed ? [4, 4] : undefined,
        paths: one.stepped ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
        points: { show: false, size: 3, fill: paint(one.colour), filter: look.stacked ? undefined : lonePoints },
      })),
    ],
  };
}

function timeLabels(plot: uPlot, ticks: number[], _axis: number, _space: number, step: number) {
  // A label at the right edge would be cut in half.
  const fits = (tick: number) => plot.valToPos(tick, "x") < plot.bbox.width / devicePixelRatio - 22;
  return ticks.map((tick) => (fits(tick) ? clock(tick * 1000).slice(0, step < 60 ? 8 : 5) : ""));
}

/** A value between two gaps has no line to be part of. */
function lonePoints(plot: uPlot, index: number) {
  const values = Array.from(plot.data[index] ?? []);
  return values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? [i] : []));
}

/** Sets the times of which nothing is known apart from those without traffic, which a stack draws as nothing too. */
function shadeUnknown(plot: uPlot, shade: string, { stroke, font }: { stroke: string; font: string }) {
  const { ctx, bbox, data } = plot;
  const [times, values = []] = data;
  const at = (i: number) => plot.valToPos(times[Math.max(0, Math.min(i, times.length - 1))] ?? 0, "x", true);
  ctx.save();
  ctx.font = font.replace(/^\d+/, (size) => String(Number(size) * devicePixelRatio));
  ctx.textAlign = "center";
  for (let start = 0, end = 0; start < times.length; start = ++end) {
    while (end < times.length && values[end] == null) end++;
    if (end === start) continue;
    const [left, right] = [at(start - 1), at(end)];
    ctx.fillStyle = shade;
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.fillStyle = stroke;
    if (right - left > 70 * devicePixelRatio) ctx.fillText("No data", (left + right) / 2, bbox.top + 16 * devicePixelRatio);
  }
  ctx.restore();
}
