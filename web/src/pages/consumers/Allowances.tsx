import { Link } from "wouter";
import { useLimits, useUsage } from "../../api/queries";
import type { Limit } from "../../api/types";
import { link, pageOf } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { LiftButton } from "../limits/LiftButton";
import { UsageMeter } from "../limits/UsageMeter";

const Amount = ({ limit, consumer }: { limit: string; consumer: string }) => useUsage(limit, consumer).data?.amount;

/** What a consumer has used of each limit that counts by consumer. */
export function Allowances({ consumer }: { consumer: string }) {
  const limits = useLimits();
  const columns: Column<Limit>[] = [
    {
      id: "limit",
      title: "Limit",
      value: (limit) => limit.name,
      cell: ({ name }) => (
        <Link className="name clip" href={link(pageOf("limits", name), { key: consumer })}>
          {name}
        </Link>
      ),
    },
    { id: "amount", title: "Allows them", minor: true, cell: ({ name }) => <Amount limit={name} consumer={consumer} /> },
    { id: "used", title: "Used", cell: ({ name }) => <UsageMeter limit={name} id={consumer} /> },
    { id: "actions", title: "Actions", cell: ({ name }) => <LiftButton limit={name} of={{ id: consumer, label: consumer }} /> },
  ];
  return (
    <Card flush title="Limits" scope={<Scope period="Now" coverage={limits.data} query={limits} />}>
      <Loaded query={limits}>
        {(all) => (
          <Table
            noun="limits"
            prefix="limits-"
            rows={all.limits?.filter((limit) => limit.key === "consumer") ?? []}
            columns={columns}
            rowKey={(limit) => limit.name}
            pageSize={8}
            empty={
              <Empty title="No limit counts by consumer">
                Add <Link href="/limits">a limit</Link> that is counted by consumer to give each their own allowance.
              </Empty>
            }
          />
        )}
      </Loaded>
    </Card>
  );
}
