import "./marks.css";
import type { Figures } from "../api/types";
import { commonestFirst, reasonColour } from "../lib/reasons";

interface Part {
  name: string;
  value: number;
  colour: string;
}

/** Parts of a whole. It only illustrates numbers that stand beside it. */
export function Bar({ parts, whole }: { parts: Part[]; whole: number }) {
  return (
    <span className="bar" aria-hidden="true">
      {parts
        .filter((part) => part.value > 0)
        .map((part) => (
          <span key={part.name} style={{ width: `${Math.min(1, part.value / whole) * 100}%`, background: part.colour }} />
        ))}
    </span>
  );
}

export function OutcomeBar({ figures, whole }: { figures?: Figures; whole?: number }) {
  const { passed = 0, errors = 0, refused = {}, requests = 0 } = figures ?? {};
  const parts = [
    { name: "passed", value: passed - errors, colour: "var(--passed)" },
    { name: "errors", value: errors, colour: "var(--errors)" },
    ...commonestFirst(refused).map(([name, value]) => ({ name, value, colour: reasonColour(name) })),
  ];
  return <Bar parts={parts} whole={whole || requests} />;
}
