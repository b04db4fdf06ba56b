import type { Tone } from "../../ui/Badge";

interface Props {
  low: number;
  estimate: number;
  high: number;
  /** How far the axis reaches on either side of zero. */
  reach: number;
  /** A line that the interval has to stay under. */
  margin?: number;
  /** Plain, which is grey, until the interval settles the question. */
  tone: Tone;
  label: string;
}

/** An interval on an axis whose middle is "no difference". */
export function Interval({ low, estimate, high, reach, margin, tone, label }: Props) {
  const at = (value: number) => `${50 + 47 * Math.max(-1, Math.min(1, value / (reach || 1)))}%`;
  return (
    <svg className={`interval ${tone}`} role="img" aria-label={label}>
      <line x1="0" x2="100%" y1="10" y2="10" stroke="var(--line)" />
      <line className="interval-range" x1={at(low)} x2={at(high)} y1="10" y2="10" />
      <line className="interval-zero" x1="50%" x2="50%" y1="2" y2="18" />
      {margin !== undefined && <line className="interval-margin" x1={at(margin)} x2={at(margin)} y1="1" y2="19" />}
      <circle cx={at(estimate)} cy="10" r="4" fill="currentColor" />
    </svg>
  );
}
