import type { Section } from "../lib/url";
import { type FieldSpec, valueAt } from "./fieldValues";

export interface FieldGroup {
  title: string;
  fields: FieldSpec[];
}

export const singular = (section: Section) => section.slice(0, -1);

const field = (path: string | string[], label: string, more: Partial<FieldSpec> = {}): FieldSpec => ({
  path: typeof path === "string" ? path.split(".") : path,
  label,
  kind: "text",
  ...more,
});

const priority = (hint: string) =>
  field("priority", "Priority", { kind: "choice", options: ["critical", "high", "normal", "low"], placeholder: "Default (normal)", hint });

const breaker = (label: string) => [
  field("breaker", label, { kind: "toggle", on: "{}", whole: true }),
  field("breaker.failure_ratio", "Failures that open it", { placeholder: "50%" }),
  field("breaker.min_requests", "Fewest requests", { placeholder: "20" }),
  field("breaker.window", "Window", { placeholder: "10s" }),
  field("breaker.open_for", "Stays open for", { placeholder: "5s" }),
];

const route = (): FieldGroup[] => [
  {
    title: "Requests that it takes",
    fields: [
      field("match.prefix", "Path prefix", { hint: "Whole segments, such as /orders." }),
      field("match.path", "Or an exact path", { hint: "Such as /orders/{id}." }),
      field("match.host", "Hosts", { kind: "list", placeholder: "Any" }),
      field("match.methods", "Methods", { kind: "list", placeholder: "Any", hint: "Such as GET, POST." }),
      field("match.model", "Language models", { kind: "list", placeholder: "Any", hint: "Such as gpt-*." }),
    ],
  },
  {
    title: "Where they go",
    fields: [
      field("upstream", "Upstream", { kind: "choice", names: "upstreams", placeholder: "None" }),
      priority("Low is shed first."),
      field("timeout", "Timeout", { placeholder: "60s" }),
      field("retries", "Retries", { placeholder: "1, if the connection fails" }),
      field("strip_prefix", "Remove the prefix from the path", { kind: "toggle", on: "true", whole: true }),
      ...breaker("A breaker for this route alone"),
    ],
  },
  {
    title: "Who may call, and how much",
    fields: [
      field("auth", "Authentication", { kind: "picks", options: ["api_key", "jwt", "mtls"], hint: "With none, the route is open." }),
      field("allow.consumers", "Allowed consumers", { kind: "list", placeholder: "Any" }),
      field("allow.groups", "Allowed groups", { kind: "list", placeholder: "Any" }),
      field("allow.networks", "Allowed networks", { kind: "list", placeholder: "Any", whole: true }),
      field("policy", "Outside policy", { placeholder: "None", hint: "Such as { opa: URL } or { forward_auth: URL }.", whole: true }),
      field("limits", "Limits", { kind: "picks", names: "limits" }),
    ],
  },
];

const limit = (entry: unknown): FieldGroup[] => [
  {
    title: "How much: a rate, a quota or a concurrency",
    fields: [
      field("unit", "Unit", {
        kind: "choice",
        options: ["requests", "tokens", "money", "messages", "bytes"],
        placeholder: "Default (requests)",
        hint: "Tokens and money are for language models, messages and bytes for gRPC.",
      }),
      field("rate", "Rate", { hint: "Such as 50/s or 600/m." }),
      field("burst", "Burst", { hint: "Makes the rate a token bucket." }),
      field("quota", "Quota", { hint: "A count that resets with the calendar." }),
      field("per", "Quota period", { kind: "choice", options: ["minute", "hour", "day", "week", "month"], placeholder: "None" }),
      field("concurrency", "Concurrency", { hint: "Requests in flight at once." }),
      ...["tiers", "except"].filter((key) => valueAt(entry, [key])).map((key) => field(key, key === "tiers" ? "Tiers" : "Exceptions")),
    ],
  },
  {
    title: "For whom",
    fields: [
      field("key", "Counted by", { kind: "list", placeholder: "One counter for all", hint: "Such as ip, consumer or header:X-User-Id." }),
      field("scope", "Scope", {
        kind: "choice",
        options: ["local", "global"],
        placeholder: "Default (local)",
        hint: "Global counts all nodes together.",
      }),
      field("mode", "Mode", {
        kind: "choice",
        options: ["enforce", "shadow"],
        placeholder: "Default (enforce)",
        hint: "A shadow counts, and never refuses.",
      }),
      field("enforce", "Share of keys enforced", { placeholder: "100%" }),
      field("when", "Only when", { placeholder: "Always", hint: 'An expression, such as method == "POST".', whole: true }),
    ],
  },
];

function upstream(entry: unknown): FieldGroup[] {
  const releases = Object.keys(valueAt(entry, ["releases"]) ?? {});
  const endpoints = { kind: "list", whole: true, hint: "Such as http://10.0.0.1:3000, with commas between." } as const;
  const weighted = releases.length > 1 && !valueAt(entry, ["canary", "rollout"]);
  return [
    {
      title: "Where it runs",
      fields: [
        ...(releases.length === 0 ? [field("endpoints", "Endpoints", endpoints)] : []),
        ...releases.map((name) => field(["releases", name, "endpoints"], `Endpoints of ${name}`, endpoints)),
        field("health.path", "Health check path", { placeholder: "No checks" }),
        field("health.every", "Checked every", { placeholder: "5s" }),
      ],
    },
    {
      title: "Releases",
      fields: [
        ...(weighted ? releases.map((name) => field(["canary", "weights", name], `Weight of ${name}`)) : []),
        ...(releases.length > 1 ? [field("canary.baseline", "Baseline", { kind: "choice", options: releases, placeholder: "None" })] : []),
      ],
    },
    {
      title: "Protection",
      fields: [
        field("shed", "Shed what would only queue", { kind: "toggle", on: "adaptive", whole: true }),
        ...breaker("A breaker for each release"),
      ],
    },
  ];
}

const consumer = (): FieldGroup[] => [
  {
    title: "Who they are",
    fields: [
      field("tier", "Tier", { placeholder: "None", hint: "Limits can give a tier its own amount." }),
      field("group", "Groups", { kind: "list", placeholder: "None", hint: "Routes can allow a group." }),
      priority("Breaks ties under overload."),
    ],
  },
];

/** The fields of each section's form. Any other key of an entry is left as it is. */
export const forms: Record<Section, (entry: unknown) => FieldGroup[]> = {
  routes: route,
  limits: limit,
  upstreams: upstream,
  consumers: consumer,
};
