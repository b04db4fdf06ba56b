import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = (program: string) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));

const chromium = process.env.CHROMIUM ?? ["chromium", "chromium-browser"].flatMap(onPath).find(existsSync);
if (!chromium) throw new Error("Chromium is not on PATH. Install it, or name a browser like it in $CHROMIUM.");

export default defineConfig({
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  reporter: "list",
  // These only bound a failure. Every test waits for conditions.
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1360, height: 860 },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: chromium,
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
      ],
    },
  },
  projects: [
    { name: "flows", testDir: "tests/flows" },
    { name: "bench", testDir: "tests/bench" },
    // One test goes through some twenty views.
    { name: "sweep", testDir: "tests/sweep", timeout: 600_000 },
  ],
});
