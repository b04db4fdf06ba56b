import { mistakesIn } from "../api/client";
import { sentence } from "../lib/format";
import { Notice } from "../ui/Notice";
import { reveal } from "./reveal";

const mostListed = 20;

/** Why the node would not take a change. */
export function Refusal({ error, withLines }: { error: Error; withLines: boolean }) {
  const mistakes = mistakesIn(error);
  return (
    <div ref={reveal}>
      <Notice tone="bad" title={mistakes.length > 0 ? "Nothing was saved." : undefined}>
        {mistakes.length === 0 && sentence(error.message)}
        <ul>
          {mistakes.slice(0, mostListed).map(({ line, column, path, message }) => (
            <li key={`${line}:${column} ${message}`}>
              {withLines && line > 0 && `Line ${line}: `}
              {path && <code>{path}: </code>}
              {message}
            </li>
          ))}
          {mistakes.length > mostListed && <li>and {mistakes.length - mostListed} more</li>}
        </ul>
      </Notice>
    </div>
  );
}
