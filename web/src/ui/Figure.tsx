import "./marks.css";
import { count } from "../lib/format";

interface Props {
  /** Left out if it is not known, which is not the same as zero. */
  value?: number;
  format?: (n: number) => string;
  /** Anything above zero is bad news. */
  alarming?: boolean;
}

export function Figure({ value, format = count, alarming }: Props) {
  if (value === undefined) {
    return (
      <span className="muted" role="img" aria-label="No data" title="No data">
        —
      </span>
    );
  }
  return <span className={`number ${value === 0 ? "muted" : alarming ? "bad toned" : ""}`}>{format(value)}</span>;
}
