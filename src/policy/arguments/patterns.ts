import type { RegExpEngine, RegExpLike } from "ajv/dist/types/index.js";
import { RE2JS } from "re2js";
import { TIMED_OUT, runWithCpuTimeout } from "../runtime/deadline.ts";

export const VALIDATION_TIMEOUT_MS = 100;

/** For printable ASCII input, RE2 and JavaScript give `.`, `\s` and `$` the same meaning. */
const PRINTABLE_ASCII = /^[ -~]*$/;
/** Character classes and escapes that RE2 interprets differently from JavaScript. */
const RE2_INCOMPATIBLE_SYNTAX = /\[\^?\]|\[:|\\[AzQECa]/;
const NEEDS_DEADLINE = new Error("This pattern can run only under a deadline.");

let underDeadline = false;

function compileBacktracking(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    // Patterns written for other languages have escapes such as `\_`, which the u flag rejects.
    return new RegExp(pattern);
  }
}

function compileLinear(pattern: string): RE2JS | undefined {
  try {
    return RE2_INCOMPATIBLE_SYNTAX.test(pattern) ? undefined : RE2JS.compile(RE2JS.translateRegExp(pattern));
  } catch {
    return undefined;
  }
}

/** Uses linear-time RE2 where possible. Lookahead needs backtracking, which is allowed only inside `runWithDeadline`. */
export function compilePattern(pattern: string): RegExpLike {
  const [nativeRegExp, linearRegExp] = [compileBacktracking(pattern), compileLinear(pattern)];
  const test = (text: string): boolean => {
    if (linearRegExp && PRINTABLE_ASCII.test(text)) return linearRegExp.test(text);
    if (!underDeadline) throw NEEDS_DEADLINE;
    return nativeRegExp.test(text);
  };
  // Ajv caches patterns by their `toString` value.
  return Object.assign({ test }, { toString: () => pattern });
}

export const patternEngine: RegExpEngine = Object.assign(compilePattern, { code: "compilePattern" });

export function runWithDeadline<T>(work: () => T): T | typeof TIMED_OUT {
  underDeadline = true;
  try {
    return runWithCpuTimeout(VALIDATION_TIMEOUT_MS, work);
  } finally {
    underDeadline = false;
  }
}

/** Runs `work` without the cost of a timeout, and reruns it with one if a pattern needs backtracking. */
export function runWithLazyDeadline<T>(work: () => T): T | typeof TIMED_OUT {
  try {
    return work();
  } catch (error) {
    if (error !== NEEDS_DEADLINE) throw error;
    return runWithDeadline(work);
  }
}
