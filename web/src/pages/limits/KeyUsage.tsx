import { useMutation } from "@tanstack/react-query";
import { readUsage, useUsage } from "../../api/queries";
import type { Limit } from "../../api/types";
import { duration, sentence } from "../../lib/format";
import { setParams, useParam } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { verbatim } from "../../ui/Field";
import { Loaded } from "../../ui/Loaded";
import { Empty, Failure, Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { KeyActions } from "./KeyActions";
import { KeyName } from "./KeyName";
import { Meter } from "./UsageMeter";

/** Looks up any key of a limit, refused or not. */
export function KeyUsage({ limit }: { limit: Limit }) {
  const [key, tier] = [useParam("key"), useParam("tier")];
  return (
    <Card title="Usage">
      {limit.key && <Lookup key={`${key} ${tier}`} limit={limit} shown={key} tier={tier} />}
      {limit.key && !key ? (
        <Empty title="No key is chosen">Type one, or pick one of those above, to see what it has used and to give it more room.</Empty>
      ) : (
        <Counters key={key + tier} limit={limit} name={limit.key && key} tier={tier} />
      )}
    </Card>
  );
}

/** What is typed may be a cookie or a token. The address gets it only if the node would show it, and otherwise its id. */
function Lookup({ limit, shown, tier }: { limit: Limit; shown: string; tier: string }) {
  const lookup = useMutation({ mutationFn: (typed: { key: string; tier: string }) => readUsage(limit.name, typed.key, typed.tier) });
  return (
    <>
      <form
        className="row lookup"
        onSubmit={(event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          const typed = { key: String(form.get("key")).trim(), tier: String(form.get("tier")).trim() };
          lookup.mutate(typed, { onSuccess: ({ id, label }) => setParams({ ...typed, key: label ? typed.key : id }) });
        }}
      >
        <input {...verbatim} name="key" required aria-label="Key" placeholder={`A value of ${limit.key}`} defaultValue={shown} />
        <input {...verbatim} name="tier" size={9} aria-label="Tier" placeholder="Tier, if any" defaultValue={tier} />
        <button type="submit" className="button">
          Look up
        </button>
      </form>
      <Failure error={lookup.error} />
    </>
  );
}

function Counters({ limit, name, tier }: { limit: Limit; name: string; tier: string }) {
  const query = useUsage(limit.name, name, tier);
  return (
    <Loaded query={query}>
      {(usage) => {
        const key = name ? { id: usage.id, label: usage.label ?? limit.keys?.find((known) => known.id === usage.id)?.label } : undefined;
        return (
          <>
            <div className="row">
              <span>
                {key ? <KeyName of={key} /> : "The one counter"} {usage.counters?.length ? `may use ${usage.amount}` : "is unlimited"}.
              </span>
              {usage.overridden && <Badge tone="info">overridden</Badge>}
              <Scope period="Now" coverage={usage.counters?.[0]?.node ? usage : undefined} query={query} />
            </div>
            {usage.caveat && <Notice tone="warn">{sentence(`this key is ${usage.caveat}`)}</Notice>}
            <ul className="stack tight">
              {usage.counters?.map((counter) => (
                <li key={counter.node ?? ""} className="row">
                  <Meter counter={counter} unit={usage.unit} />
                  <span className="muted small">
                    {counter.node ? `on ${counter.node}` : "in Redis"}
                    {counter.room_in_ms > 0 && ` · room in ${duration(counter.room_in_ms)}`}
                    {counter.empties_in_ms > 0 && ` · empty in ${duration(counter.empties_in_ms)}`}
                  </span>
                  {counter.alone && <Badge tone="warn">its own share, while Redis fails</Badge>}
                </li>
              ))}
            </ul>
            <div className="row">
              <KeyActions limit={limit} of={key} />
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
