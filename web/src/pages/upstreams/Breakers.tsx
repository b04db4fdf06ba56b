import { useState } from "react";
import { api, body } from "../../api/client";
import { Action } from "../../ui/Action";
import { ActionDialog } from "../../ui/ActionDialog";
import { Badge } from "../../ui/Badge";
import { openDialog } from "../../ui/Dialogs";
import { DurationField } from "../../ui/DurationField";
import { Empty } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import type { FleetBreaker } from "./fleetView";

export function BreakerState({ of: { nodes, open, notClosed, forced } }: { of: FleetBreaker }) {
  const [tone, word] =
    open > 0 ? (["bad", "open"] as const) : notClosed > 0 ? (["warn", "half open"] as const) : (["good", "closed"] as const);
  const where = notClosed > 0 && nodes > 1 ? ` on ${open || notClosed} of ${nodes} nodes` : "";
  return <Badge tone={forced && tone === "good" ? "info" : tone}>{`${forced ? "held " : ""}${word}${where}`}</Badge>;
}

type State = "open" | "closed";

const consequences = {
  open: "All its requests get 503 breaker_open, or their route's fallback, on every node.",
  closed: "All its requests go through on every node, however many fail.",
};

function ForceDialog({ breaker, state, onClose }: { breaker: string; state: State; onClose: () => void }) {
  const [life, setLife] = useState("10m");
  const force = (query: { note?: string }) => body(api.POST("/breakers/force", { params: { query }, body: { breaker, state, for: life } }));
  return (
    <ActionDialog title={`Force ${breaker} ${state}`} verb={`Force ${state}`} dangerous={state === "open"} act={force} onClose={onClose}>
      <p>{consequences[state]} Afterwards the breaker decides for itself again.</p>
      <DurationField value={life} onChange={setLife} />
    </ActionDialog>
  );
}

const columns: Column<FleetBreaker>[] = [
  { id: "name", title: "Breaker", value: (row) => row.name, cell: (row) => <span className="clip">{row.name}</span> },
  { id: "state", title: "State", value: (row) => -row.notClosed, cell: (row) => <BreakerState of={row} /> },
  {
    id: "actions",
    title: "Actions",
    cell: ({ name }) => (
      <div className="row end">
        {(["open", "closed"] as const).map((state) => (
          <Action
            key={state}
            need="state"
            look="compact"
            onClick={() => openDialog((close) => <ForceDialog breaker={name} state={state} onClose={close} />)}
          >
            Force {state}…
          </Action>
        ))}
      </div>
    ),
  },
];

export function Breakers({ breakers }: { breakers: FleetBreaker[] }) {
  return (
    <Table
      noun="breakers"
      prefix="breakers-"
      rows={breakers}
      columns={columns}
      rowKey={(row) => row.name}
      searchText={breakers.length > 10 ? (row) => row.name : undefined}
      pageSize={10}
      empty={<Empty title="It has no breaker">Edit the upstream to add one. It gives a failing service time to recover.</Empty>}
    />
  );
}
