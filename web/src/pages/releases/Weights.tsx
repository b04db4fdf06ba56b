import { useState } from "react";
import { api } from "../../api/client";
import { useTraffic } from "../../api/queries";
import type { QueryOf, Split } from "../../api/types";
import { figuresBy, trafficColumns } from "../../charts/trafficColumns";
import { percent, sum } from "../../lib/format";
import { usePeriod } from "../../lib/period";
import { Action } from "../../ui/Action";
import { ActionDialog } from "../../ui/ActionDialog";
import { Bar } from "../../ui/Bar";
import { Card } from "../../ui/Card";
import { openDialog } from "../../ui/Dialogs";
import { Figure } from "../../ui/Figure";
import { NumberField } from "../../ui/NumberField";
import { Scope } from "../../ui/Scope";
import { type Column, Table } from "../../ui/Table";
import { sharesOf } from "./Shares";

type Row = ReturnType<typeof sharesOf>[number];

const sources = { settings: "from the settings", operator: "set by an operator", rollout: "set by the rollout" };

export function Weights({ split }: { split: Split }) {
  const period = usePeriod();
  const traffic = useTraffic(period, { by: "release", upstream: split.upstream });
  const byName = figuresBy(traffic.data);
  const { requests, errors, p99 } = trafficColumns<Row>((release) => byName(release.name));
  const inSettings: Column<Row> = {
    id: "settings",
    title: "In the settings",
    numeric: true,
    minor: true,
    cell: (row) => <Figure value={row.configured} format={percent} />,
  };
  const columns: Column<Row>[] = [
    { id: "name", title: "Release", value: (row) => row.name, cell: (row) => <strong>{row.name}</strong> },
    { id: "interval", title: "Share", minor: true, cell: (row) => <Bar parts={[row]} whole={1} /> },
    {
      id: "users",
      title: "Of users now",
      numeric: true,
      value: (row) => row.share,
      cell: (row) => <Figure value={row.share} format={percent} />,
    },
    ...(split.by === "operator" ? [inSettings] : []),
    requests,
    errors,
    p99,
  ];
  const actions = split.by !== "rollout" && (
    <>
      {split.by === "operator" && (
        <Action need="state" look="compact" onClick={() => openDialog((close) => <ResetDialog split={split} onClose={close} />)}>
          Back to the settings…
        </Action>
      )}
      <Action need="state" look="compact" onClick={() => openDialog((close) => <WeightsDialog split={split} onClose={close} />)}>
        Change weights…
      </Action>
    </>
  );
  return (
    <Card flush title={`Weights, ${sources[split.by]}`} scope={<Scope period={period.label} query={traffic} />} actions={actions}>
      <Table noun="releases" rows={sharesOf(split)} columns={columns} rowKey={(row) => row.name} empty={null} />
    </Card>
  );
}

interface DialogProps {
  split: Split;
  onClose: () => void;
}

function WeightsDialog({ split, onClose }: DialogProps) {
  const { upstream } = split;
  const [typed, setTyped] = useState(() =>
    Object.fromEntries(sharesOf(split).map(({ name, share }) => [name, String(Number((share * 100).toFixed(4)))])),
  );
  const weights = Object.fromEntries(Object.entries(typed).map(([name, text]) => [name, Number(text)]));
  const total = sum(Object.values(weights));
  async function set(query: QueryOf<"set-weights">) {
    await api.PUT("/releases/{upstream}/weights", { params: { path: { upstream }, query }, body: { weights } });
    return { summary: `changed the weights of ${upstream}` };
  }
  return (
    <ActionDialog title={`The weights of ${upstream}`} verb="Set weights" act={set} onClose={onClose}>
      <p className="muted">They hold on all nodes at once, until they are reset or those in the settings are edited.</p>
      <div className="fields">
        {Object.entries(typed).map(([name, text]) => (
          <NumberField
            key={name}
            label={name}
            hint={total > 0 ? `${percent(Number(text) / total)} of users` : undefined}
            min={0}
            step="any"
            value={text}
            onChange={(next) => setTyped({ ...typed, [name]: next })}
          />
        ))}
      </div>
    </ActionDialog>
  );
}

function ResetDialog({ split, onClose }: DialogProps) {
  const { upstream } = split;
  async function reset(query: QueryOf<"reset-weights">) {
    await api.DELETE("/releases/{upstream}/weights", { params: { path: { upstream }, query } });
    return { summary: `the weights of ${upstream} are those of the settings again` };
  }
  return (
    <ActionDialog title={`The weights of ${upstream}`} verb="Back to the settings" act={reset} onClose={onClose}>
      <p>
        The settings give{" "}
        {sharesOf(split)
          .map(({ name, configured }) => `${percent(configured)} to ${name}`)
          .join(", and ")}
        .
      </p>
    </ActionDialog>
  );
}
