import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";

/** A program that a test runs. */
export class Process {
  private readonly child: ChildProcess;
  private readonly closed: Promise<unknown>;
  private output = "";

  constructor(program: string, args: string[]) {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OTEL|TIDEGATE)_/.test(name)));
    this.child = spawn(program, args, { env: { ...env, GORACE: "atexit_sleep_ms=0" }, stdio: ["ignore", "pipe", "pipe"] });
    this.closed = once(this.child, "close").catch((error: Error) => this.hear(error.message));
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.on("data", (chunk) => this.hear(String(chunk)));
  }

  private hear(text: string) {
    this.output += text;
    this.child.emit("heard");
  }

  /** Waits until it has printed something. */
  async printed(pattern: RegExp): Promise<string[]> {
    for (let ended = false; ; ) {
      const found = pattern.exec(this.output);
      if (found) return found.slice(1);
      if (ended) throw new Error(`${this.child.spawnfile} ended without printing ${pattern}:\n${this.output}`);
      ended = await Promise.race([once(this.child, "heard").then(() => false), this.closed.then(() => true)]);
    }
  }

  async stop(signal: NodeJS.Signals = "SIGKILL") {
    this.child.kill(signal);
    await this.closed;
    if (this.output.includes("DATA RACE")) throw new Error(this.output);
  }
}

export function tidegate(...args: string[]): Process {
  if (!process.env.TIDEGATE_BIN) throw new Error("TIDEGATE_BIN does not name the binary to test; run `make console-test`.");
  return new Process(process.env.TIDEGATE_BIN, args);
}
