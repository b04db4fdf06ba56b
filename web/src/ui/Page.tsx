import "./Page.css";
import type { ReactNode } from "react";
import { Link } from "wouter";

interface Props {
  title: string;
  /** The question that the page answers, or what its subject is. */
  lead?: ReactNode;
  parent?: { title: string; href: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, lead, parent, actions, children }: Props) {
  return (
    <div className="page stack">
      <title>{`${title} · Tidegate`}</title>
      <header className="page-head">
        <div>
          <h1>
            {parent && (
              <span className="page-parent">
                <Link href={parent.href}>{parent.title}</Link> /{" "}
              </span>
            )}
            {title}
          </h1>
          {lead && <div className="muted">{lead}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Tabs({ label, current, tabs }: { label: string; current: string; tabs: Record<string, string> }) {
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(tabs).map(([href, title]) => (
        <Link key={href} href={href} aria-current={href === current ? "page" : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
