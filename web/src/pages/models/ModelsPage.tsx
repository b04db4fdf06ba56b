import { X } from "lucide-react";
import { Link } from "wouter";
import { useModelUsage, useUpstreams } from "../../api/queries";
import { usePeriod } from "../../lib/period";
import { pushParams, useParams } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { Accounts } from "./Accounts";
import { accountsOf } from "./accountRows";
import { ModelCharts } from "./ModelCharts";
import { ModelTotals } from "./ModelTotals";
import { dimensions, Shares } from "./Shares";

export function ModelsPage() {
  const period = usePeriod();
  const params = useParams();
  const filters = dimensions.flatMap(({ id }) => (params.get(id) ? [[id, params.get(id) ?? ""] as const] : []));
  const usage = useModelUsage(period, Object.fromEntries(filters));
  const upstreams = useUpstreams();
  const unused = upstreams.data && accountsOf(upstreams.data).length === 0 && filters.length === 0 && !usage.data?.total.calls;
  const scope = <Scope period={period.label} query={usage} />;
  return (
    <Page title="Models" lead="Who uses which language model, what it costs, and what the providers have left." actions={<PeriodPicker />}>
      {unused ? (
        <Card flush title="Calls" scope={scope}>
          <Empty
            title="No upstream is a provider of language models"
            action={<Link href="/config/yaml?at=upstreams">Edit the settings</Link>}
          >
            Give one <code>{"llm: { provider: openai, api_key: … }"}</code>, and its tokens, spend and quotas appear here.
          </Empty>
        </Card>
      ) : (
        <>
          {filters.length > 0 && (
            <div className="row">
              <span className="muted">Only the calls of</span>
              {filters.map(([id, name]) => (
                <button
                  key={id}
                  type="button"
                  className="button compact"
                  title="Remove this filter"
                  onClick={() => pushParams({ [id]: undefined })}
                >
                  <span className="clip">
                    {id} <bdi>{name}</bdi>
                  </span>
                  <X />
                </button>
              ))}
            </div>
          )}
          <Card title="Calls" scope={scope}>
            <Loaded query={usage}>{({ total }) => <ModelTotals total={total} />}</Loaded>
          </Card>
          <Shares usage={usage} scope={scope} />
          <ModelCharts usage={usage} scope={scope} />
          <Accounts />
        </>
      )}
    </Page>
  );
}
