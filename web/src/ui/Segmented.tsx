import "./Segmented.css";
import { periods, usePeriod } from "../lib/period";
import { setParams } from "../lib/url";

interface Props<Id extends string> {
  label: string;
  value: string;
  options: readonly { id: Id; title: string }[];
  onChange: (id: Id) => void;
}

export function Segmented<Id extends string>({ label, value, options, onChange }: Props<Id>) {
  return (
    <fieldset className="segmented" aria-label={label}>
      {options.map(({ id, title }) => (
        <button key={id} type="button" aria-pressed={id === value} onClick={() => onChange(id)}>
          {title}
        </button>
      ))}
    </fieldset>
  );
}

export function PeriodPicker() {
  const options = periods.map(({ id }) => ({ id, title: id }));
  return <Segmented label="Period" value={usePeriod().id} options={options} onChange={(last) => setParams({ last })} />;
}
