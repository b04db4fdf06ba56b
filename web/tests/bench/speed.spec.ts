import { expect, type Page } from "@playwright/test";
import { firstLoadBytes } from "../support/checks";
import { test } from "../support/gateway";
import { inDialog, shop } from "../support/steps";

const [routeCount, rounds] = [5000, 5];

/** Prints the median time of a step. It includes Playwright's own delay in acting and in noticing the result. */
async function measure(what: string, step: (round: number) => Promise<unknown>, prepare?: (round: number) => Promise<unknown>) {
  const times: number[] = [];
  for (let round = 0; round < rounds; round++) {
    await prepare?.(round);
    const began = performance.now();
    await step(round);
    times.push(performance.now() - began);
  }
  console.log(`${what}: ${times.sort((a, b) => a - b)[rounds >> 1]?.toFixed()} ms`);
}

const firstName = (page: Page, name: string) =>
  page.waitForFunction((wanted) => document.querySelector("td.column-name")?.textContent === wanted, name);

test("the first load, and 5,000 routes that all have traffic", async ({ page, start }) => {
  const routes = Array.from({ length: routeCount }, (_, i) => `  r${i}: { match: { prefix: /r${i} }, upstream: app, limits: [wide] }\n`);
  const gateway = await start(shop.replace("limits:\n", "limits:\n  wide: { rate: 100000/s }\n") + routes.join(""));
  console.log(`First load: ${await firstLoadBytes(page, () => gateway.open(page, "/"))} bytes`);
  for (let from = 0; from < routeCount; from += 20) await Promise.all(Array.from({ length: 20 }, (_, i) => gateway.call(`/r${from + i}`)));

  await measure(
    "Opening /routes, with its counts",
    async () => {
      await page.goto(`${gateway.admin}/routes`);
      await page.waitForFunction(() => /1 arrived.*1 passed/.test(document.querySelector("tbody")?.textContent ?? ""));
    },
    () => page.goto("about:blank"),
  );
  await measure("Sorting", async (round) => {
    await page.locator("th.column-name button").click();
    await firstName(page, round % 2 ? "orders" : "r4999");
  });
  await measure("Filtering", async (round) => {
    await page.getByLabel("Filter routes").fill(`r432${round}`);
    await firstName(page, `r432${round}`);
  });
  await gateway.open(page, "/routes?edit=routes/r77");
  await measure(
    "The diff of an edit",
    async () => {
      await inDialog(page, "Review").click();
      await page.waitForFunction(() => document.querySelector(".diff-added"));
    },
    async (round) => {
      if (round > 0) await inDialog(page, "Back").click();
      await page.getByLabel("Timeout").fill(`${round + 1}s`);
    },
  );
  await expect(page.getByRole("figure", { name: "Your change" })).toContainText(`timeout: ${rounds}s`);
});
