import { expect, test } from "@playwright/test";
import { noTraffic, timeline } from "../../src/charts/timeline";
import { editsOf, entryOf, type FieldSpec, fitted, textOf } from "../../src/editing/fieldValues";
import { percent } from "../../src/lib/format";
import { lastMinute } from "../../src/lib/period";
import { offsetOf, placeAfter } from "../../src/pages/config/editor/keyPath";
import { merge } from "../../src/pages/config/merge";
import { conclusion } from "../../src/pages/releases/conclusion";

// These need no browser.

const field = (id: string, kind: FieldSpec["kind"] = "text", on?: string): FieldSpec => ({ path: id.split("."), label: id, kind, on });
const fields = [field("when"), field("allow.groups", "list"), field("breaker", "toggle", "{}"), field("breaker.window")];

test("a form writes the fewest edits, and leaves no empty mapping", () => {
  const entry = { when: "a", allow: { groups: "ml" }, breaker: { window: "3s" } };
  expect(editsOf(fields, entry, { when: " a ", "allow.groups": "ml" })).toEqual([]);
  expect(editsOf(fields, entry, { when: 'x == "#"' })).toEqual([{ path: ["when"], value: '"x == \\"#\\""' }]);
  expect(editsOf(fields, entry, { "allow.groups": "a, null" })).toEqual([{ path: ["allow", "groups"], value: '[a, "null"]' }]);
  expect(editsOf(fields, entry, { "allow.groups": "", "breaker.window": "" })).toEqual([
    { path: ["allow"] },
    { path: ["breaker"], value: "{}" },
  ]);
  expect(editsOf(fields, entry, { breaker: "", "breaker.window": "9s" })).toEqual([{ path: ["breaker"] }]);
  expect(entryOf(editsOf(fields, undefined, { when: "a", breaker: "on", "breaker.window": "9s" }))).toBe(
    "when: a\nbreaker: { window: 9s }",
  );
});

test("a value that its field cannot show is edited as YAML", () => {
  const entry = { endpoints: ["http://a", { url: "http://b", weight: 3 }] };
  expect(textOf(fitted(field("endpoints", "list"), entry), entry)).toBe('["http://a",{"url":"http://b","weight":3}]');
});

test("edits to neighbouring lines merge, and those to one line are both kept", () => {
  expect(merge("a\nb\nc", "A\nb\nc", "a\nB\nc", "theirs")).toBe("A\nB\nc");
  expect(merge("a\nb", "a\nmine", "a\nother", "theirs")).toBe("a\n<<<<<<< yours\nmine\n=======\nother\n>>>>>>> theirs");
});

test("the editor knows its place in blocks, lists and brackets", () => {
  const at = (text: string) => placeAfter(text.split("\n"));
  expect(at("limits: {}\nroutes:\n  a:\n    upstream: x\n\n    ")).toEqual({ path: ["routes", "a"], inValue: false });
  expect(at("routes:\n  a: { match: { prefix: /, ")).toEqual({ path: ["routes", "a", "match"], inValue: false });
  expect(at("routes:\n  a: { match: {}, auth: [jwt, ")).toEqual({ path: ["routes", "a", "auth"], inValue: true });
  expect(at("jwt:\n  - issuer: x\n    ")).toEqual({ path: ["jwt"], inValue: false });
  expect(at("routes: # a ")).toBeUndefined();
  const text = "limits:\n  a: {}\nroutes:\n  b:\n    a: 1\n  a: here\n";
  expect(text.slice(offsetOf(text, ["routes", "a", "missing"]))).toBe("a: here\n");
});

test("a plot tells a second without traffic from one of which nothing is known", () => {
  const at = (second: number) => new Date(second * 1000).toISOString();
  const point = (second: number) => ({ ...noTraffic, requests: second, time: at(second) });
  const history = {
    from: at(45),
    to: at(105),
    kept_since: at(101),
    total: noTraffic,
    groups: [],
    points: [point(101)],
    nodes: 1,
    omitted: 0,
  };
  const { steps, times } = timeline(lastMinute, history, history.points, [point(106)]);
  expect(times).toHaveLength(60);
  expect(steps.slice(-7).map((step) => step?.requests)).toEqual([undefined, 101, 0, 0, undefined, undefined, 106]);
});

test("proven harm is never called fine, though a small step's margin is wide enough for it", () => {
  const of = (lower: number, upper: number, overall = 0) =>
    conclusion({ baseline: 0, candidate: 0, alarm: 0, margin: 0.5, lower, upper, overall });
  expect(of(-0.1, 0.4)).toEqual(["good", "Within the margin."]);
  expect(of(-0.1, 0.6)).toEqual(["plain", "Not known yet."]);
  expect(of(-0.1, 0.4, 0.6)).toEqual(["plain", "Not known yet: over all requests it is +60 points."]);
  expect(of(0.25, 0.4)).toEqual(["warn", "Worse, though within this step's margin."]);
  expect(of(0.25, 0.6)).toEqual(["warn", "Worse, perhaps beyond this step's margin."]);
  expect(of(0.55, 0.6)).toEqual(["bad", "Worse."]);
});

test("only none is 0%, and only all is 100%", () => {
  expect([0, 0.00001, 0.999, 0.99946, 0.99999, 1].map(percent)).toEqual(["0%", "<0.01%", "99.9%", ">99.9%", ">99.9%", "100%"]);
});
