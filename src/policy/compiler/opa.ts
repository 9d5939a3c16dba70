import { execFile } from "node:child_process";
import { mkdir, mkdtempDisposable, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { PACKAGE_ROOT } from "../../shared/release.ts";

/** Pinned, because the compiler's output determines the bundle version. scripts/install-tools.sh installs this version. */
export const OPA_VERSION = "1.17.0";

const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 256 * 2 ** 20;

export interface OpaRun {
  ok: boolean;
  stdout: string;
  stderr: string;
}

/** Runs opa in `cwd`. A nonzero exit code sets `ok` to false. Rejects if opa cannot start or is killed. */
export function runOpa(args: string[], cwd: string): Promise<OpaRun> {
  const env = { ...process.env, PATH: [join(PACKAGE_ROOT, ".cache", "bin"), process.env.PATH].join(delimiter) };
  return new Promise((resolve, reject) => {
    execFile("opa", args, { cwd, env, timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES }, (error, stdout, stderr) => {
      if (!error || typeof error.code === "number") resolve({ ok: !error, stdout, stderr });
      else if (error.code === "ENOENT") {
        const message = `This policy has Rego to compile, which needs opa ${OPA_VERSION}. Put it on PATH, or run ${join(PACKAGE_ROOT, "scripts", "install-tools.sh")}.`;
        reject(new WardenError("opa_missing", message));
      } else {
        const reason = error.killed ? `it was stopped after ${TIMEOUT_MS / 1000} s` : getErrorMessage(error);
        reject(new WardenError("opa_failed", `"opa ${args[0]}" did not finish: ${reason}.`));
      }
    });
  });
}

/** Whether the pinned version of opa can be run. */
export async function isOpaInstalled(): Promise<boolean> {
  try {
    return (await runOpa(["version"], tmpdir())).stdout.includes(`Version: ${OPA_VERSION}\n`);
  } catch (error) {
    if (error instanceof WardenError && error.code === "opa_missing") return false;
    throw error;
  }
}

export function createOpaError(command: string, run: OpaRun): WardenError {
  const output = (run.stderr || run.stdout).trim().slice(0, 2000);
  return new WardenError("opa_failed", `"opa ${command}" failed. Warden expects opa ${OPA_VERSION}. Output: ${output}`);
}

export async function writeFiles(dir: string, files: Readonly<Record<string, string>>): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), text);
  }
}

/** Runs `work` in a temporary directory that contains `files`. Paths are compiled into the WASM, so keep them relative. */
export async function runInWorkspace<T>(
  files: Readonly<Record<string, string>>,
  work: (dir: string) => Promise<T>,
): Promise<T> {
  await using workspace = await mkdtempDisposable(join(tmpdir(), "warden-rego-"));
  await writeFiles(workspace.path, files);
  return await work(workspace.path);
}
