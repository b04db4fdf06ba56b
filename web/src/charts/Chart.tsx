import "uplot/dist/uPlot.min.css";
import "./Chart.css";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import uPlot from "uplot";
import { moment } from "../lib/format";
import { theme } from "../shell/theme";
import { Figure } from "../ui/Figure";
import { Dot } from "../ui/Reason";
import { type Look, plotData, plotOptions, type Series } from "./plot";

interface Props extends Look {
  label: string;
  /** In Unix seconds. */
  times: number[];
  series: Series[];
  /** More to say about the moment that the legend shows. */
  remark?: (index: number) => string | undefined;
}

/** A plot over time. Its legend gives the values under the pointer, or else the latest. */
export function Chart({ label, times, series, remark, ...look }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const [pointed, setPointed] = useState<number>();
  const build = useEffectEvent(
    (element: HTMLElement) => new uPlot(plotOptions(element, series, look, setPointed), plotData(times, series, look), element),
  );
  const shape = `${theme.useValue().shown} ${series.map((one) => one.name)}`;

  useEffect(() => {
    const element = frame.current;
    if (!element || !shape) return;
    const built = build(element);
    plot.current = built;
    const resizing = new ResizeObserver(() => built.setSize({ width: element.clientWidth, height: built.height }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      built.destroy();
    };
  }, [shape]);

  const { stacked } = look;
  useEffect(() => plot.current?.setData(plotData(times, series, { stacked })), [times, series, stacked]);

  const index = Math.min(pointed ?? Infinity, times.length - 1);
  const time = times[index];
  return (
    <figure className="chart">
      <div ref={frame} role="img" aria-label={label} style={{ height: look.height }} />
      <figcaption className="small">
        {series.map((one) => (
          <span key={one.name} className="mark">
            <Dot colour={one.colour} />
            <span className="muted">{one.name}</span>
            <Figure value={one.values[index] ?? undefined} format={look.format} />
          </span>
        ))}
        <span className="muted number push">{[remark?.(index), time && `at ${moment(time * 1000)}`].filter(Boolean).join(" ")}</span>
      </figcaption>
    </figure>
  );
}
