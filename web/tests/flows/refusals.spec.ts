import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { button, card, inDialog, shop, tabTo } from "../support/steps";

test("from 429s to the rule, the caller and a temporary fix", async ({ page, start }) => {
  const gateway = await start(shop);
  const as = (user: string) => gateway.call("/orders", { "X-User-Id": user });
  for (const status of [200, 200, 429, 429]) expect((await as("heavy")).status).toBe(status);
  await as("light");

  await gateway.open(page, "/");
  const finding = page.getByRole("listitem").filter({ hasText: "Limit per-user refused 2 requests" });
  await expect(finding).toContainText(/429 rate_limited.*100% were from heavy/);
  await expectAccessible(page);
  // The fix takes the keyboard alone.
  const lift = finding.getByRole("button", { name: "Lift…" });
  await tabTo(lift);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("Only heavy");
  await page.keyboard.press("Escape");
  await expect(lift).toBeFocused();
  await page.keyboard.press("Enter");
  await tabTo(inDialog(page, "Override"));
  await page.keyboard.press("Enter");
  await expect(card(page, "Temporary changes in effect")).toContainText("Overrode per-user for heavy: 10 times the amount, for 1h");
  expect((await as("heavy")).status).toBe(200);
  for (const status of [200, 429]) expect((await as("light")).status).toBe(status);

  await button(page, "End now").click();
  await expect(card(page, "Temporary changes in effect")).toBeHidden();
  const refused = await as("heavy");
  expect(refused.status).toBe(429);

  await page.getByRole("link", { name: "Requests", exact: true }).click();
  await page.getByLabel("Request id").fill(`X-Request-Id: ${refused.header("X-Request-Id")}`);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("per-user allows 2/h for each header:X-User-Id, and this one is heavy");
  await expectAccessible(page);
  await page.getByRole("link", { name: "See its usage" }).click();
  await expect(card(page, "Usage")).toContainText("heavy may use 2/h");
  await expectAccessible(page);
  await card(page, "Usage").getByRole("button", { name: "Reset…" }).click();
  await inDialog(page, "Reset").click();
  await expect(card(page, "Usage")).toContainText("0 of 2");
  for (const status of [200, 200, 429]) expect((await as("heavy")).status).toBe(status);
  await card(page, "Usage").getByRole("button", { name: "Top up…" }).click();
  await page.getByLabel("Amount").fill("1");
  await inDialog(page, "Top up").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  for (const status of [200, 429]) expect((await as("heavy")).status).toBe(status);
});

test("markup in a header is shown as text", async ({ page, start }) => {
  const gateway = await start(shop);
  const [user, id] = ["<img src=x onerror=alert(1)>", "<b>bold</b>&#%25"];
  for (let i = 0; i < 2; i++) await gateway.call("/orders", { "X-User-Id": user });
  await gateway.call("/orders", { "X-User-Id": user, "X-Request-Id": id });

  await gateway.open(page, "/requests?status=429");
  await page.getByRole("link", { name: "GET /orders" }).click();
  await expect(page.getByRole("dialog").getByText(id, { exact: true })).toBeVisible();
  await expect(page.getByRole("dialog").getByText(user, { exact: true })).toBeVisible();
  await expect(page.locator("main").locator("img, b")).toHaveCount(0);
  await page.getByRole("link", { name: "See its usage" }).click();
  await expect(page.getByRole("table", { name: "keys" }).getByText(user, { exact: true })).toBeVisible();
  await expect(page.locator("main").locator("img, b")).toHaveCount(0);
});

test("a forced breaker shows in the chain, the live records and an explanation", async ({ page, start }) => {
  const gateway = await start(shop);
  await gateway.call("/orders");
  await gateway.open(page, "/upstreams/app");
  await expect(card(page, "Learned limit")).toContainText("Not shedding");
  await button(page, "Force open…").click();
  await page.getByLabel("For how long").fill("soon");
  await inDialog(page, "Force open").click();
  await expect(page.getByRole("alert")).toContainText("For");
  await page.getByLabel("For how long").fill("1h");
  await inDialog(page, "Force open").click();
  await expect(card(page, "Breakers")).toContainText("held open");
  await expectAccessible(page);

  await page.getByRole("link", { name: "Requests", exact: true }).first().click();
  await button(page, "Refused").click();
  await expect(page.getByText("No recent request matches")).toBeVisible();
  await gateway.call("/orders");
  await expect(page.getByRole("table", { name: "records" })).toContainText("breaker_open");
  await expect(page).toHaveURL(/outcome=refused/);

  await page.getByRole("link", { name: "What would happen?" }).click();
  await page.getByLabel("URL or path").fill("/orders/7");
  await button(page, "Explain").click();
  await expect(card(page, "What would happen")).toContainText("503breaker_open");

  await page.getByRole("link", { name: "Routes", exact: true }).click();
  const steps = page.getByRole("table", { name: "routes" }).getByRole("listitem");
  await expect(steps).toHaveText([
    /2 arrived/,
    /per-user.*2 passed/,
    /Shedder.*1 passed/,
    /Breaker.*1 passed.*1 breaker_open/,
    /1 answered/,
  ]);
  await expectAccessible(page);
});

test("a consumer whom a token names has their own page, whatever is in the name", async ({ page, start }) => {
  const gateway = await start(shop);
  for (const name of ["a/b?c#d é", "a%2Fb"]) {
    await gateway.open(page, `/consumers/${encodeURIComponent(name)}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Consumers / ${name}`);
  }
});
