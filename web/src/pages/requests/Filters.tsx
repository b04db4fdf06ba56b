import { useState } from "react";
import { useReasons } from "../../api/queries";
import type { QueryOf } from "../../api/types";
import { setParams, useParams } from "../../lib/url";
import { verbatim } from "../../ui/Field";
import { Segmented } from "../../ui/Segmented";

type Filter = QueryOf<"follow-requests">;

/** The filters that are typed, each with an example. */
const typed = {
  status: "429, 5xx",
  route: "",
  rule: "",
  consumer: "",
  model: "",
  client: "10.0.0.0/8",
  path: "/orders",
  method: "",
  upstream: "",
  release: "",
} satisfies Partial<Record<keyof Filter, string>>;

const names = ["outcome", "reason", ...Object.keys(typed)];

const outcomes = [
  { id: "", title: "All" },
  { id: "passed", title: "Passed" },
  { id: "refused", title: "Refused" },
  { id: "failed", title: "Failed" },
];

/** The node checks the values, and says what is wrong with one. */
export const filterIn = (params: URLSearchParams): Filter =>
  Object.fromEntries([...params].filter(([name, value]) => value && names.includes(name)));

const setFilter = (changes: Record<string, string | undefined>) => setParams({ ...changes, page: undefined });

export function Filters() {
  const params = useParams();
  const [open, setOpen] = useState(false);
  const reason = params.get("reason") ?? "";
  const reasons = new Set([...Object.keys(useReasons().data ?? {}), reason].filter(Boolean));
  const used = names.filter((name) => params.has(name));
  return (
    <div className="filters">
      <div className="row">
        <Segmented label="Outcome" value={params.get("outcome") ?? ""} options={outcomes} onChange={(outcome) => setFilter({ outcome })} />
        <button type="button" className="button compact filters-toggle" aria-expanded={open} onClick={() => setOpen(!open)}>
          Filters{used.length > 0 && ` (${used.length})`}
        </button>
        {used.length > 0 && (
          <button
            type="button"
            className="button compact"
            onClick={() => setFilter(Object.fromEntries(used.map((name) => [name, undefined])))}
          >
            Clear filters
          </button>
        )}
      </div>
      <div className={open ? "filter-fields filters-open" : "filter-fields"}>
        <label className="filter">
          Reason
          <select value={reason} onChange={(event) => setFilter({ reason: event.target.value })}>
            <option value="">Any</option>
            {[...reasons].map((option) => (
              <option key={option}>{option}</option>
            ))}
          </select>
        </label>
        {Object.entries(typed).map(([name, example]) => (
          <TypedFilter key={name} name={name} example={example} value={params.get(name) ?? ""} />
        ))}
      </div>
    </div>
  );
}

/** It applies at Enter or on leaving, since half of an address or a status is a mistake. */
function TypedFilter({ name, example, value }: { name: string; example: string; value: string }) {
  const [draft, setDraft] = useState<string>();
  const apply = () => {
    if (draft !== undefined) setFilter({ [name]: draft.trim() });
    setDraft(undefined);
  };
  return (
    <label className="filter">
      {name.charAt(0).toUpperCase() + name.slice(1)}
      <input
        {...verbatim}
        placeholder={example}
        value={draft ?? value}
        onChange={(event) => setDraft(event.target.value)}
        onBlur={apply}
        onKeyDown={(event) => event.key === "Enter" && apply()}
      />
    </label>
  );
}
