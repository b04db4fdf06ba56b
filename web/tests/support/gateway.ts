import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect, type Page } from "@playwright/test";
import { watchForFaults } from "./checks";
import { type Process, tidegate } from "./process";

export const tokens = { admin: "admin+token", colleague: "colleague-token", viewer: "viewer-token" };

const nodeSettings = `listen: 127.0.0.1:0
access_log: off
protect: off
admin:
  listen: 127.0.0.1:0
  token: ${tokens.admin}
  tokens:
    colleague: { role: admin, token: ${tokens.colleague} }
    on-call: { role: viewer, token: ${tokens.viewer} }
`;

/** A real node, in a folder of its own. */
export class Gateway {
  private readonly folder = mkdtempSync(join(tmpdir(), "tidegate-console-"));
  readonly file = join(this.folder, "tidegate.yaml");
  private process?: Process;
  admin = "";
  url = "";

  constructor(settings: string) {
    writeFileSync(this.file, nodeSettings + settings);
  }

  async start() {
    this.process = tidegate("run", "-c", this.file);
    const addresses = await this.process.printed(/msg=node\.started admin=(\S+) listen=(\S+)\s/);
    [this.admin = "", this.url = ""] = addresses.map((address) => `http://${address}`);
  }

  stop = () => this.process?.stop();

  /** Starts it again at the address that the console has. */
  async restart() {
    writeFileSync(this.file, this.onDisk().replace("  listen: 127.0.0.1:0", `  listen: ${new URL(this.admin).host}`));
    await this.start();
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }

  onDisk = () => readFileSync(this.file, "utf8");

  open = (page: Page, path: string, token = tokens.admin) => page.goto(`${this.admin}${path}#token=${token}`);

  /** Sends a request as a caller. */
  async call(path: string, headers: Record<string, string> = {}) {
    const response = await fetch(this.url + path, { headers });
    return { status: response.status, body: await response.text(), header: (name: string) => response.headers.get(name) ?? "" };
  }

  /** Calls the API as another operator. */
  async api(method: string, path: string, body?: string, token = tokens.colleague) {
    const response = await fetch(`${this.admin}/api/v1${path}`, {
      method,
      body,
      headers: { Authorization: `Bearer ${token}`, "If-Match": "*", "Content-Type": "application/json" },
    });
    return { status: response.status, body: await response.text() };
  }

  /** Changes one setting as another operator. */
  async set(path: string, value: string) {
    const { status, body } = await this.api("PATCH", "/config", JSON.stringify({ edits: [{ path: path.split("."), value }] }));
    expect(status, body).toBe(200);
  }
}

/** `start` runs a node on some settings, in which SERVICE is the address of one that answers with its path. */
export const test = base.extend<{ start: (settings: string) => Promise<Gateway> }>({
  start: async ({ page }, use) => {
    const faults = watchForFaults(page);
    const service = createServer((request, response) => response.end(`served ${request.url}`)).listen(0, "127.0.0.1");
    await once(service, "listening");
    const started: Gateway[] = [];
    await use(async (settings) => {
      const gateway = new Gateway(settings.replaceAll("SERVICE", `http://127.0.0.1:${(service.address() as AddressInfo).port}`));
      started.push(gateway);
      await gateway.start();
      return gateway;
    });
    await Promise.all(started.map((gateway) => gateway.remove()));
    service.close();
    expect(faults).toEqual([]);
  },
});
