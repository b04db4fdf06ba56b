import { Pause, Play } from "lucide-react";
import { useState } from "react";
import { plural } from "../../lib/format";
import { setParams, useParam, useParams } from "../../lib/url";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loading } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { Scope } from "../../ui/Scope";
import { Filters, filterIn } from "./Filters";
import { RecordTable } from "./RecordTable";
import { RequestsFrame } from "./RequestsFrame";
import { StorySheet } from "./StorySheet";
import { useRecords } from "./useRecords";

export function RequestsPage() {
  const filter = filterIn(useParams());
  const id = useParam("id");
  const [paused, setPaused] = useState(false);
  // Rows that move cannot be clicked or read.
  const [attended, setAttended] = useState(false);
  const { records, state, omitted, coverage, heardAt } = useRecords(filter, paused || attended || id !== "");

  const status = {
    connecting: <Badge>Connecting</Badge>,
    live: paused || attended ? <Badge>{paused ? "Paused" : "Held while you look"}</Badge> : <Badge tone="good">Live</Badge>,
    lost: <Badge tone="bad">Reconnecting</Badge>,
    refused: null,
  }[state.is];

  return (
    <RequestsFrame current="/requests">
      <Card
        flush
        title="Records"
        scope={
          <Scope
            period={`The latest ${records?.length || ""}`.trim()}
            coverage={coverage}
            query={{ isError: state.is === "lost", dataUpdatedAt: heardAt }}
          />
        }
        actions={
          <>
            {omitted > 0 && <Badge tone="warn">{plural(omitted, "record")} came too fast to show</Badge>}
            {status}
            <button type="button" className="button compact" onClick={() => setPaused(!paused)}>
              {paused ? <Play /> : <Pause />}
              {paused ? "Resume" : "Pause"}
            </button>
          </>
        }
      >
        <Filters />
        {records ? (
          <RecordTable records={records} filtered={Object.keys(filter).length > 0} onAttend={setAttended} />
        ) : "why" in state ? (
          <Empty title={state.is === "refused" ? "That filter cannot be used" : "No data"}>{state.why}</Empty>
        ) : (
          <Loading />
        )}
      </Card>
      {id && <StorySheet key={id} id={id} onClose={() => setParams({ id: undefined })} />}
    </RequestsFrame>
  );
}
