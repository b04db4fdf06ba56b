import { useQuery } from "@tanstack/react-query";
import { api, body } from "../../api/client";
import { moment, plural } from "../../lib/format";
import { CopyButton } from "../../ui/CopyButton";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notice } from "../../ui/Notice";
import { Sheet } from "../../ui/Sheet";
import { Ending } from "./Ending";
import { Story } from "./Story";

/** Callers may use one id more than once. */
const mostOfOneId = 20;

export function StorySheet({ id, onClose }: { id: string; onClose: () => void }) {
  const found = useQuery({
    queryKey: ["story", id],
    queryFn: () => body(api.GET("/requests", { params: { query: { request_id: id, limit: mostOfOneId } } })),
    // A story stays for as long as it is read, though the node may drop it. A request that is still open has none yet.
    staleTime: (query) => (query.state.data?.records?.length ? "static" : 0),
    refetchInterval: (query) => !query.state.data?.records?.length && 2000,
    gcTime: 0,
  });
  return (
    <Sheet title="The story of a request" onClose={onClose}>
      <div className="row">
        <code>{id}</code>
        <CopyButton text={id} label="Copy the id" />
      </div>
      <Loaded query={found}>
        {({ records, nodes, missing, alone }) => (
          <>
            {(alone || !!missing?.length) && (
              <Notice tone="warn">
                {alone ? "NATS is unreachable, so only this node was asked." : `These nodes did not answer: ${missing?.join(", ")}.`}
              </Notice>
            )}
            {!records?.length && (
              <Empty title="No record has this id">
                {plural(nodes, "node")} looked. A record appears when its request ends, and is kept until newer ones need the room. The
                access log has them all.
              </Empty>
            )}
            {(records?.length ?? 0) > 1 && <Notice>More than one request had this id. The latest is first.</Notice>}
            {records?.toReversed().map((record) => (
              <article key={record.node + record.time} className="stack">
                <Ending record={record} />
                <Story record={record} />
                <p className="muted small">
                  Served at {moment(record.time)} by the node {record.node}, with revision {record.revision}.
                  {record.trace_id && ` Its trace is ${record.trace_id}.`}
                </p>
              </article>
            ))}
          </>
        )}
      </Loaded>
    </Sheet>
  );
}
