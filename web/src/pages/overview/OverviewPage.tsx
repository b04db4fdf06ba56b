import { useTraffic } from "../../api/queries";
import { LatencyChart, TrafficChart } from "../../charts/TrafficCharts";
import { timeline } from "../../charts/timeline";
import { usePeriod } from "../../lib/period";
import { Card } from "../../ui/Card";
import { Loaded, useLastError } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { BusiestRoutes } from "./BusiestRoutes";
import { Findings } from "./Findings";
import { InEffect } from "./InEffect";
import { RefusalsByReason } from "./RefusalsByReason";
import { Totals } from "./Totals";
import { useLiveSeconds } from "./useLiveSeconds";

export function OverviewPage() {
  const period = usePeriod();
  const traffic = useTraffic(period, { by: "route", top: 8 });
  const live = useLiveSeconds();
  const line = timeline(period, traffic.data, traffic.data?.points, live.seconds);
  const scope = <Scope period={period.label} query={traffic} />;
  // Without NATS there is no history, but the node's own seconds keep coming.
  const error = useLastError(traffic);
  const onlyLive = error !== null && live.current !== undefined && period.step === 1;
  const plotted = { data: line.times.length > 0 ? line : undefined, error };
  const plotScope = onlyLive ? <Scope period="Live" coverage={live.current} /> : scope;

  return (
    <Page title="Overview" lead="Is anything wrong now?" actions={<PeriodPicker />}>
      <Findings />
      <InEffect />
      <Card title="Traffic" scope={plotScope}>
        <Totals total={onlyLive ? undefined : traffic.data?.total} now={live.current?.total} />
        <div className="columns plots">
          <div className="stack tight">
            <h3 className="muted small">Requests each second</h3>
            <Loaded query={plotted}>{(known) => <TrafficChart line={known} />}</Loaded>
          </div>
          <div className="stack tight">
            <h3 className="muted small">Upstreams' time to headers</h3>
            <Loaded query={plotted}>{(known) => <LatencyChart line={known} />}</Loaded>
          </div>
        </div>
      </Card>
      <div className="columns">
        <Card flush title="Refusals by reason" scope={scope}>
          <Loaded query={traffic}>{({ total }) => <RefusalsByReason total={total} />}</Loaded>
        </Card>
        <Card flush title="Busiest routes" scope={scope}>
          <Loaded query={traffic}>{({ groups }) => <BusiestRoutes groups={groups ?? []} />}</Loaded>
        </Card>
      </div>
    </Page>
  );
}
