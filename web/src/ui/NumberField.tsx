import { Field } from "./Field";

interface Props {
  label: string;
  hint?: string;
  min: number;
  step?: "any";
  value: string;
  onChange: (value: string) => void;
}

export function NumberField({ label, hint, onChange, ...input }: Props) {
  return (
    <Field label={label} hint={hint}>
      {(control) => <input {...control} {...input} type="number" required onChange={(event) => onChange(event.target.value)} />}
    </Field>
  );
}
