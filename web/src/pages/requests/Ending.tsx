import { Link } from "wouter";
import { useLimit, useReasons, useUsage } from "../../api/queries";
import type { RequestRecord, Verdict } from "../../api/types";
import { isLimit } from "../../lib/gates";
import { link, pageOf } from "../../lib/url";
import { Badge, StatusBadge } from "../../ui/Badge";
import { Reason } from "../../ui/Reason";
import { KeyName } from "../limits/KeyName";
import { LiftButton } from "../limits/LiftButton";

/** How a request ended, or would, with the remedy if a limit refused it. */
export function Ending({ record }: { record: RequestRecord }) {
  const { status, reason, rule, ended_by, upstream } = record;
  const meaning = useReasons().data?.[reason ?? ""];
  const limits = record.verdicts?.filter((verdict) => verdict.outcome === "refused" && isLimit(verdict.gate, verdict.rule));
  const answerer = ended_by === "gateway" ? "the gateway" : upstream;
  return (
    <div className="ending">
      <h3 className="row">
        {status > 0 && <StatusBadge status={status} />}
        {reason ? <Reason reason={reason} /> : status > 0 ? `Answered by ${answerer}` : `It would be passed on to ${upstream}`}
      </h3>
      {reason && (
        <p>
          {meaning?.detail} {rule && <span className="muted">The rule is {rule}.</span>}
        </p>
      )}
      {limits?.map((verdict) => (
        <Remedy key={verdict.rule} verdict={verdict} />
      ))}
    </div>
  );
}

function Remedy({ verdict: { rule, key: id } }: { verdict: Verdict }) {
  // A record has only a digest of the key. The limit knows the values of those that it refuses most.
  const limit = useLimit(rule, 100).data?.limits?.[0];
  const usage = useUsage(rule, id ?? "").data;
  if (!limit) return null;
  const key = limit.key && id ? (limit.keys?.find((known) => known.id === id) ?? { id }) : undefined;
  return (
    <>
      <p>
        {rule} allows {limit.amount}
        {key && (
          <>
            {" "}
            for each {limit.key}, and this one is <KeyName of={key} />
          </>
        )}
        .
      </p>
      {usage?.overridden && (
        <p>
          <Badge tone="info">overridden</Badge> For now it is {usage.amount}.
        </p>
      )}
      <div className="row">
        <LiftButton limit={rule} of={key} look="primary" title="Lift the limit…" />
        <Link className="button" href={link(pageOf("limits", rule), { key: key?.id })}>
          See its usage
        </Link>
      </div>
    </>
  );
}
