import "./requests.css";
import { type ReactNode, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { link } from "../../lib/url";
import { verbatim } from "../../ui/Field";
import { Page, Tabs } from "../../ui/Page";

const tabs = { "/requests": "Live", "/explain": "What would happen?" };

export function RequestsFrame({ current, children }: { current: keyof typeof tabs; children: ReactNode }) {
  const [id, setId] = useState("");
  const finder = (
    <form
      className="row finder"
      onSubmit={(event) => {
        event.preventDefault();
        // It is often pasted with the header's name.
        navigate(link("/requests", { id: id.trim().replace(/^x-request-id:\s*/i, "") }, current === "/requests" ? location.search : ""));
      }}
    >
      <input
        {...verbatim}
        required
        aria-label="Request id"
        placeholder="Paste a request id"
        value={id}
        onChange={(event) => setId(event.target.value)}
      />
      <button type="submit" className="button primary">
        Read its story
      </button>
    </form>
  );
  return (
    <Page title="Requests" lead="What happened to a request, and why." actions={finder}>
      <Tabs label="Requests" current={current} tabs={tabs} />
      {children}
    </Page>
  );
}
