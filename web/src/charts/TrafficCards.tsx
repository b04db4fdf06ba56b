import { useTraffic } from "../api/queries";
import { usePeriod } from "../lib/period";
import { Card } from "../ui/Card";
import { Loaded } from "../ui/Loaded";
import { Scope } from "../ui/Scope";
import { LatencyChart, TrafficChart } from "./TrafficCharts";
import { timeline } from "./timeline";

/** The traffic and the latency of one route or upstream. */
export function TrafficCards({ of }: { of: { route: string } | { upstream: string } }) {
  const period = usePeriod();
  const traffic = useTraffic(period, of);
  const line = timeline(period, traffic.data, traffic.data?.points);
  const scope = <Scope period={period.label} query={traffic} />;
  return (
    <div className="columns">
      <Card title="Traffic" scope={scope}>
        <Loaded query={traffic}>{() => <TrafficChart line={line} height={160} />}</Loaded>
      </Card>
      <Card title="Latency" scope={scope}>
        <Loaded query={traffic}>{() => <LatencyChart line={line} height={160} />}</Loaded>
      </Card>
    </div>
  );
}
