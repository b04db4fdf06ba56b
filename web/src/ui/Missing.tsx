import { Link } from "wouter";
import type { Section } from "../lib/url";
import { Empty } from "./Notice";

export function Missing({ section, name }: { section: Section; name: string }) {
  return (
    <div className="card">
      <Empty title={`None of the ${section} is named ${name}`}>
        See <Link href={`/${section}`}>all {section}</Link>, or look in <Link href="/config/history">the history</Link> for when it was
        removed.
      </Empty>
    </div>
  );
}
