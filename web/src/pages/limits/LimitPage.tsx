import { Link } from "wouter";
import { hasStatus } from "../../api/client";
import { useLimit } from "../../api/queries";
import { EditButton } from "../../editing/buttons";
import { isMesh } from "../../lib/gates";
import { link } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded, useLastError } from "../../ui/Loaded";
import { Missing } from "../../ui/Missing";
import { Page } from "../../ui/Page";
import { Scope, since } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { InEffect } from "../overview/InEffect";
import { KeyUsage } from "./KeyUsage";
import { LiftButton } from "./LiftButton";
import { kindNames, LimitMode } from "./LimitMode";
import { LimitTraffic } from "./LimitTraffic";
import { ShadowReport } from "./ShadowReport";
import { TopKeys } from "./TopKeys";

const mostKeys = 100;

export function LimitPage({ name }: { name: string }) {
  const query = useLimit(name, mostKeys);
  const gone = hasStatus(useLastError(query), 404);
  const limit = gone ? undefined : query.data?.limits?.[0];
  const scope = <Scope period={since(query.data?.since)} coverage={query.data} query={query} />;
  const lead = limit && (
    <span className="row">
      {limit.amount} {limit.key ? `for each ${limit.key}` : "for all callers together"}. {kindNames[limit.kind]},{" "}
      {limit.scope === "global" ? "counted by all nodes together." : "counted by each node alone."}
      {isMesh(name) && " It is from a rule file of the rate limit service."}
      <LimitMode limit={limit} />
    </span>
  );
  const actions = limit && (
    <>
      <PeriodPicker />
      <Link className="button" href={link("/requests", { rule: name })}>
        Refused requests
      </Link>
      <LiftButton limit={name} look="" title="Lift for all…" />
      {!isMesh(name) && <EditButton worded section="limits" name={name} />}
    </>
  );
  return (
    <Page title={name} parent={{ title: "Limits", href: "/limits" }} lead={lead} actions={actions}>
      {limit ? (
        <>
          <InEffect only={(item) => item.kind === "override" && item.name.split(":")[0] === name} />
          {limit.enforced < 1 && (
            <Card title="What this shadow would do" scope={scope}>
              <ShadowReport limit={limit} />
            </Card>
          )}
          {limit.key && (
            <Card flush title={limit.enforced === 0 ? "Keys that it would refuse most" : "Keys refused most"} scope={scope}>
              <TopKeys limit={limit} />
            </Card>
          )}
          <div className="columns">
            <LimitTraffic name={name} />
            <KeyUsage limit={limit} />
          </div>
        </>
      ) : gone ? (
        <Missing section="limits" name={name} />
      ) : (
        <Loaded query={query}>{() => null}</Loaded>
      )}
    </Page>
  );
}
