import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { button, card, inDialog, saveDiff, shop } from "../support/steps";

test("a route is added after a rejected try, called, and rolled back", async ({ page, start }) => {
  const gateway = await start(shop);
  const original = gateway.onDisk();
  await gateway.open(page, "/routes");
  await button(page, "Add route").click();
  await page.getByLabel("Name").fill("orders");
  await page.getByLabel("Path prefix").fill("/hello");
  await page.getByLabel("Upstream", { exact: true }).selectOption("app");
  await page.getByLabel("Timeout").fill("soon");
  await inDialog(page, "Review").click();
  await expect(page.getByRole("alert")).toContainText("Another route is named orders");

  await page.getByLabel("Name").fill("hello");
  await inDialog(page, "Review").click();
  await expect(page.getByLabel("Timeout")).toHaveAccessibleDescription(/"soon"/);
  await expect(page.getByLabel("Path prefix")).toHaveValue("/hello");
  await expectAccessible(page);
  expect(gateway.onDisk()).toBe(original);

  await page.getByLabel("Timeout").fill("5s");
  await inDialog(page, "Review").click();
  await saveDiff(page, "+    match: { prefix: /hello }");
  expect((await gateway.call("/hello/you")).body).toBe("served /hello/you");
  await expect(card(page, "Chain")).toContainText("1 answered");

  await gateway.open(page, "/config/history");
  await page.getByRole("link", { name: "Revision 1" }).click();
  await inDialog(page, "Roll back to this…").click();
  await saveDiff(page, "-  hello:", "Roll back");
  await expect(page.getByRole("table")).toContainText("rolled back to revision 1");
  expect((await gateway.call("/hello/you")).status).toBe(404);
  expect(gateway.onDisk()).toBe(original);
});

test("a form changes only what was typed, and keeps that through a conflict", async ({ page, start }) => {
  const gateway = await start(shop);
  const original = gateway.onDisk();
  for (const entry of ["routes/orders", "upstreams/app", "limits/per-user"]) {
    await gateway.open(page, `/config?edit=${entry}`);
    await inDialog(page, "Review").click();
    await expect(page.getByRole("dialog")).toContainText("Nothing to save");
  }
  await inDialog(page, "Back").click();
  await page.getByLabel("Rate").fill("9/h");
  await gateway.set("limits.per-user.key", "ip");
  await inDialog(page, "Review").click();
  await expect(page.getByRole("dialog")).toContainText("colleague saved revision 2");
  await expect(page.getByRole("figure", { name: "The other change" })).toContainText("+    key: ip");
  await expect(page.getByLabel("Rate")).toHaveValue("9/h");

  await inDialog(page, "Keep both changes").click();
  await expect(page.getByLabel("Counted by")).toHaveValue("ip");
  await inDialog(page, "Review").click();
  await saveDiff(page, "+    rate: 9/h   # low on purpose");
  expect(gateway.onDisk()).toBe(original.replace("2/h", "9/h").replace("header:X-User-Id", "ip"));
});

test("a consumer's key is shown once, works, and is revoked", async ({ page, start }) => {
  const gateway = await start(shop);
  await gateway.open(page, "/consumers");
  await button(page, "Add consumer").click();
  await page.getByLabel("Name").fill("acme");
  await page.getByLabel("Tier").fill("gold");
  await inDialog(page, "Review").click();
  await saveDiff(page, "sha256:");
  const key = await page.getByText(/^tg_/).innerText();
  // The browser asks first, and Playwright answers no.
  await page.keyboard.press("Escape");
  await expect(page.getByText(key)).toBeVisible();
  await inDialog(page, "I have saved it").click();
  expect(gateway.onDisk()).not.toContain(key);

  await gateway.set("routes.orders.auth", "api_key");
  expect((await gateway.call("/orders", { "X-Api-Key": key })).status).toBe(200);
  await expect(card(page, "Routes that they call").getByRole("row", { name: "orders 1 0 0" })).toBeVisible();
  await expect(page.getByText(key)).toHaveCount(0);
  await expectAccessible(page);

  await button(page, "Revoke…").click();
  await saveDiff(page, "keys: []", "Revoke");
  await expect(page.getByText("They have no key")).toBeVisible();
  expect((await gateway.call("/orders", { "X-Api-Key": key })).status).toBe(401);
});

test("what is typed while the diff is on its way is not saved unseen", async ({ page, start }) => {
  const gateway = await start(shop);
  await gateway.open(page, "/limits?edit=limits/per-user");
  await page.getByLabel("Rate").fill("9/h");
  await page.route(
    /dry_run=true/,
    async (route) => {
      await page.getByLabel("Rate").fill("900/h");
      await route.continue();
    },
    { times: 1 },
  );
  const answered = page.waitForResponse(/dry_run=true/);
  await inDialog(page, "Review").click();
  await answered;
  await inDialog(page, "Review").click();
  await saveDiff(page, "+    rate: 900/h");
});
