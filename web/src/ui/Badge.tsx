import "./marks.css";
import type { ReactNode } from "react";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function StatusBadge({ status }: { status: number }) {
  return <Badge tone={status >= 500 ? "bad" : status >= 400 ? "warn" : "plain"}>{status}</Badge>;
}
