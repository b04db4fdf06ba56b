import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "@playwright/test";
import type { Schemas } from "../../src/api/types";
import { test } from "../support/gateway";
import { Process } from "../support/process";
import { shop } from "../support/steps";

test("a banner tells of Redis being down, and of settings that are saved and not live", async ({ page, start }) => {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-redis-"));
  const socket = join(folder, "socket");
  const redis = new Process("redis-server", ["--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]);
  try {
    await redis.printed(/ready to accept connections/i);
    const gateway = await start(`redis: { url: "unix://${socket}" }\n${shop.replace("headers: false", "scope: global")}`);
    await gateway.open(page, "/config/nodes");
    await expect(page.getByRole("row", { name: /up to date 1 1 .* up in process/ })).toBeVisible();

    await redis.stop();
    await gateway.call("/orders");
    const sound = gateway.onDisk();
    writeFileSync(gateway.file, sound.replace("2/h", "often"));
    await expect(page.getByText(/^Redis is down/)).toBeVisible();
    await expect(page.getByText(/^The saved settings are not live/)).toBeVisible();
    await expect(page.getByRole("row", { name: /saved is not live .* down in process/ })).toBeVisible();

    writeFileSync(gateway.file, sound);
    await expect(page.getByText(/^The saved settings are not live/)).toBeHidden();
  } finally {
    await redis.stop();
    rmSync(folder, { recursive: true });
  }
});

test("a banner tells of a node that lags", async ({ page, start }) => {
  const gateway = await start(shop);
  // A real node catches up within a second, so its answer is changed on the way.
  await page.route("**/api/v1/nodes", async (route) => {
    const json: Schemas["Fleet"] = JSON.parse((await gateway.api("GET", "/nodes")).body);
    for (const node of json.nodes ?? []) node.config.saved++;
    await route.fulfill({ json });
  });
  await gateway.open(page, "/");
  await expect(page.getByText(/^The latest change has not reached/)).toBeVisible();
  await page.getByRole("link", { name: "See the nodes" }).click();
  await expect(page.getByRole("row", { name: /behind 2 1/ })).toBeVisible();
  await page.unrouteAll({ behavior: "wait" });
  await expect(page.getByText(/^The latest change has not reached/)).toBeHidden();
});
