import { Link } from "wouter";
import { useRoutes } from "../../api/queries";
import { TrafficCards } from "../../charts/TrafficCards";
import { EditButton } from "../../editing/buttons";
import { isMesh } from "../../lib/gates";
import { usePeriod } from "../../lib/period";
import { link } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Missing } from "../../ui/Missing";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { RouteBreakers } from "../upstreams/RouteBreakers";
import { Steps } from "./Steps";
import { useChains } from "./useChains";

export function RoutePage({ name }: { name: string }) {
  const period = usePeriod();
  const routes = useRoutes();
  const { query, chainOf } = useChains(period, name);
  const route = routes.data?.routes.find((one) => one.name === name);
  const lead = isMesh(name)
    ? "A domain of the rate limit service. Its rules are under Limits."
    : route && `Priority ${route.priority ?? "normal"}${route.headers ? `. It also matches on ${route.headers.join(", ")}` : ""}.`;
  const actions = (route || isMesh(name)) && (
    <>
      <PeriodPicker />
      <Link className="button" href={link("/requests", { route: name })}>
        Requests
      </Link>
      {route && <EditButton worded section="routes" name={name} />}
    </>
  );
  return (
    <Page title={name} parent={{ title: "Routes", href: "/routes" }} lead={lead} actions={actions}>
      {route ? (
        <>
          <Card flush title="Chain" scope={<Scope period={period.label} query={query} />}>
            <Steps route={name} steps={chainOf(route)} />
          </Card>
          <RouteBreakers only={name} />
          <TrafficCards of={{ route: name }} />
        </>
      ) : isMesh(name) ? (
        <TrafficCards of={{ route: name }} />
      ) : (
        <Loaded query={routes}>{() => <Missing section="routes" name={name} />}</Loaded>
      )}
    </Page>
  );
}
