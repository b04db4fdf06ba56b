import "./Stats.css";
import type { ReactNode } from "react";

export const Stats = ({ children }: { children: ReactNode }) => <dl className="stats">{children}</dl>;

export function Stat({ title, note, children }: { title: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div>
      <dt className="muted small">{title}</dt>
      <dd className="stat-value">{children}</dd>
      {note && <dd className="muted small">{note}</dd>}
    </div>
  );
}
