import {
  ArrowRightToLine,
  Coins,
  Copy,
  FlaskConical,
  GitBranch,
  LifeBuoy,
  type LucideIcon,
  Route,
  Server,
  Sparkles,
  Target,
  User,
} from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RequestRecord, Schemas, Verdict } from "../../api/types";
import { count, duration, sentence } from "../../lib/format";
import { gateOf, isLimit } from "../../lib/gates";
import { counted, withUnit } from "../../lib/units";
import { pageOf } from "../../lib/url";
import { Badge, StatusBadge, type Tone } from "../../ui/Badge";
import { Reason } from "../../ui/Reason";
import { askedPhrases, usedPhrases } from "./callPhrases";

const bases: Record<string, string> = {
  tag: "The request asked for it by its tag.",
  lane: "It is the baseline, since the upstream lacks the release that the tag names.",
  rule: "Chosen by the rule",
  weight: "Drawn by the weights.",
};

const outcomeTones: Record<string, Tone> = { passed: "good", refused: "bad", would_refuse: "warn" };

function Event({ icon: Icon, tone = "plain", title, children }: { icon: LucideIcon; tone?: Tone; title: ReactNode; children?: ReactNode }) {
  return (
    <li>
      <span className={`story-icon ${tone}`}>
        <Icon />
      </span>
      <div>
        <div className="row">{title}</div>
        {children && <div className="muted">{children}</div>}
      </div>
    </li>
  );
}

/** Joins the phrases that apply into sentences. */
const phrases = (...all: (string | false | 0 | undefined)[]) => all.flatMap((phrase) => (phrase ? sentence(phrase) : [])).join(" ");

const numbered = <T,>(items?: T[] | null) => (items ?? []).map((item, i) => ({ item, number: i + 1 }));

/** All that was decided for a request, in order. */
export function Story({ record }: { record: RequestRecord }) {
  const { route, consumer, release, upstream, fallback, mirror, llm } = record;
  const verdicts = numbered(record.verdicts);
  const isGuard = ({ item }: { item: Verdict }) => ["protect", "auth", "allow"].includes(item.gate);
  const tell = ({ item, number }: { item: Verdict; number: number }) => <VerdictEvent key={number} verdict={item} />;
  return (
    <ol className="story">
      <Event icon={ArrowRightToLine} title={<code>{`${record.method} ${record.scheme}://${record.host}${record.path}`}</code>}>
        From {record.client}, over {record.protocol}.
      </Event>
      <Event
        icon={Route}
        tone={route ? "plain" : "bad"}
        title={
          route ? (
            <>
              Route <Link href={pageOf("routes", route)}>{route}</Link>
            </>
          ) : (
            "No route matched"
          )
        }
      >
        {phrases(record.priority && `its priority is ${record.priority}`)}
      </Event>
      {verdicts.filter(isGuard).map(tell)}
      {consumer && (
        <Event
          icon={User}
          title={
            <>
              Consumer{" "}
              <Link href={pageOf("consumers", consumer)}>
                <bdi>{consumer}</bdi>
              </Link>
            </>
          }
        >
          {phrases(
            `known by ${record.auth}`,
            record.tier && `tier ${record.tier}`,
            record.groups?.length && `groups ${record.groups.join(", ")}`,
          )}
        </Event>
      )}
      {llm && (
        <Event
          icon={Sparkles}
          title={
            llm.model ? (
              <>
                Model <bdi className="mono">{llm.model}</bdi>
              </>
            ) : (
              "No model is named"
            )
          }
        >
          {phrases(...askedPhrases(llm))}
        </Event>
      )}
      {release && record.release_by && (
        <Event
          icon={GitBranch}
          title={
            <>
              Release {release} of <Link href={pageOf("releases", upstream ?? "")}>{upstream}</Link>
            </>
          }
        >
          {bases[record.release_by]} {record.release_rule && `${record.release_rule}.`}
        </Event>
      )}
      {record.ab_groups?.map(({ experiment, group }) => (
        <Event key={experiment} icon={FlaskConical} title={`Group ${group} of the experiment ${experiment}`} />
      ))}
      {verdicts.filter((verdict) => !isGuard(verdict)).map(tell)}
      {numbered(record.attempts).map(({ item, number }) => (
        <AttemptEvent key={number} attempt={item} number={number} />
      ))}
      {fallback && (
        <Event
          icon={LifeBuoy}
          tone="warn"
          title={
            <>
              Fallback for <Reason reason={fallback.reason} />
            </>
          }
        >
          {phrases(
            `${fallback.upstream ? `${fallback.upstream} / ${fallback.release}` : "a fixed reply"} stood in, after the rule ${fallback.rule}`,
          )}
        </Event>
      )}
      {llm?.metered_by && (
        <Event icon={Coins} title={`${count(llm.input_tokens)} tokens in, and ${count(llm.output_tokens)} out`}>
          {phrases(...usedPhrases(llm))}
        </Event>
      )}
      {mirror && (
        <Event icon={Copy} title={`${mirror.skipped ? "Not copied" : "Copied"} to ${mirror.release}`}>
          {mirror.skipped}
        </Event>
      )}
      {record.conversions?.map(({ goal, value }) => (
        <Event key={goal} icon={Target} tone="good" title={`Reached the goal ${goal}`}>
          {phrases(value && `its value is ${value}`)}
        </Event>
      ))}
      {!!record.attempts?.length && (
        <Event icon={ArrowRightToLine} title={`Ended by the ${record.ended_by} after ${duration(record.duration_ms)}`}>
          {count(record.bytes_in)} bytes in, and {count(record.bytes_out)} out.
        </Event>
      )}
    </ol>
  );
}

