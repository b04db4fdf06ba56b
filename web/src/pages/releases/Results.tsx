import { Download } from "lucide-react";
import { api, body } from "../../api/client";
import { useResults } from "../../api/queries";
import { count, moment, sentence } from "../../lib/format";
import { setParams, useParam } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { Segmented } from "../../ui/Segmented";
import { toast } from "../../ui/Toasts";
import { ComparisonView, titleOf } from "./ComparisonView";

async function download(upstream: string) {
  const csv = await body(api.GET("/results/{upstream}", { params: { path: { upstream }, query: { format: "csv" } }, parseAs: "blob" }));
  const href = URL.createObjectURL(csv);
  Object.assign(document.createElement("a"), { href, download: `${upstream}-results.csv` }).click();
  URL.revokeObjectURL(href);
}

/** An upstream's comparisons. What may be wrong with the data comes before any of it. */
export function Results({ upstream }: { upstream: string }) {
  const query = useResults(upstream);
  const chosen = useParam("comparison");
  const own = query.data?.upstreams?.[0];
  const comparisons = own?.comparisons ?? [];
  const earlier = comparisons.filter((comparison) => !comparison.current);
  const current = comparisons
    .filter((comparison) => comparison.current)
    .map((comparison) => ({ id: comparison.id, title: titleOf(comparison) }));
  const shown = comparisons.find((comparison) => comparison.id === chosen) ?? comparisons[0];
  const choose = (comparison: string) => setParams({ comparison });
  const actions = comparisons.length > 0 && (
    <>
      {current.length > 1 && <Segmented label="Comparison" value={shown?.id ?? ""} options={current} onChange={choose} />}
      {earlier.length > 0 && (
        <select aria-label="An earlier comparison" value={shown?.current ? "" : shown?.id} onChange={(event) => choose(event.target.value)}>
          <option value="">Earlier…</option>
          {earlier.map((comparison) => (
            <option key={comparison.id} value={comparison.id}>
              {titleOf(comparison)}, from {moment(comparison.started)}
            </option>
          ))}
        </select>
      )}
      <button
        type="button"
        className="button compact"
        onClick={() => download(upstream).catch((error: Error) => toast(sentence(error.message), "bad"))}
      >
        <Download />
        CSV
      </button>
    </>
  );
  return (
    <Card
      flush
      title="Results"
      scope={<Scope period="Since each comparison began" coverage={query.data?.health} query={query} />}
      actions={actions}
    >
      <Loaded query={query}>
        {({ health }) => {
          const warnings = [...(health.warnings ?? []), ...(own?.health.warnings ?? [])];
          const conversions = own?.health.conversions_received ? own.health : undefined;
          return (
            <>
              {(warnings.length > 0 || conversions) && (
                <div className="padded stack tight">
                  {warnings.map((warning) => (
                    <Notice key={warning} tone="warn">
                      {warning}
                    </Notice>
                  ))}
                  {conversions && (
                    <p className="muted">
                      Of {count(conversions.conversions_received)} conversions, {count(conversions.conversions_credited)} were credited,{" "}
                      {count(conversions.duplicate_conversions)} were duplicates and {count(conversions.unmatched_conversions)} matched no
                      user.
                    </p>
                  )}
                </div>
              )}
              {comparisons.length === 0 && (
                <Empty title="Nothing has been compared yet">
                  Results begin when users are split between releases, or the groups of an experiment. Add <code>goals</code> to compare
                  conversions too.
                </Empty>
              )}
              {shown && <ComparisonView comparison={shown} />}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
