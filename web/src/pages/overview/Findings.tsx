import "./Findings.css";
import { useReleases, useTraffic, useUpstreams } from "../../api/queries";
import { plural } from "../../lib/format";
import { lastMinute } from "../../lib/period";
import { setParams, useParam } from "../../lib/url";
import { useFleetTroubles } from "../../shell/fleetTroubles";
import type { Tone } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { useLastError } from "../../ui/Loaded";
import { toneIcons } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { errorFindings, type Finding, refusalFindings, rolloutFindings, upstreamFindings } from "./diagnose";
import { FindingLine } from "./FindingLine";

const [fewShown, mostShown] = [6, 100];

/** The answer to "is anything wrong?". It says that nothing is only when it has looked at everything. */
export function Findings() {
  const byRule = useTraffic(lastMinute, { by: "rule" });
  const byUpstream = useTraffic(lastMinute, { by: "upstream" });
  const upstreams = useUpstreams();
  const releases = useReleases();
  const troubles = useFleetTroubles();
  const sources = [byRule, byUpstream, upstreams, releases];
  const blind = useLastError(byRule) !== null || sources.some((source) => source.isError);
  const shown = useParam("findings") === "all" ? mostShown : fewShown;

  const findings = [
    ...(upstreams.data ? upstreamFindings(upstreams.data) : []),
    ...(byRule.data ? refusalFindings(byRule.data) : []),
    ...(byUpstream.data ? errorFindings(byUpstream.data) : []),
    ...rolloutFindings(releases.data ?? []),
  ].sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  const [tone, headline] = verdict(
    findings,
    troubles.length,
    blind,
    sources.every((source) => source.data),
  );
  const Icon = toneIcons[tone];
  // Whatever else is wrong, the limit that refuses most is never out of sight.
  const topLimit = findings.find((finding) => finding.limit);
  const listed = findings.filter((finding, i) => i < shown || finding === topLimit);

  return (
    <Card
      flush
      title={
        <span className={`headline ${tone}`}>
          <Icon className="toned" />
          {headline}
        </span>
      }
      scope={<Scope period={lastMinute.label} query={byRule} />}
      actions={
        (listed.length < findings.length || shown > fewShown) && (
          <button type="button" className="button compact" onClick={() => setParams({ findings: shown === fewShown ? "all" : undefined })}>
            {shown === fewShown ? "Show more" : "Show fewer"}
          </button>
        )
      }
    >
      <ul className="lines">
        {listed.map((finding) => (
          <FindingLine key={finding.id} finding={finding} />
        ))}
      </ul>
    </Card>
  );
}

function verdict(findings: Finding[], troubles: number, blind: boolean, complete: boolean): [Tone, string] {
  if (findings[0]) return [findings[0].tone, `${plural(findings.length, "thing needs", "things need")} a look`];
  if (blind) return ["warn", "It cannot be told whether anything is wrong"];
  if (!complete) return ["plain", "Looking…"];
  return troubles > 0
    ? ["warn", "Traffic is fine, but the fleet is not"]
    : ["good", "Nothing is wrong: no refusals, errors, open breakers or shedding"];
}
