import { Link } from "wouter";
import { useLimit, useReasons } from "../../api/queries";
import { percent } from "../../lib/format";
import { reasonColour } from "../../lib/reasons";
import { StatusBadge } from "../../ui/Badge";
import { toneIcons } from "../../ui/Notice";
import { Dot } from "../../ui/Reason";
import { since } from "../../ui/Scope";
import { KeyName } from "../limits/KeyName";
import { LiftButton } from "../limits/LiftButton";
import type { Finding } from "./diagnose";

export function FindingLine({ finding }: { finding: Finding }) {
  const { tone, title, detail, href, reason, limit } = finding;
  const status = useReasons().data?.[reason ?? ""]?.status;
  const Icon = toneIcons[tone];
  return (
    <li className={`finding ${tone}`}>
      <span className="finding-mark">{reason ? <Dot colour={reasonColour(reason)} /> : <Icon className="toned" />}</span>
      <div className="line-text">
        <Link className="name" href={href}>
          {title}
        </Link>
        {status && (
          <span className="nowrap">
            <StatusBadge status={status} /> <span className="muted">{reason}</span>
          </span>
        )}
        <span className="muted">{limit ? <MostRefused limit={limit} /> : detail}</span>
      </div>
      <div className="row">
        {limit && <LiftMostRefused limit={limit} />}
        <Link className="button compact finding-link" href={href} aria-label={`Look: ${title}`}>
          Look
        </Link>
      </div>
    </li>
  );
}

function useMostRefused(name: string) {
  const { data } = useLimit(name, 1);
  const limit = data?.limits?.[0];
  const key = limit?.key ? limit.keys?.[0] : undefined;
  return limit && key?.refused ? { key, share: key.refused / limit.refused, from: data?.since } : undefined;
}

function MostRefused({ limit }: { limit: string }) {
  const most = useMostRefused(limit);
  return (
    most && (
      <>
        {since(most.from)}, {percent(most.share)} were from <KeyName of={most.key} />
      </>
    )
  );
}

function LiftMostRefused({ limit }: { limit: string }) {
  const most = useMostRefused(limit);
  return <LiftButton limit={limit} of={most?.key} />;
}
