import "./Card.css";
import { type ReactNode, useId } from "react";

interface Props {
  title: ReactNode;
  /** What its numbers cover. */
  scope?: ReactNode;
  actions?: ReactNode;
  /** The content reaches the edges, as a table does. */
  flush?: boolean;
  children?: ReactNode;
}

export function Card({ title, scope, actions, flush, children }: Props) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header className="card-head">
        <h2 id={id}>{title}</h2>
        {scope}
        {actions && <div className="row push">{actions}</div>}
      </header>
      <div className={flush ? "card-body" : "card-body padded stack"}>{children}</div>
    </section>
  );
}
