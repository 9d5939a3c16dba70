import { watch } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { loadPolicy } from "../../policy/bundle/index.ts";
import { toJunitTests, formatJunitXml, formatSuiteReport } from "../../app/cases/format.ts";
import { testPolicyDirectory } from "../../app/cases/suite.ts";
import { buildPolicyDirectory } from "../../app/policy/read-bundle.ts";
import { listPolicyFiles } from "../../policy/directory.ts";
import { PolicyError } from "../../policy/settings/index.ts";
import { setFindingExitCode, printNote, printResult, type OutputOptions } from "../output.ts";
import { packAndSignBundle } from "./bundles.ts";

/** An editor may save a file in several writes. */
const DEBOUNCE_MS = 100;

/** Creates the parent directory of `file`. Rejects a path inside the policy `directory`, which an extra file would make invalid. */
export async function prepareOutput(directory: string, file: string, option: string): Promise<void> {
  const relativePath = relative(directory, file);
  if (!isAbsolute(relativePath) && !relativePath.split(sep).some((segment) => segment.startsWith("."))) {
    throw new WardenError(
      "invalid_request",
      `${file} is inside the policy directory, which may contain only policy files. Give ${option} a path outside it.`,
    );
  }
  await mkdir(dirname(file), { recursive: true });
}

interface TestOptions extends OutputOptions {
  watch?: boolean;
  junit?: string;
}

async function runSuiteOnce(directory: string, options: TestOptions): Promise<boolean> {
  const report = await testPolicyDirectory(directory).catch(async (error: unknown) => {
    if (options.junit && error instanceof PolicyError) {
      const tests = error.problems.map(({ file, line, message }) => ({
        file,
        line,
        name: "is valid",
        failure: [message],
      }));
      await writeFile(options.junit, formatJunitXml(tests));
    }
    throw error;
  });
  if (options.junit) await writeFile(options.junit, formatJunitXml(toJunitTests(report)));
  printResult(options, report, formatSuiteReport);
  return report.ok;
}

async function runSuiteOnChange(directory: string, options: TestOptions): Promise<never> {
  await listPolicyFiles(directory);
  let change: PromiseWithResolvers<void>;
  // One watcher per directory: on Linux a recursive watcher tracks files, and loses a file that an editor replaces.
  const watchedPaths = new Set<string>();
  for (;;) {
    change = Promise.withResolvers();
    const { directories } = await listPolicyFiles(directory).catch(() => ({ directories: [] }));
    for (const path of directories.filter((path) => !watchedPaths.has(path))) {
      watchedPaths.add(path);
      const watcher = watch(path, (_, name) => {
        // The directory itself was removed. If it is created again, it needs a new watcher.
        if (name === basename(path) && watchedPaths.delete(path)) watcher.close();
        if (!name?.startsWith(".")) change.resolve();
      }).on("error", () => watchedPaths.delete(path));
    }
    await runSuiteOnce(directory, options).catch((error: unknown) => {
      if (!(error instanceof WardenError)) throw error;
      const { code, message, problems } = error as PolicyError;
      printResult(options, { error: { code, message, problems } }, () => message.split("\n").map(escapeInvisible));
    });
    printNote("Waiting for changes.\n");
    await change.promise;
    await sleep(DEBOUNCE_MS);
  }
}

export async function runPolicyTest(directory: string, options: TestOptions): Promise<void> {
  if (options.junit) await prepareOutput(directory, options.junit, "--junit");
  if (options.watch) await runSuiteOnChange(directory, options);
  if (!(await runSuiteOnce(directory, options))) setFindingExitCode();
}

export async function runPolicyBuild(
  directory: string,
  options: OutputOptions & { out: string; key?: string },
): Promise<void> {
  const { bundle } = await buildPolicyDirectory(directory);
  await loadPolicy(bundle);
  const bytes = await packAndSignBundle(bundle, options.key);
  await prepareOutput(directory, options.out, "--out");
  await writeFile(options.out, bytes);
  const buildResult = {
    version: bundle.version,
    file: options.out,
    bytes: bytes.length,
    signed: options.key !== undefined,
  };
  printResult(options, buildResult, ({ version, file, signed }) =>
    escapeInvisible(`Wrote version ${version} to ${file}${signed ? ", signed" : ""}.`),
  );
}
