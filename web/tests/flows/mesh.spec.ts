import { writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { card, inDialog } from "../support/steps";

test("a rule of the rate limit service is found, lifted and shown as a limit", async ({ page, start }, info) => {
  const rules = info.outputPath("mesh.yaml");
  writeFileSync(rules, "domain: mesh\ndescriptors: [{ key: path, value: /a/*, rate_limit: { unit: year, requests_per_unit: 1 } }]");
  const gateway = await start(`rls: { listen: 127.0.0.1:0, rules: ${JSON.stringify(rules)} }`);
  const { rls } = JSON.parse((await gateway.api("GET", "/status")).body);
  const body = JSON.stringify({ domain: "mesh", descriptors: [{ entries: [{ key: "path", value: "/a/1" }] }] });
  const ask = async () => (await fetch(`http://${rls}/json`, { method: "POST", body })).status;
  for (const status of [200, 429]) expect(await ask()).toBe(status);

  await gateway.open(page, "/");
  const finding = page.getByRole("listitem").filter({ hasText: "rls/mesh/path=/a/* refused 1 request" });
  await finding.getByRole("button", { name: "Lift…" }).click();
  await inDialog(page, "Override").click();
  await expect(card(page, "Temporary changes in effect")).toContainText("for /a/1");
  expect(await ask()).toBe(200);

  await page.getByRole("link", { name: "Limits", exact: true }).click();
  await page.getByRole("link", { name: "rls/mesh/path=/a/*" }).click();
  await page.reload();
  await expect(card(page, "Keys refused most")).toContainText("/a/1");
  await expect(page.getByRole("button", { name: /Edit/ })).toHaveCount(0);
  await expectAccessible(page);
});
