import { Link } from "wouter";
import { useLimits, useTraffic } from "../../api/queries";
import type { Limit } from "../../api/types";
import { figuresBy, trafficColumns } from "../../charts/trafficColumns";
import { AddButton, EditButton } from "../../editing/buttons";
import { plural } from "../../lib/format";
import { isLimit, isMesh } from "../../lib/gates";
import { usePeriod } from "../../lib/period";
import { pageOf } from "../../lib/url";
import { OutcomeBar } from "../../ui/Bar";
import { Card } from "../../ui/Card";
import { Figure } from "../../ui/Figure";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Scope, since } from "../../ui/Scope";
import { PeriodPicker } from "../../ui/Segmented";
import { type Column, Table } from "../../ui/Table";
import { InEffect } from "../overview/InEffect";
import { kindNames, LimitMode } from "./LimitMode";

const wouldRefuse = (limit: Limit) => (limit.enforced < 1 ? limit.stricter + limit.agreed : undefined);

export function LimitsPage() {
  const period = usePeriod();
  const limits = useLimits();
  const traffic = useTraffic(period, { by: "rule" });
  const byName = figuresBy(traffic.data, (group) => (isLimit(group.gate, group.name) ? group.name : ""));
  const { passed, refused } = trafficColumns<Limit>((limit) => byName(limit.name));
  const shadows: Column<Limit> = {
    id: "would",
    title: `Would refuse (${since(limits.data?.since).toLowerCase()})`,
    numeric: true,
    minor: true,
    value: wouldRefuse,
    cell: (limit) => limit.enforced < 1 && <Figure value={wouldRefuse(limit)} />,
  };
  const columns: Column<Limit>[] = [
    {
      id: "name",
      title: "Limit",
      value: (limit) => limit.name,
      cell: (limit) => (
        <span className="row">
          <Link className="name clip" href={pageOf("limits", limit.name)}>
            {limit.name}
          </Link>
          <LimitMode limit={limit} />
        </span>
      ),
    },
    { id: "amount", title: "Allows", cell: (limit) => limit.amount },
    {
      id: "key",
      title: "For each",
      minor: true,
      value: (limit) => limit.key,
      cell: (limit) => (limit.key ? <code>{limit.key}</code> : <span className="muted">all together</span>),
    },
    {
      id: "kind",
      title: "Kind",
      minor: true,
      value: (limit) => limit.kind,
      cell: (limit) => (
        <span className="muted">
          {kindNames[limit.kind]}, {limit.scope}
        </span>
      ),
    },
    { id: "share", title: "Outcomes", minor: true, cell: (limit) => <OutcomeBar figures={byName(limit.name)} /> },
    { ...passed, minor: true },
    refused,
    ...(limits.data?.limits?.some((limit) => limit.enforced < 1) ? [shadows] : []),
    { id: "actions", title: "Actions", cell: (limit) => !isMesh(limit.name) && <EditButton section="limits" name={limit.name} /> },
  ];
  return (
    <Page
      title="Limits"
      lead="Who is being held back, and by what."
      actions={
        <>
          <PeriodPicker />
          <AddButton section="limits" />
        </>
      }
    >
      <InEffect only={(item) => item.kind === "override"} />
      <Card
        flush
        title={limits.data ? plural(limits.data.limits?.length ?? 0, "limit") : "Limits"}
        scope={<Scope period={period.label} query={traffic} />}
      >
        <Loaded query={limits}>
          {(all) => (
            <Table
              noun="limits"
              rows={all.limits ?? []}
              columns={columns}
              rowKey={(limit) => limit.name}
              searchText={(limit) => `${limit.name} ${limit.key} ${limit.amount} ${limit.scope}`}
              sort="-refused"
              empty={
                <Empty title="There are no limits">
                  Add one, then tick it in a route's form. As a shadow, it shows whom it would refuse first.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
