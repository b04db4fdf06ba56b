import { TextField } from "./Field";
import { Segmented } from "./Segmented";

const usual = ["10m", "1h", "4h", "24h"].map((id) => ({ id, title: id }));

/** How long an operator's action lasts. */
export function DurationField({ value, onChange }: { value: string; onChange: (value: string) => void }) {
  return (
    <div className="stack tight">
      <TextField label="For how long" required value={value} onChange={onChange} />
      <Segmented label="Usual times" value={value} options={usual} onChange={onChange} />
    </div>
  );
}
