import "./EntryForm.css";
import { useEffect, useRef } from "react";
import type { Mistake } from "../api/types";
import { FormField } from "./FormField";
import { idOf, isShown, type Typed, textOf } from "./fieldValues";
import type { FieldGroup } from "./forms";

interface Props {
  groups: FieldGroup[];
  entry: unknown;
  /** The entry's own dotted path, which starts those of its mistakes. */
  at: string;
  typed: Typed;
  onType: (typed: Typed) => void;
  mistakes: Mistake[];
  /** The start of the id of the field that takes the focus. */
  focus?: string;
}

export function EntryForm({ groups, entry, at, typed, onType, mistakes, focus }: Props) {
  const fields = groups.flatMap((group) => group.fields);
  const focused = useRef<HTMLDivElement>(null);
  const focusedId = focus ? fields.map(idOf).find((id) => id.startsWith(focus)) : undefined;
  useEffect(() => focused.current?.querySelector<HTMLElement>("input, select, textarea")?.focus(), []);
  const errorOf = (id: string) =>
    mistakes
      .filter(({ path }) => path === `${at}.${id}` || path?.startsWith(`${at}.${id}[`))
      .map((mistake) => mistake.message)
      .join(" ");

  return groups.map(({ title, fields: own }) => (
    <fieldset key={title} className="entry-group">
      <legend>{title}</legend>
      <div className="fields">
        {own
          .filter((field) => isShown(field, fields, entry, typed))
          .map((field) => {
            const id = idOf(field);
            return (
              <div
                key={id}
                ref={id === focusedId ? focused : undefined}
                className={field.whole || field.kind === "picks" ? "whole" : undefined}
              >
                <FormField
                  field={field}
                  value={typed[id] ?? textOf(field, entry)}
                  error={errorOf(id)}
                  onChange={(text) => onType({ ...typed, [id]: text })}
                />
              </div>
            );
          })}
      </div>
    </fieldset>
  ));
}
