import { expect } from "@playwright/test";
import { firstLoadBytes } from "../support/checks";
import { test } from "../support/gateway";
import { button, card, shop } from "../support/steps";

test("the first load is under 300 kB, and every page has its own address", async ({ page, start }) => {
  const gateway = await start(shop);
  const bytes = await firstLoadBytes(page, () => gateway.open(page, "/"));
  expect(bytes).toBeGreaterThan(100_000);
  expect(bytes).toBeLessThan(300_000);
  expect((await fetch(gateway.admin)).headers.get("Content-Security-Policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);

  for (const link of await page.getByRole("navigation", { name: "Pages" }).getByRole("link").all()) {
    await link.click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(await link.innerText());
    expect((await fetch(page.url())).status, page.url()).toBe(200);
  }
});

test("zero, no data and stale differ, and a lost connection recovers", async ({ page, start }) => {
  const gateway = await start(shop);
  await gateway.open(page, "/");
  await expect(page.getByRole("heading", { name: /^Nothing is wrong/ })).toBeVisible();
  const totals = card(page, "Traffic").locator(".stat-value");
  await expect(totals).toHaveText(["0", "0", "0", "—"]);
  await expect(card(page, "Traffic")).toContainText("Last 5 minutes · whole fleet, 1 node");

  await gateway.stop();
  await expect(page.getByRole("alert")).toContainText("Connection lost");
  await expect(card(page, "Traffic")).toContainText("Stale, from");
  await expect(page.getByRole("heading", { name: /^Nothing is wrong/ })).toBeHidden();

  await gateway.restart();
  await gateway.call("/orders");
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(totals.first()).toHaveText("1");
  await expect(card(page, "Traffic")).toContainText("0 in the last second");
  await expect(page.getByText("Stale")).toHaveCount(0);
});

test("5,000 routes are drawn a page at a time, and sorted and filtered by the address", async ({ page, start }) => {
  const routes = Array.from({ length: 5000 }, (_, i) => `  r${i}: { match: { prefix: /r${i} }, upstream: app }\n`);
  const gateway = await start(shop + routes.join(""));
  await gateway.call("/r4321");
  await gateway.open(page, "/routes");
  const names = page.locator("td.column-name");
  await expect(page.getByText("1–25 of 5,001")).toBeVisible();
  await expect(names).toHaveCount(25);
  await button(page, "Requests").click();
  await expect(names.first()).toHaveText("r4321");
  await page.getByLabel("Filter routes").fill("r499");
  await expect(names).toHaveCount(11);
  await page.reload();
  await expect(names).toHaveCount(11);
  await expect(page.getByRole("columnheader", { name: "Requests" })).toHaveAttribute("aria-sort", "descending");
});
