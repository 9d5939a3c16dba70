import { removeObserveMode } from "../../gate/observe-mode.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Settings } from "../../gate/settings.ts";
import { loadPolicy, listRuleCodes, testRego } from "../../policy/bundle/index.ts";
import type { Bundle, PolicySource, RegoReport, RuleCode } from "../../policy/bundle/index.ts";
import { collectProblems } from "../../policy/directory.ts";
import { PolicyError, formatSuggestion, type Problem } from "../../shared/yaml-file.ts";
import { buildPolicyDirectory, resolveProblemPaths } from "../policy/read-bundle.ts";
import { readCases, type Case } from "./read.ts";
import { runCase, type CaseResult } from "./run.ts";

export interface SuiteReport {
  ok: boolean;
  version: string;
  cases: CaseResult[];
  rego: RegoReport;
  /** Rules that no case fires. */
  unfired: RuleCode[];
  /** Settings that are valid but are probably mistakes. */
  warnings: string[];
}

/** Reports the problems in the policy and in its cases together, as one `PolicyError`. */
async function loadDraft(
  directory: string,
): Promise<{ source: PolicySource; bundle: Bundle; policy: Policy; cases: Case[] }> {
  const problems: Problem[] = [];
  const buildResult = await buildPolicyDirectory(directory).catch((error: unknown) => {
    if (!(error instanceof PolicyError)) throw error;
    problems.push(...error.problems);
  });
  const cases = await collectProblems(problems, directory, () => readCases(directory));
  if (!buildResult || !cases) throw new PolicyError(problems);
  const policy = await loadPolicy(buildResult.bundle);
  // Cases state what enforcement does, so they give the same results before and after observe mode ends.
  return { ...buildResult, cases, policy: { ...policy, settings: removeObserveMode(policy.settings) } };
}

/** A misspelled scope grants nothing. That is safe, but rarely intended. */
function findScopeWarnings({ agents, principals, bounded_scopes, tools }: Settings): string[] {
  const requiredScopes = new Set(Object.values(tools).map(({ scope }) => scope));
  const knownScopes = new Set([...requiredScopes, ...Object.keys(bounded_scopes)]);
  const grantedScopes = [...Object.values(agents), ...Object.values(principals)].flatMap((scopes) =>
    Object.keys(scopes),
  );
  return [...new Set([...grantedScopes, ...Object.values(bounded_scopes).map(({ grants }) => grants)])]
    .filter((scope) => !knownScopes.has(scope))
    .map((scope) => `No tool needs the scope "${scope}".${formatSuggestion(scope, knownScopes)}`);
}

/** Runs every check of `warden policy test`. It needs no service, and needs opa only if `directory` contains Rego. */
export async function testPolicyDirectory(directory: string): Promise<SuiteReport> {
  const { source, bundle, policy, cases } = await loadDraft(directory);
  const codes = listRuleCodes(bundle);
  const shippedOnlyCodes = new Set(codes.map(({ code }) => code));
  for (const { code, shipped } of codes) if (!shipped) shippedOnlyCodes.delete(code);
  const isCustomRuleCode = (code: string): boolean => !shippedOnlyCodes.has(code);
  const results = cases.map((policyCase) => runCase(policyCase, policy, { isCustomRuleCode }));
  const rego = await testRego(source).catch((error: unknown) =>
    Promise.reject(resolveProblemPaths(directory, error) as Error),
  );
  const fired = new Set(results.flatMap((result) => result.fired));
  const hasFailure = results.some(({ failure, fails_open }) => failure ?? fails_open.length > 0);
  return {
    ok: !hasFailure && rego.tests.every(({ outcome }) => outcome !== "fail"),
    version: bundle.version,
    cases: results,
    rego,
    // No call can produce a malformed rule input, so no case can fire `malformed_input`.
    unfired: codes.filter(({ code }) => !fired.has(code) && code !== "malformed_input"),
    warnings: findScopeWarnings(source.settings),
  };
}
