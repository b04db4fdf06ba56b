import { Link } from "wouter";
import { useUpstreams } from "../../api/queries";
import { TrafficCards } from "../../charts/TrafficCards";
import { EditButton } from "../../editing/buttons";
import { link, pageOf } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Missing } from "../../ui/Missing";
import { Page } from "../../ui/Page";
import { Scope } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { InEffect } from "../overview/InEffect";
import { Addresses } from "./Addresses";
import { Breakers } from "./Breakers";
import { breakersOf, mergeUpstreams } from "./fleetView";
import { Shedder } from "./Shedder";

export function UpstreamPage({ name }: { name: string }) {
  const query = useUpstreams();
  const upstream = query.data && mergeUpstreams(query.data).find((one) => one.name === name);
  const isOwn = (breaker: string) => breaker.split("/")[0] === name;
  const scope = <Scope period="Now" coverage={query.data} query={query} />;
  const actions = upstream && (
    <>
      <PeriodPicker />
      {upstream.releases.length > 1 && (
        <Link className="button" href={pageOf("releases", name)}>
          Releases
        </Link>
      )}
      <Link className="button" href={link("/requests", { upstream: name })}>
        Requests
      </Link>
      <EditButton worded section="upstreams" name={name} />
    </>
  );
  return (
    <Page title={name} parent={{ title: "Upstreams", href: "/upstreams" }} actions={actions}>
      <Loaded query={query}>
        {(views) =>
          upstream ? (
            <>
              <InEffect only={(item) => item.kind === "breaker" && isOwn(item.name)} />
              <div className="columns">
                <Card flush title="Endpoints" scope={scope}>
                  <Addresses of={upstream} />
                </Card>
                <Card flush title="Breakers" scope={scope} actions={<EditButton section="upstreams" name={name} field="breaker" />}>
                  <Breakers breakers={breakersOf(views).filter((breaker) => isOwn(breaker.name))} />
                </Card>
              </div>
              {upstream.shedder && <Shedder name={upstream.shedder} upstream={name} />}
              <TrafficCards of={{ upstream: name }} />
            </>
          ) : (
            <Missing section="upstreams" name={name} />
          )
        }
      </Loaded>
    </Page>
  );
}
