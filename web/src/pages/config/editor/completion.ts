import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { placeAfter } from "./keyPath";

/** As much of JSON Schema as that of the settings uses. */
interface Schema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  enum?: unknown[];
  examples?: unknown[];
}

/** All the forms that a value may take, those of a list's items among them. */
const formsOf = (schema: Schema): Schema[] => [
  schema,
  ...[...(schema.anyOf ?? []), ...(schema.items ? [schema.items] : [])].flatMap(formsOf),
];

function schemasAt(root: Schema, path: string[]): Schema[] {
  const under = ({ properties, additionalProperties }: Schema, key: string) =>
    properties && Object.hasOwn(properties, key)
      ? (properties[key] ?? [])
      : typeof additionalProperties === "object"
        ? additionalProperties
        : [];
  return path.reduce((schemas, key) => schemas.flatMap((schema) => under(schema, key)).flatMap(formsOf), formsOf(root));
}

const keys = (schemas: Schema[]): Completion[] =>
  schemas
    .flatMap((schema) => Object.entries(schema.properties ?? {}))
    .filter(([key]) => key !== "<<")
    .map(([key, { description }]) => ({ label: key, apply: `${key}: `, info: description }));

const values = (schemas: Schema[]): Completion[] =>
  schemas
    .flatMap((schema) => schema.enum ?? schema.examples ?? (schema.type === "boolean" ? [true, false] : []))
    .map((value) => ({ label: String(value) }));

/** Completes keys and values from the schema of the settings. */
export const completeFrom =
  (schema: () => unknown): CompletionSource =>
  (context) => {
    const word = context.matchBefore(/[\w./%-]*/);
    if (!word || (word.text === "" && !context.explicit)) return null;
    const place = placeAfter(context.state.sliceDoc(0, word.from).split("\n"));
    if (!place) return null;
    const found = (place.inValue ? values : keys)(schemasAt(schema() ?? {}, place.path));
    return { from: word.from, options: [...new Map(found.map((option) => [option.label, option])).values()], validFor: /^[\w./%-]*$/ };
  };
