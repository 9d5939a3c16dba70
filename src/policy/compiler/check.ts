import { PolicyError, type Problem } from "../../shared/yaml-file.ts";
import { BLOCKED_PATH, CUSTOM_RULES_PREFIX, SETTINGS_PATH, SHIPPED_RULES_PREFIX } from "../bundle/format.ts";
import type { PolicySource } from "../bundle/source.ts";
import { toCompileError, checkRegoTypes } from "./compile.ts";
import { buildBlockedIndex } from "../bundle/lists.ts";
import { toOpaJson } from "../bundle/opa-json.ts";
import { runInWorkspace, runOpa } from "./opa.ts";
import { toPolicyPath, isTestPath, mergeWithShippedRego, filterSources } from "../bundle/rego-sources.ts";

export interface RegoTest {
  /** Relative to the policy directory. */
  file: string;
  line: number;
  package: string;
  name: string;
  outcome: "pass" | "fail" | "skip";
  /** The error, or what the test printed. */
  message?: string;
  ms: number;
}

export interface RegoCoverage {
  file: string;
  percent: number;
  /** Lines that no test reached. */
  missed: number[];
}

export interface RegoReport {
  tests: RegoTest[];
  /** Empty if a test fails, because opa then reports no coverage. */
  coverage: RegoCoverage[];
  /** The line coverage of all files in `coverage`. */
  percent: number;
}

interface OpaTest {
  location: { file: string; row: number };
  package: string;
  name: string;
  fail?: boolean;
  skip?: boolean;
  error?: { message: string };
  output?: string;
  duration: number;
}

interface OpaCoverage {
  covered_lines?: number;
  not_covered_lines?: number;
  not_covered?: { start: { row: number }; end: { row: number } }[];
}

/** Returns the compile errors in `source.rego`. Requires opa unless `source.rego` is empty. */
export async function checkRego(source: PolicySource): Promise<Problem[]> {
  if (Object.keys(source.rego).length === 0) return [];
  try {
    await checkRegoTypes(
      filterSources(mergeWithShippedRego(source.rego), (path) => !isTestPath(path)),
      source.settings,
    );
    return [];
  } catch (error) {
    if (error instanceof PolicyError) return error.problems;
    throw error;
  }
}

function toRegoTest(test: OpaTest): RegoTest {
  return {
    file: toPolicyPath(test.location.file),
    line: test.location.row,
    package: test.package.replace(/^data\./, ""),
    name: test.name,
    outcome: test.skip ? "skip" : test.fail || test.error ? "fail" : "pass",
    message: test.error?.message ?? (test.output && Buffer.from(test.output, "base64").toString()),
    ms: test.duration / 1e6,
  };
}

function computeCoveragePercent(files: OpaCoverage[]): number {
  const sumLines = (key: "covered_lines" | "not_covered_lines"): number =>
    files.reduce((n, file) => n + (file[key] ?? 0), 0);
  const lines = sumLines("covered_lines") + sumLines("not_covered_lines");
  return lines === 0 ? 100 : Math.floor((1000 * sumLines("covered_lines")) / lines) / 10;
}

function listUncoveredLines({ not_covered = [] }: OpaCoverage): number[] {
  return not_covered.flatMap(({ start, end }) =>
    Array.from({ length: end.row - start.row + 1 }, (_, n) => start.row + n),
  );
}

/**
 * Runs the tests in `source.rego` against the settings and lists of `source`, and measures coverage. Shipped controls
 * are measured only if `source.rego` contains them. Throws a `PolicyError` if the Rego does not compile.
 */
export async function testRego(source: PolicySource): Promise<RegoReport> {
  if (Object.keys(source.rego).length === 0) return { tests: [], coverage: [], percent: 100 };
  const isInPolicyDirectory = (path: string): boolean =>
    path.startsWith(CUSTOM_RULES_PREFIX) || Object.hasOwn(source.rego, path);
  // The shipped tests share fixtures, so include either all of them or none.
  const withShipped = Object.keys(source.rego).some((path) => path.startsWith(SHIPPED_RULES_PREFIX));
  const files = {
    ...filterSources(
      mergeWithShippedRego(source.rego),
      (path) => withShipped || !isTestPath(path) || isInPolicyDirectory(path),
    ),
    [SETTINGS_PATH]: toOpaJson(source.settings),
    [BLOCKED_PATH]: toOpaJson(Object.fromEntries(await buildBlockedIndex(source.lists))),
  };
  return runInWorkspace(files, async (dir) => {
    const runTests = async <T>(...flags: string[]): Promise<T> => {
      const result = await runOpa(["test", "--format", "json", "--timeout", "30s", ...flags, "."], dir);
      if (/^(?:\[|\{\s*"files"|null)/.test(result.stdout)) return JSON.parse(result.stdout) as T;
      // Only `opa check` gives its errors as JSON.
      const checked = await runOpa(["check", "--format", "json", "."], dir);
      throw toCompileError("test", checked.ok ? result : checked);
    };
    const tests = (await runTests<OpaTest[] | null>()) ?? [];
    const failed = tests.some(({ fail, error }) => fail || error);
    const report = failed ? { files: {} } : await runTests<{ files: Record<string, OpaCoverage> }>("--coverage");
    const measured = Object.entries(report.files).filter(([path]) => isInPolicyDirectory(path) && !isTestPath(path));
    return {
      tests: tests.map(toRegoTest).sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line),
      coverage: measured.map(([path, file]) => ({
        file: toPolicyPath(path),
        percent: computeCoveragePercent([file]),
        missed: listUncoveredLines(file),
      })),
      percent: failed ? 0 : computeCoveragePercent(measured.map(([, file]) => file)),
    };
  });
}