function VerdictEvent({ verdict }: { verdict: Verdict }) {
  const { gate, rule, outcome, limit, used = 0, retry_after_ms, waited_ms, cost, unit } = verdict;
  const { title, icon } = gateOf(gate);
  const tone = outcomeTones[outcome] ?? "plain";
  const name = isLimit(gate, rule) ? (
    <Link href={pageOf("limits", rule)}>{rule}</Link>
  ) : ["auth", "allow", "policy"].includes(gate) ? null : (
    rule
  );
  return (
    <Event
      icon={icon}
      tone={tone}
      title={
        <>
          {title} {name} <Badge tone={tone}>{outcome.replace("_", " ")}</Badge>
        </>
      }
    >
      {phrases(
        limit ? `${counted(used, unit)} of ${withUnit(limit, unit)} used` : used && `${withUnit(used, unit)} in flight, with no limit`,
        verdict.cause,
        retry_after_ms && `room in ${duration(retry_after_ms)}`,
        waited_ms && `${gate === "policy" ? "took" : "queued for"} ${duration(waited_ms)}`,
        cost && `it ${unit ? (outcome === "passed" ? "sets aside" : "needs") : "costs"} ${withUnit(cost, unit)}`,
        verdict.shadow && "it is a shadow, which refuses nobody",
        verdict.overridden && "an operator has overridden it",
        verdict.alone && "counted without Redis",
      )}
    </Event>
  );
}

function AttemptEvent({ attempt, number }: { attempt: Schemas["RecordAttempt"]; number: number }) {
  const { status = 0, reason, endpoint } = attempt;
  const title = (
    <>
      Attempt {number} at <code>{endpoint}</code> {status > 0 && <StatusBadge status={status} />} {reason && <Reason reason={reason} />}
    </>
  );
  return (
    <Event icon={Server} tone={reason || status >= 500 ? "bad" : "good"} title={title}>
      {phrases(
        status && `headers after ${duration(attempt.latency_ms)}`,
        attempt.account && `on the account ${attempt.account}`,
        attempt.cause,
        attempt.grpc_status && `the gRPC status is ${attempt.grpc_status}`,
        !attempt.sent && "nothing was sent",
        attempt.unretried && `not retried, since ${attempt.unretried}`,
        attempt.fallback && "this is the fallback",
      )}
    </Event>
  );
}
