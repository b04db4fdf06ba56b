import { useNames } from "../api/queries";
import type { Section } from "../lib/url";
import { Field, FieldNote, TextField, verbatim } from "../ui/Field";
import { type FieldSpec, itemsOf } from "./fieldValues";

interface Props {
  field: FieldSpec;
  value: string;
  error?: string;
  onChange: (value: string) => void;
}

/** More options than this are typed, not picked. */
const mostPicks = 30;

export function FormField(props: Props) {
  return props.field.names ? <NamesControl {...props} section={props.field.names} /> : <Control {...props} />;
}

function NamesControl({ section, field, ...props }: Props & { section: Section }) {
  const options = useNames(section).data;
  const hint = options?.length === 0 ? `There are no ${section} yet. Add one on the page of that name.` : field.hint;
  return <Control {...props} field={{ ...field, options, hint }} />;
}

function Control({ field, value, error, onChange }: Props) {
  const { label, hint, whole, placeholder, kind } = field;
  const chosen = kind === "picks" ? itemsOf(value) : [value].filter(Boolean);
  // A value that is none of the options, such as a variable, must stay among them.
  const options = [...new Set([...(field.options ?? []), ...chosen])];

  if (kind === "toggle") {
    return (
      <div className="whole">
        <label className="check">
          <input type="checkbox" checked={value !== ""} onChange={(event) => onChange(event.target.checked ? "on" : "")} />
          {label}
        </label>{" "}
        <FieldNote error={error} />
      </div>
    );
  }
  if (kind === "picks" && (field.options ?? []).length <= mostPicks) {
    const toggle = (option: string) =>
      (chosen.includes(option) ? chosen.filter((other) => other !== option) : [...chosen, option]).join(", ");
    return (
      <fieldset className="field whole">
        <legend>{label}</legend>
        <div className="picks">
          {options.map((option) => (
            <label key={option} className="check">
              <input type="checkbox" checked={chosen.includes(option)} onChange={() => onChange(toggle(option))} />
              {option}
            </label>
          ))}
        </div>
        <FieldNote hint={hint} error={error} />
      </fieldset>
    );
  }
  if (kind === "choice") {
    return (
      <Field label={label} hint={hint} error={error} whole={whole}>
        {(control) => (
          <select {...control} value={value} onChange={(event) => onChange(event.target.value)}>
            <option value="">{placeholder}</option>
            {options.map((option) => (
              <option key={option}>{option}</option>
            ))}
          </select>
        )}
      </Field>
    );
  }
  if (kind === "yaml") {
    return (
      <Field label={label} hint={hint} error={error} whole>
        {(control) => (
          <textarea {...control} {...verbatim} className="mono" rows={2} value={value} onChange={(event) => onChange(event.target.value)} />
        )}
      </Field>
    );
  }
  return <TextField label={label} hint={hint} error={error} whole={whole} placeholder={placeholder} value={value} onChange={onChange} />;
}
