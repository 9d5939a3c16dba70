import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "./root.ts";

/** Node's arguments for the CLI. It runs from the sources, or from the build if WARDEN_TEST_BUILT is set. */
export const CLI = process.env.WARDEN_TEST_BUILT ? [join(ROOT, "dist/cli/main.js")] : [join(ROOT, "src/cli/main.ts")];

export type Env = Record<string, string | undefined>;

/** The inherited environment, without the settings of any Warden that the developer runs. */
const BASE_ENV: Env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(WARDEN_(?!TEST)|KAFKA_|DATABASE_URL)/.test(name)),
);

export interface CliResult {
  status: number;
  stdout: string;
  stderr: string;
}

export function runCli(args: string[], options: { env?: Env; input?: string; cwd?: string } = {}): Promise<CliResult> {
  return new Promise((resolve) => {
    const settings = { env: { ...BASE_ENV, ...options.env }, cwd: options.cwd, maxBuffer: 2 ** 28 };
    const child = execFile(process.execPath, [...CLI, ...args], settings, (_, stdout, stderr) =>
      resolve({ status: child.exitCode ?? -1, stdout, stderr }),
    );
    child.stdin?.end(options.input);
  });
}

/** Starts a long-running command, and resolves when it has printed that it is ready. */
export async function startProcess(args: string[], env: Env, cli = CLI) {
  const child = spawn(process.execPath, [...cli, ...args, "--json"], {
    env: { ...BASE_ENV, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let logOutput = "";
  child.stderr.on("data", (chunk) => (logOutput = (logOutput + String(chunk)).slice(-1_000_000)));
  const exited = once(child, "close");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited.then(() => ["{}"])]);
  const started = JSON.parse(line);
  if (!(started.url ?? started.running)) {
    throw new Error(`warden ${args[0]} did not start: ${await exited.then(() => logOutput)}`);
  }
  return { child, exited, getLogs: () => logOutput, started };
}
