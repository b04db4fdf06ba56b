import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { button, card, inDialog } from "../support/steps";

const withCanary = (canary: string) => `
upstreams:
  app:
    releases: { stable: { endpoints: [SERVICE] }, v2: { endpoints: [SERVICE] } }
    canary: { baseline: stable, sticky: header:X-User-Id, ${canary} }
routes:
  all: { match: { prefix: / }, upstream: app }
`;

const users = Array.from({ length: 40 }, (_, i) => `user-${i}`);

test("a rollout is paused on its page, aborted with one click from any other, and promoted only by force", async ({ page, start }) => {
  const gateway = await start(withCanary("rollout: { candidate: v2, steps: [50%, 100%], hold: 1h }"));
  const served = async () =>
    new Set(await Promise.all(users.map(async (user) => (await gateway.call("/", { "X-User-Id": user })).header("X-Release-Tag"))));
  await gateway.open(page, "/releases/app");
  await expect(page.getByRole("list", { name: "Decisions" })).toContainText("Started at 50%");
  expect(await served()).toEqual(new Set(["stable", "v2"]));
  await expect(page.getByRole("table", { name: "Evidence" })).toContainText("Not known yet");
  await expect(page.getByRole("row", { name: /^Lagging replies/ })).toContainText(/Over 1.5 times the median of stable.*\d+ of \d+/);
  await button(page, "Pause").click();
  await expect(card(page, /^Rollout from/)).toContainText("It is paused; harm still rolls it back, and Start lets it go on");
  await expectAccessible(page);

  await page.getByRole("link", { name: "Limits" }).click();
  await button(page, "Abort the rollout of app").click();
  await expect(card(page, "Rollouts under way")).toBeHidden();
  expect(await served()).toEqual(new Set(["stable"]));
  await page.getByRole("link", { name: "Releases" }).click();
  await expect(page.getByRole("table")).toContainText("rolled back Aborted by admin");

  await page.getByRole("link", { name: "app", exact: true }).click();
  await button(page, "Promote…").click();
  await inDialog(page, "Promote").click();
  await page.getByLabel("Use force").check();
  await inDialog(page, "Promote").click();
  await expect(page.getByRole("list", { name: "Decisions" })).toContainText("Promoted by admin");
  expect(await served()).toEqual(new Set(["v2"]));
});

test("results give data health first and no verdict on few users, and weights change live", async ({ page, start }) => {
  const gateway = await start(withCanary(`weights: { stable: 50, v2: 50 }, goals: [{ name: order, when: 'path == "/buy"' }]`));
  await Promise.all(users.map((user, i) => gateway.call(i % 2 ? "/buy" : "/", { "X-User-Id": user })));
  await gateway.open(page, "/releases/app");
  await expect(card(page, "Results")).toContainText(/The data is sound.*Goal: order.*\d+ of \d+.*(Too few to say|Inconclusive)/);

  await button(page, "Change weights…").click();
  await page.getByLabel("v2", { exact: true }).fill("0");
  await inDialog(page, "Set weights").click();
  await expect(card(page, "Weights, set by an operator").getByRole("row", { name: /^stable 100% 50%/ })).toBeVisible();
});
