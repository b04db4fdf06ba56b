import { useQuery } from "@tanstack/react-query";
import { api, body } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Chart } from "../../charts/Chart";
import { count, duration, figure } from "../../lib/format";
import { reasonColour } from "../../lib/reasons";
import { setParams, useParam } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded, Loading } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";

type Sample = Schemas["ShedSample"];

const controlReasons: Record<string, string> = {
  learning: "There are too few replies yet to know the usual latency.",
  healthy: "Latency is near its baseline.",
  slower_but_not_queueing: "Latency is up, with no sign of a queue. After 10 s it becomes the baseline.",
  queueing: "Requests are queueing in the upstream, so the limit is being held or lowered.",
  headroom: "The added delay is under the aim, so the limit may rise.",
  measuring_baseline: "Concurrency is lowered for a moment, to measure latency without a queue.",
  upstream_rejecting: "The upstream is answering that it is full, and the limit follows from that.",
  recovered: "The overload is over, and the limit was lifted.",
};

export function Shedder({ name, upstream }: { name: string; upstream: string }) {
  const query = useQuery({
    queryKey: ["shedder", name],
    queryFn: () => body(api.GET("/shedders/{name}", { params: { path: { name } } })),
    refetchInterval: 1000,
  });
  const nodes = Object.keys(query.data?.samples ?? {});
  const chosen = useParam("node");
  const node = nodes.includes(chosen) ? chosen : (nodes[0] ?? "");
  const picker = nodes.length > 1 && (
    <select aria-label="Node" value={node} onChange={(event) => setParams({ node: event.target.value })}>
      {nodes.map((id) => (
        <option key={id}>{id}</option>
      ))}
    </select>
  );
  return (
    <Card
      title={name === upstream ? "Learned limit" : `Learned limit of the pool ${name}`}
      scope={
        <Scope period="Last 5 minutes" nodesInWords={nodes.length > 1 ? "one node, since each learns alone" : undefined} query={query} />
      }
      actions={picker}
    >
      <Loaded query={query}>{({ samples }) => <Plots samples={samples[node] ?? []} />}</Loaded>
    </Card>
  );
}

function Plots({ samples }: { samples: Sample[] }) {
  const latest = samples.at(-1);
  if (!latest) return <Loading />;
  const times = samples.map((sample) => Date.parse(sample.time) / 1000);
  // The node says 0 for a limit that is not set, and for a latency that it has not measured.
  const unlessZero = (pick: (sample: Sample) => number) => samples.map((sample) => pick(sample) || null);
  const remark = (index: number) => samples[index]?.why.replaceAll("_", " ");
  const concurrency = [
    { name: "in flight", colour: "var(--passed)", filled: true, values: samples.map((sample) => sample.in_flight) },
    { name: "queued", colour: "var(--series-1)", values: samples.map((sample) => sample.queued) },
    { name: "limit", colour: reasonColour("overloaded"), stepped: true, bold: true, values: unlessZero((sample) => sample.limit) },
  ];
  const latency = [
    { name: "latency", colour: "var(--series-2)", values: unlessZero((sample) => sample.latency_ms) },
    { name: "baseline", colour: "var(--muted)", dashed: true, values: unlessZero((sample) => sample.baseline_ms) },
  ];
  return (
    <>
      <Notice
        tone={latest.shedding ? "warn" : "plain"}
        title={latest.shedding ? `Shedding, at ${count(latest.limit)} in flight.` : "Not shedding."}
      >
        {controlReasons[latest.why]} <code className="muted">{latest.why}</code>
      </Notice>
      <div>
        <Chart
          label="The limit, and the requests in flight"
          times={times}
          series={concurrency}
          height={160}
          format={figure}
          group="shedder"
          remark={remark}
        />
        <Chart label="Latency, and its baseline" times={times} series={latency} height={130} format={duration} group="shedder" />
      </div>
    </>
  );
}
