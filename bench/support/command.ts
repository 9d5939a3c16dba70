import type { CliResult } from "../../test/support/cli.ts";

export type CliRunner = (args: string[], env: Record<string, string>) => Promise<CliResult>;

const EXIT_HOOK = "process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))";

/** Runs the CLI with `args`, and returns its JSON output, duration, CPU time and peak memory, including startup. */
export async function measureCommand(run: CliRunner, args: string[], env = {}) {
  const start = performance.now();
  const { stdout, stderr } = await run([...args, "--json"], {
    ...env,
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(EXIT_HOOK)}`,
  });
  const seconds = (performance.now() - start) / 1000;
  const usage = JSON.parse(stderr.trim().split("\n").at(-1)!) as NodeJS.ResourceUsage;
  const output = JSON.parse(stdout);
  if (output.error) throw new Error(output.error.message);
  return { output, seconds, cpuS: (usage.userCPUTime + usage.systemCPUTime) / 1e6, mb: usage.maxRSS / 1024 };
}

export function reportResult(name: string, summary: string, meetsTarget = true): void {
  console.log(`  ${name.padEnd(46)}${summary}${meetsTarget ? "" : "  MISSED"}`);
  if (!meetsTarget) process.exitCode = 1;
}
