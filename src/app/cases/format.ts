import { XMLBuilder } from "fast-xml-parser";
import { escapeInvisible } from "../../shared/text.ts";
import type { CaseResult } from "./run.ts";
import type { SuiteReport } from "./suite.ts";

export function formatFailure({ failure }: CaseResult): string[] {
  if (!failure) return [];
  const reasons = failure.reasons.map(({ code, message }) => `  ${code}: ${message}`);
  return [`expected: ${failure.expected}`, `actual:   ${failure.actual}`, ...reasons].map(escapeInvisible);
}

function formatFailOpenFields({ fails_open }: CaseResult): string[] {
  return fails_open.map(({ field, how, outcome, lost }) =>
    escapeInvisible(
      `With ${field} ${how}, ${lost.join(" and ")} no longer applies and the outcome is ${outcome}. ` +
        `Refuse a call that lacks it or, if this is intended, add "may_omit: [${field}]" to the case.`,
    ),
  );
}

/** Returns a heading and indented detail lines, or no lines if the case passed. */
export function formatCaseResult(result: CaseResult): string[] {
  const lines = [...formatFailure(result), ...formatFailOpenFields(result)];
  if (lines.length === 0) return [];
  const line = result.failure?.line ?? result.fails_open[0]?.line;
  const heading = escapeInvisible(`${result.failure ? "FAIL" : "FAILS OPEN"} ${result.file}:${line}: ${result.name}`);
  return [heading, ...lines.map((text) => `  ${text}`)];
}

export function formatSuiteReport({ cases, rego, unfired, warnings, version }: SuiteReport): string {
  const failedTests = rego.tests.filter(({ outcome }) => outcome === "fail");
  const lines = [
    ...cases.flatMap(formatCaseResult),
    ...failedTests.flatMap(({ file, line, name, message }) =>
      [`FAIL ${file}:${line}: ${name}`, ...(message?.trim().split("\n") ?? []).map((text) => `  ${text}`)].map(
        escapeInvisible,
      ),
    ),
    ...warnings.map((warning) => escapeInvisible(`Warning: ${warning}`)),
  ];
  for (const { code, file, line } of unfired.filter(({ shipped }) => !shipped)) {
    lines.push(escapeInvisible(`No case fires ${code} (${file}${line ? `:${line}` : ""}).`));
  }
  const shipped = new Set(unfired.filter((rule) => rule.shipped).map(({ code }) => code));
  if (shipped.size > 0) lines.push(`Shipped rules that no case fires: ${[...shipped].sort().join(", ")}.`);
  if (rego.coverage.length + rego.tests.length > 0) {
    for (const { file, percent, missed } of rego.tests.length > 0 ? rego.coverage : []) {
      if (missed.length > 0)
        lines.push(escapeInvisible(`${file}: ${percent}% covered. Lines missed: ${missed.join(", ")}.`));
    }
    const passedTestCount = rego.tests.filter(({ outcome }) => outcome === "pass").length;
    lines.push(`Rego tests: ${passedTestCount} of ${rego.tests.length} passed, covering ${rego.percent}% of lines.`);
  }
  const failOpenCount = cases.filter(({ fails_open }) => fails_open.length > 0).length;
  const passSummary = `${cases.filter(({ failure }) => !failure).length} of ${cases.length} passed`;
  const summary =
    cases.length === 0
      ? "none. Add cases/NAME.yaml"
      : passSummary + (failOpenCount > 0 ? `, ${failOpenCount} failing open` : "");
  return [...lines, `Cases: ${summary}.`, `Version ${version}.`].join("\n");
}

export interface JunitTest {
  file: string;
  line?: number;
  name: string;
  /** The lines of the failure message. */
  failure?: string[];
  skipped?: boolean;
}

export function toJunitTests({ cases, rego }: SuiteReport): JunitTest[] {
  return [
    ...cases.map((result) => ({ ...result, failure: [...formatFailure(result), ...formatFailOpenFields(result)] })),
    ...rego.tests.map((test) => ({
      ...test,
      failure: test.outcome === "fail" ? (test.message ?? "The test failed.").split("\n") : [],
      skipped: test.outcome === "skip",
    })),
  ];
}

export function formatJunitXml(tests: JunitTest[]): string {
  // XML cannot contain control characters, U+FFFE or U+FFFF, even as character references.
  const sanitizeText = (text: string): string => escapeInvisible(text).replace(/[\uFFFE\uFFFF]/g, "?");
  const countTests = (selectedTests: JunitTest[]): object => ({
    "@tests": selectedTests.length,
    "@failures": selectedTests.filter(({ failure }) => failure?.length).length,
  });
  const testsuite = [...Map.groupBy(tests, ({ file }) => file)].map(([file, fileTests]) => {
    const testcase = fileTests.map(({ name, line, failure = [], skipped }) => ({
      "@name": sanitizeText(name),
      "@classname": sanitizeText(file),
      "@file": sanitizeText(file),
      "@line": line,
      failure: failure[0] && { "@message": sanitizeText(failure[0]), "#text": failure.map(sanitizeText).join("\n") },
      skipped: skipped ? "" : undefined,
    }));
    return { "@name": sanitizeText(file), ...countTests(fileTests), testcase };
  });
  const options = { format: true, ignoreAttributes: false, attributeNamePrefix: "@", suppressBooleanAttributes: false };
  const xml = new XMLBuilder(options).build({
    testsuites: { "@name": "warden policy", ...countTests(tests), testsuite },
  });
  return `<?xml version="1.0" encoding="UTF-8"?>\n${xml}`;
}
