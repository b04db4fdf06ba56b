import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import { api, body } from "../../api/client";
import type { Schemas } from "../../api/types";
import { clock, count, sentence } from "../../lib/format";
import { pageOf, setParams, useParams } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Field, TextField, verbatim } from "../../ui/Field";
import { Loading } from "../../ui/Loaded";
import { Empty, Failure } from "../../ui/Notice";
import { Ending } from "./Ending";
import { RequestsFrame } from "./RequestsFrame";
import { Story } from "./Story";

/** A URL without the parts that may hold credentials: its user and password, and its query. */
const shareable = (url: string) => url.replace(/[?#].*/, "").replace(/^(\w+:\/\/)[^/]*@/, "$1");

export function ExplainPage() {
  const params = useParams();
  const [form, setForm] = useState(() => ({
    method: params.get("method") ?? "",
    url: params.get("url") ?? "",
    consumer: params.get("consumer") ?? "",
    client: params.get("client") ?? "",
  }));
  // Headers may hold credentials, and a body a prompt, so they stay out of the address.
  const [headers, setHeaders] = useState("");
  const [call, setCall] = useState("");
  const [asked, setAsked] = useState<{ sample: Schemas["GatewaySample"]; at: number }>({ sample: form, at: 0 });
  const explanation = useQuery({
    queryKey: ["explain", asked],
    queryFn: () => body(api.POST("/explain", { body: asked.sample })),
    enabled: asked.sample.url !== "",
    gcTime: 0,
  });
  const usualMethod = call.trim() ? "POST" : "GET";
  const bound = (name: keyof typeof form) => ({
    value: form[name],
    onChange: (value: string) => setForm({ ...form, [name]: value.trim() }),
  });

  return (
    <RequestsFrame current="/explain">
      <div className="columns">
        <Card title="A request to try">
          <form
            className="stack"
            onSubmit={(event) => {
              event.preventDefault();
              setParams({ ...form, url: shareable(form.url) });
              const lines = headers.split("\n").filter((line) => line.trim());
              setAsked({ sample: { ...form, method: form.method || usualMethod, headers: lines, body: call.trim() }, at: Date.now() });
            }}
          >
            <div className="fields">
              <TextField
                label="URL or path"
                placeholder="https://api.example.com/orders"
                hint="Its query is not kept in this page's address."
                required
                whole
                {...bound("url")}
              />
              <TextField label="Method" placeholder={usualMethod} {...bound("method")} />
              <TextField label="Client address" placeholder="127.0.0.1" {...bound("client")} />
              <TextField label="As the consumer" hint="Stands in for their credentials." {...bound("consumer")} />
              <Field label="Headers" hint="One on each line. They are not kept in this page's address." whole>
                {(control) => (
                  <textarea
                    {...control}
                    {...verbatim}
                    className="mono"
                    rows={4}
                    placeholder="Name: value"
                    value={headers}
                    onChange={(event) => setHeaders(event.target.value)}
                  />
                )}
              </Field>
              <Field label="Body" hint="The JSON of a call to a language model. It is not kept either." whole>
                {(control) => (
                  <textarea
                    {...control}
                    {...verbatim}
                    className="mono"
                    rows={3}
                    placeholder='{"model": "gpt-4o", "max_tokens": 500}'
                    value={call}
                    onChange={(event) => setCall(event.target.value)}
                  />
                )}
              </Field>
            </div>
            <div className="row">
              <button type="submit" className="button primary">
                Explain
              </button>
              <span className="muted small">Nothing is sent, spent or counted.</span>
            </div>
          </form>
        </Card>
        <Card
          title="What would happen"
          scope={explanation.data && <span className="muted small">At {clock(explanation.dataUpdatedAt)} · this node</span>}
        >
          <Failure error={explanation.error} />
          {explanation.data && <Explanation of={explanation.data} />}
          {explanation.isLoading && <Loading />}
          {!asked.sample.url && (
            <Empty title="Nothing has been tried yet">Describe a request, and see which route takes it and what each gate says.</Empty>
          )}
        </Card>
      </div>
    </RequestsFrame>
  );
}

function Explanation({
  of: { record, endpoints, upstream_path, location, drawn, losers, omitted },
}: {
  of: Schemas["GatewayExplanation"];
}) {
  return (
    <>
      <Ending record={record} />
      <Story record={record} />
      {endpoints && (
        <p>
          It would go to <code>{endpoints.join(" or ")}</code> as <code>{upstream_path}</code>.
          {drawn && " Nothing keeps it on one release, so another like it may get another."}
        </p>
      )}
      {location && (
        <p>
          It would be sent on to <code>{location}</code>.
        </p>
      )}
      {!!losers?.length && (
        <details open={!record.route}>
          <summary>Why other routes do not take it</summary>
          <ul>
            {losers.map(({ route, why }) => (
              <li key={route}>
                <Link href={pageOf("routes", route)}>{route}</Link> <span className="muted">{sentence(why)}</span>
              </li>
            ))}
            {omitted > 0 && <li className="muted">There are {count(omitted)} more.</li>}
          </ul>
        </details>
      )}
    </>
  );
}
