// Starts the processes that the demo scenario needs, using the same CLI commands as a user.
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const resolvePath = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const CLI_ARGS = process.argv.includes("--source")
  ? [...process.execArgv, resolvePath("../../src/cli/main.ts")]
  : [resolvePath("../../dist/cli/main.js")];

export class DemoEnvironment {
  readonly homeDirectory = mkdtempSync(join(tmpdir(), "warden-demo-"));
  readonly ledgerPath = join(this.homeDirectory, "ledger.csv");
  url = "";
  readonly #processes: { child: ChildProcess; exited: Promise<unknown> }[] = [];

  /** Runs a CLI command to completion and returns its standard output. */
  async runCli(args: string[], token?: string): Promise<string> {
    const env = { ...this.#buildEnv(), WARDEN_TOKEN: token };
    return (await promisify(execFile)(process.execPath, [...CLI_ARGS, ...args], { env })).stdout.trim();
  }

  issueToken(role: string, subject: string): Promise<string> {
    return this.runCli(["token", "--role", role, "--subject", subject]);
  }

  async startService(): Promise<void> {
    this.url = await this.#startProcess(["serve", "--json", "--policy", resolvePath("../policy")]);
  }

  /** Starts a proxy for the bank and returns its URL. The short timeout keeps the timeout step of the demo fast. */
  startProxy(surface: string): Promise<string> {
    const bank = [process.execPath, ...process.execArgv, resolvePath("../bank/server.ts"), "--ledger", this.ledgerPath];
    const options = ["--surface", surface, "--config", resolvePath("../bank/proxy.yaml"), "--timeout", "2"];
    return this.#startProcess(["proxy", "--json", "--listen", "0", ...options, "--", ...bank]);
  }

  async close(): Promise<void> {
    for (const { child, exited } of this.#processes.reverse()) {
      child.kill();
      await exited;
    }
    rmSync(this.homeDirectory, { recursive: true, force: true });
  }

  async #startProcess(args: string[]): Promise<string> {
    const child = spawn(process.execPath, [...CLI_ARGS, ...args], {
      env: this.#buildEnv(),
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(child, "exit");
    this.#processes.push({ child, exited });
    const [line] = (await Promise.race([once(createInterface(child.stdout), "line"), exited.then(() => ["{}"])])) as [
      string,
    ];
    const { url } = JSON.parse(line) as { url?: string };
    if (!url) throw new Error(`warden ${args[0]} did not start.`);
    return url;
  }

  /** Omits the user's Warden settings, so that the demo cannot connect to a real database or broker. */
  #buildEnv(): NodeJS.ProcessEnv {
    const { PATH, HOME, TMPDIR } = process.env;
    return {
      PATH,
      HOME,
      TMPDIR,
      WARDEN_HOME: this.homeDirectory,
      WARDEN_PORT: "0",
      WARDEN_URL: this.url,
      WARDEN_LOG_LEVEL: "error",
    };
  }
}
