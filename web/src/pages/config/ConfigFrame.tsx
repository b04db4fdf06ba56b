import type { ReactNode } from "react";
import { useNodes } from "../../api/queries";
import { Page, Tabs } from "../../ui/Page";
import { draft } from "./draft";

export function ConfigFrame({ current, children }: { current: string; children: ReactNode }) {
  const fleet = useNodes().data;
  const config = fleet?.nodes?.find((node) => node.id === fleet.self)?.config;
  const tabs = {
    "/config": "Forms",
    "/config/yaml": draft.useValue() ? "YAML (unsaved)" : "YAML",
    "/config/history": "History",
    "/config/nodes": "Nodes",
  };
  const lead = config && (
    <>
      Revision {config.revision} is live.{" "}
      {config.source === "nats" ? (
        "The settings are kept in NATS, and a save reaches every node."
      ) : (
        <>
          The settings are the file <code>{config.file}</code>, and a save keeps its comments.
        </>
      )}
    </>
  );
  return (
    <Page title="Config" lead={lead}>
      <Tabs label="Config" current={current} tabs={tabs} />
      {children}
    </Page>
  );
}
