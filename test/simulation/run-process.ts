import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { RunReport } from "./simulate.ts";

const RUN_PATH = fileURLToPath(new URL("run.ts", import.meta.url));

/** Runs the simulator in a new process, because it replaces global timers and modules. Throws if that process throws. */
export async function* streamReports(args: string[]): AsyncIterable<RunReport> {
  const child = spawn(process.execPath, [RUN_PATH, "--json", ...args], { stdio: ["ignore", "pipe", "pipe"] });
  const killChild = () => void child.kill();
  process.once("exit", killChild);
  const ended = Promise.all([text(child.stderr), once(child, "close")]);
  for await (const line of createInterface({ input: child.stdout })) yield JSON.parse(line);
  const [stderr, [status, signal]] = await ended;
  process.off("exit", killChild);
  // A violation also gives the status 1.
  if (status !== 0 && (stderr || status !== 1))
    throw new Error(`The simulator (${args.join(" ")}) ended with ${status ?? signal}.\n${stderr}`);
}

export function runSimulator(...args: string[]): Promise<RunReport[]> {
  return Array.fromAsync(streamReports(args));
}
