import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { Process } from "../support/process";
import { button, card, inDialog, saveDiff, shop } from "../support/steps";

test("three nodes on NATS are one fleet, and what is missing of it is said", async ({ page, start }) => {
  const store = mkdtempSync(join(tmpdir(), "tidegate-nats-"));
  const nats = new Process("nats-server", ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", store]);
  const shoot = (name: string) => page.screenshot({ path: `screenshots/fleet/${name}.png`, fullPage: true });
  try {
    const [address] = await nats.printed(/client connections on (\S+)[\s\S]*Server is ready/);
    const settings = `source: nats\nnats: { url: "nats://${address}" }\n${shop}`;
    const nodes = [await start(settings), await start(settings), await start(settings)] as const;
    for (const node of nodes) for (let i = 0; i < 3; i++) await node.call("/orders", { "X-User-Id": "heavy" });

    await nodes[0].open(page, "/");
    await expect(card(page, /needs a look/)).toContainText(/whole fleet, 3 nodes.*per-user refused 3 requests/);
    await button(page, "Lift…").click();
    await inDialog(page, "Override").click();
    await expect.poll(async () => (await nodes[2].call("/orders", { "X-User-Id": "heavy" })).status).toBe(200);

    await nodes[0].open(page, "/config/nodes?edit=limits/per-user");
    await page.getByLabel("Rate").fill("5/h");
    await inDialog(page, "Review").click();
    await saveDiff(page, "+    rate: 5/h");
    await expect(page.getByRole("row", { name: /up to date 2 2/ })).toHaveCount(3);

    await nodes[2].stop();
    await expect(page.getByText(/^No word from/)).toBeVisible();
    await shoot("nodes");
    await nodes[0].open(page, "/limits/per-user?key=heavy");
    await expect(card(page, "Keys refused most")).toContainText("2 of 3 nodes");
    await expect(card(page, "Usage").getByRole("listitem")).toHaveCount(2);
    await shoot("limit");

    await nats.stop();
    await expect(page.getByText(/^NATS is down/)).toBeVisible();
    await expect(button(page, "Lift for all…")).toHaveAccessibleDescription(/NATS is unreachable/);
    await nodes[0].open(page, "/");
    await expect(card(page, "Traffic")).toContainText(/Live.*this node only/);
    await expect(page.getByRole("heading", { name: /cannot be told/ })).toBeVisible();
    await expect(card(page, "Busiest routes")).toContainText(/Not available.*NATS is unreachable/);
    await shoot("without-nats");
    await expectAccessible(page);
  } finally {
    await nats.stop();
    rmSync(store, { recursive: true });
  }
});
