import { type ReactNode, useId } from "react";

interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface Props {
  label: string;
  hint?: string;
  error?: string;
  /** It takes a whole row of a form. */
  whole?: boolean;
  children: (control: ControlProps) => ReactNode;
}

export function Field({ label, hint, error, whole, children }: Props) {
  const id = useId();
  return (
    <div className={whole ? "field whole" : "field"}>
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-note`, "aria-invalid": !!error })}
      <FieldNote id={`${id}-note`} hint={hint} error={error} />
    </div>
  );
}

export function FieldNote({ id, hint, error }: { id?: string; hint?: string; error?: string }) {
  return (
    <span id={id} className={error ? "small bad toned" : "small muted"} hidden={!error && !hint}>
      {error || hint}
    </span>
  );
}

/** For inputs that take names and addresses, which a browser should neither correct nor fill in. */
export const verbatim = { autoComplete: "off", autoCapitalize: "off", spellCheck: false } as const;

interface TextProps extends Omit<Props, "children"> {
  value: string;
  onChange: (value: string) => void;
  placeholder?: string;
  required?: boolean;
  maxLength?: number;
}

export function TextField({ label, hint, error, whole, onChange, ...input }: TextProps) {
  return (
    <Field label={label} hint={hint} error={error} whole={whole}>
      {(control) => <input {...control} {...verbatim} {...input} onChange={(event) => onChange(event.target.value)} />}
    </Field>
  );
}

export function NoteField(props: { value: string; onChange: (value: string) => void }) {
  return <TextField label="Note" placeholder="Why, for the history (optional)" maxLength={500} {...props} />;
}
