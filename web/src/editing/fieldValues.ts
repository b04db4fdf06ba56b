import type { FieldEdit } from "../api/types";
import type { Section } from "../lib/url";

/** One field of a form. Its value is always held as text, in which a list has commas and empty means left out. */
export interface FieldSpec {
  /** Its keys within the entry. */
  path: string[];
  label: string;
  /** `picks` is a list from options. `yaml` is for a value that has no simpler form. */
  kind: "text" | "list" | "choice" | "picks" | "toggle" | "yaml";
  options?: string[];
  /** The section whose names are the options. */
  names?: Section;
  /** What a toggle writes. The fields under its path are shown only while it is on. */
  on?: string;
  hint?: string;
  placeholder?: string;
  whole?: boolean;
}

/** What has been typed, by field. A field that was not touched is not in it, and so is never written. */
export type Typed = Record<string, string>;

export const idOf = (field: FieldSpec) => field.path.join(".");

export const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const valueAt = (entry: unknown, path: string[]) =>
  path.reduce((value, key) => (isMapping(value) && Object.hasOwn(value, key) ? value[key] : undefined), entry);

/** The settings take a single item in the place of a list. */
export const listOf = (value: unknown): unknown[] => (value == null ? [] : Array.isArray(value) ? value : [value]);

export const itemsOf = (text: string) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

const isList = (field: FieldSpec) => field.kind === "list" || field.kind === "picks";

const fitsALine = (value: unknown) => typeof value !== "object" && !String(value).includes("\n");

/** Turns a field into a `yaml` one if its control could not show all of the value that the entry has. */
export function fitted(field: FieldSpec, entry: unknown): FieldSpec {
  const value = valueAt(entry, field.path);
  const fits = isList(field)
    ? listOf(value).every((item) => fitsALine(item) && !String(item).includes(","))
    : value == null || fitsALine(value);
  return fits || field.kind === "toggle"
    ? field
    : { ...field, kind: "yaml", whole: true, hint: "As YAML, since it has more than this form shows." };
}

export function textOf(field: FieldSpec, entry: unknown): string {
  const value = valueAt(entry, field.path);
  if (value == null) return "";
  if (field.kind === "toggle") return /^(false|off|no)$/i.test(String(value)) ? "" : "on";
  return field.kind === "yaml" ? JSON.stringify(value) : listOf(value).join(", ");
}

/** Quotes text unless YAML reads it as it stands, in a block and between brackets alike. */
export const scalar = (text: string) => (/^[\w/]([\w/.:%@+-]*[\w/%])?$/.test(text) && !/^null$/i.test(text) ? text : JSON.stringify(text));

export const sequence = (items: string[]) => `[${items.map(scalar).join(", ")}]`;

function yamlOf(field: FieldSpec, text: string, entry: unknown): string | undefined {
  if (text === "" || (isList(field) && itemsOf(text).length === 0)) return undefined;
  if (field.kind === "toggle") return field.on;
  if (field.kind === "yaml") return text;
  if (!isList(field)) return scalar(text);
  const [only, ...more] = itemsOf(text);
  const was = valueAt(entry, field.path);
  return only && more.length === 0 && was != null && !Array.isArray(was) ? scalar(only) : sequence(itemsOf(text));
}

const isUnder = (path: string[], parent: string[]) => path.length > parent.length && parent.every((key, i) => key === path[i]);

/** Reports whether a field is under no toggle that is off. */
export const isShown = (field: FieldSpec, fields: FieldSpec[], entry: unknown, typed: Typed) =>
  !fields.some((other) => other.kind === "toggle" && isUnder(field.path, other.path) && !(typed[idOf(other)] ?? textOf(other, entry)));

/** Returns the fewest edits that give the entry what was typed. Their paths start at the entry. */
export function editsOf(fields: FieldSpec[], entry: unknown, typed: Typed): FieldEdit[] {
  const edits = fields.flatMap((field) => {
    const text = typed[idOf(field)]?.trim();
    if (text === undefined || text === textOf(field, entry) || !isShown(field, fields, entry, typed)) return [];
    const value = yamlOf(field, text, entry);
    return value === undefined && valueAt(entry, field.path) === undefined ? [] : [{ path: field.path, value }];
  });
  // Removals come last, so that no mapping is empty on the way. One that they would empty goes as a whole.
  const sets = edits.filter((edit) => edit.value !== undefined);
  const removed = new Set(edits.filter((edit) => edit.value === undefined).map((edit) => edit.path.join(".")));
  const removals = edits
    .filter((edit) => edit.value === undefined)
    .map((edit) => {
      const parent = edit.path.slice(0, -1);
      const emptied = Object.keys(valueAt(entry, parent) ?? {}).every((key) => removed.has([...parent, key].join(".")));
      if (parent.length === 0 || !emptied || sets.some((set) => isUnder(set.path, parent))) return edit;
      return { path: parent, value: fields.find((field) => idOf(field) === parent.join("."))?.on };
    });
  return [...sets, ...new Map(removals.map((edit) => [edit.path.join("."), edit])).values()];
}

/** Writes a new entry out, with a line for each of its keys. */
export function entryOf(edits: FieldEdit[]): string {
  const pairs = (within: FieldEdit[], depth: number): string[] =>
    [...new Set(within.map((edit) => edit.path[depth] ?? ""))].map((key) => {
      const own = within.filter((edit) => edit.path[depth] === key);
      const inner = own.filter((edit) => edit.path.length > depth + 1);
      return `${scalar(key)}: ${inner.length > 0 ? `{ ${pairs(inner, depth + 1).join(", ")} }` : own[0]?.value}`;
    });
  return pairs(edits, 0).join("\n") || "{}";
}
