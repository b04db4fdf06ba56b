import { Link } from "wouter";
import { useMirrors } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { count, duration, moment, percent, sum } from "../../lib/format";
import { link } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Figure } from "../../ui/Figure";
import { Scope } from "../../ui/Scope";
import { Stat, Stats } from "../../ui/Stats";
import { type Column, Table } from "../../ui/Table";

type Pair = Schemas["GatewayMirrorPair"];

const columns: Column<Pair>[] = [
  { id: "real", title: "Real reply", value: (pair) => pair.real, cell: (pair) => pair.real },
  {
    id: "copy",
    title: "The copy's",
    value: (pair) => pair.copy,
    cell: (pair) => <span className={pair.copy === pair.real ? "" : "bad toned"}>{pair.copy}</span>,
  },
  { id: "count", title: "Requests", numeric: true, value: (pair) => pair.count, cell: (pair) => <Figure value={pair.count} /> },
  {
    id: "example",
    title: "Example",
    numeric: true,
    cell: ({ examples }) => examples?.[0] && <Link href={link("/requests", { id: examples[0].request_id })}>The latest</Link>,
  },
];

/** How an upstream's mirrored copies differ from the real requests. Without a mirror it is nothing. */
export function MirrorCard({ upstream }: { upstream: string }) {
  const query = useMirrors();
  const mirror = query.data?.mirrors?.find((one) => one.upstream === upstream);
  if (!mirror) return null;
  const { share, release, since, sent, different, skipped, latency, pairs } = mirror;
  return (
    <Card
      flush
      title={`Mirror: ${percent(share)} is copied to ${release}`}
      scope={<Scope period={`Since ${moment(since)}`} coverage={query.data} query={query} />}
    >
      <div className="padded">
        <Stats>
          <Stat title="Copies" note={`${count(sum(Object.values(skipped ?? {})))} more were skipped`}>
            <Figure value={sent} />
          </Stat>
          <Stat title="Ended otherwise" note={`${count(different)} of ${count(sent)}`}>
            <Figure value={sent > 0 ? different / sent : undefined} format={percent} alarming />
          </Stat>
          {(["p50", "p99"] as const).map((id) => (
            <Stat key={id} title={`The copies' ${id}`} note={latency && `against ${duration(latency.real[`${id}_ms`])}`}>
              <Figure value={latency?.copy[`${id}_ms`]} format={duration} />
            </Stat>
          ))}
        </Stats>
      </div>
      <Table
        noun="pairs of replies"
        prefix="mirror-"
        rows={pairs ?? []}
        columns={columns}
        rowKey={(pair) => `${pair.real} ${pair.copy}`}
        pageSize={10}
        empty={null}
      />
    </Card>
  );
}
