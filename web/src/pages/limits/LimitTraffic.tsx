import { Link } from "wouter";
import { useRoutes, useTraffic } from "../../api/queries";
import { TrafficChart } from "../../charts/TrafficCharts";
import { timeline } from "../../charts/timeline";
import { some } from "../../lib/format";
import { isLimit } from "../../lib/gates";
import { usePeriod } from "../../lib/period";
import { link } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Scope } from "../../ui/Scope";

export function LimitTraffic({ name }: { name: string }) {
  const period = usePeriod();
  // Rules of other kinds may have the same name.
  const traffic = useTraffic(period, { by: "rule", rule: name, series: 8 });
  const routes = useRoutes()
    .data?.routes.filter((route) => route.gates?.some(({ gate, rule }) => rule === name && isLimit(gate, rule)))
    .map((route) => route.name);
  return (
    <Card title="Traffic" scope={<Scope period={period.label} query={traffic} />}>
      <Loaded query={traffic}>
        {(history) => (
          <TrafficChart
            ofRule
            height={160}
            line={timeline(period, history, history.groups?.find((group) => isLimit(group.gate, name))?.points)}
          />
        )}
      </Loaded>
      {routes && (
        <p className="muted small">
          {routes.length > 0 ? "It is on " : "It counts nothing until it is ticked in the form of one of the "}
          <Link href={link("/routes", { q: routes.length > 0 ? name : undefined })}>{some(routes, 5) || "routes"}</Link>.
        </p>
      )}
    </Card>
  );
}
