import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { held } from "../../api/cache";
import { api, body } from "../../api/client";
import { readRevision, useNodes } from "../../api/queries";
import { ChangeSheet } from "../../editing/ChangeSheet";
import { Diff } from "../../editing/Diff";
import { type Write, writeParams } from "../../editing/write";
import { moment } from "../../lib/format";
import { Action } from "../../ui/Action";
import { Loaded } from "../../ui/Loaded";
import { Sheet } from "../../ui/Sheet";

const rollBackTo =
  (revision: number): Write =>
  (query, etag) =>
    body(api.POST("/config/rollback", { params: writeParams(query, etag), body: { revision } }));

export function RevisionSheet({ number, onClose }: { number: number; onClose: () => void }) {
  const query = useQuery({ queryKey: ["revision", number], queryFn: () => readRevision(number), ...held });
  const fleet = useNodes().data;
  const isLatest = fleet?.nodes?.find((node) => node.id === fleet.self)?.config.saved === number;
  const [target, setTarget] = useState<number>();

  if (target) {
    return (
      <ChangeSheet
        title={`Roll back to revision ${target}`}
        consequence="A rollback is a new revision with the old text, so it can be undone too."
        verb="Roll back"
        write={rollBackTo(target)}
        onClose={() => setTarget(undefined)}
        onSaved={onClose}
      />
    );
  }
  const actions = (
    <>
      {number > 1 && (
        <Action need="settings" look={isLatest ? "primary" : ""} onClick={() => setTarget(number - 1)}>
          Roll back to before this…
        </Action>
      )}
      {!isLatest && (
        <Action need="settings" look="primary" onClick={() => setTarget(number)}>
          Roll back to this…
        </Action>
      )}
    </>
  );
  return (
    <Sheet title={`Revision ${number}`} closeTitle="Done" actions={query.data && actions} onClose={onClose}>
      <Loaded query={query}>
        {({ summary, author, time, node, note, diff }) => (
          <>
            <p>
              <strong>{summary}</strong> {note && `“${note}”`}
              <br />
              <span className="muted">
                By {author} at {moment(time)}, on {node}.
              </span>
            </p>
            <Diff diff={diff} label="What it changed" />
          </>
        )}
      </Loaded>
    </Sheet>
  );
}
