import type { ComponentType } from "react";
import { Link, Route, Switch } from "wouter";
import { EntriesPage } from "../pages/config/EntriesPage";
import { HistoryPage } from "../pages/config/HistoryPage";
import { NodesPage } from "../pages/config/NodesPage";
import { YamlPage } from "../pages/config/YamlPage";
import { ConsumerPage } from "../pages/consumers/ConsumerPage";
import { ConsumersPage } from "../pages/consumers/ConsumersPage";
import { LimitPage } from "../pages/limits/LimitPage";
import { LimitsPage } from "../pages/limits/LimitsPage";
import { ModelsPage } from "../pages/models/ModelsPage";
import { OverviewPage } from "../pages/overview/OverviewPage";
import { ReleasePage } from "../pages/releases/ReleasePage";
import { ReleasesPage } from "../pages/releases/ReleasesPage";
import { ExplainPage } from "../pages/requests/ExplainPage";
import { RequestsPage } from "../pages/requests/RequestsPage";
import { RoutePage } from "../pages/routes/RoutePage";
import { RoutesPage } from "../pages/routes/RoutesPage";
import { UpstreamPage } from "../pages/upstreams/UpstreamPage";
import { UpstreamsPage } from "../pages/upstreams/UpstreamsPage";
import { Empty } from "../ui/Notice";
import { Page } from "../ui/Page";

// The node serves the console under the first segments that `Sections` in web.go lists.
const pages: Record<string, ComponentType<{ name: string }>> = {
  "/": OverviewPage,
  "/routes": RoutesPage,
  "/routes/:name": RoutePage,
  "/requests": RequestsPage,
  "/explain": ExplainPage,
  "/limits": LimitsPage,
  "/limits/:name": LimitPage,
  "/upstreams": UpstreamsPage,
  "/upstreams/:name": UpstreamPage,
  "/models": ModelsPage,
  "/releases": ReleasesPage,
  "/releases/:name": ReleasePage,
  "/consumers": ConsumersPage,
  "/consumers/:name": ConsumerPage,
  "/config": EntriesPage,
  "/config/yaml": YamlPage,
  "/config/history": HistoryPage,
  "/config/nodes": NodesPage,
};

/** The router half decodes a name, after which a%2Fb and a/b look alike. So it is read from the address itself. */
function nameInAddress() {
  const name = location.pathname.split("/")[2] ?? "";
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

export function Pages() {
  return (
    <Switch>
      {Object.entries(pages).map(([path, View]) => (
        <Route key={path} path={path}>
          {() => <View name={nameInAddress()} />}
        </Route>
      ))}
      <Route>
        <Page title="No such page">
          <Empty title="Nothing is at this address" action={<Link href="/">Go to the overview</Link>} />
        </Page>
      </Route>
    </Switch>
  );
}
