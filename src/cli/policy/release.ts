import { existsSync } from "node:fs";
import type { WithdrawalBody } from "../../gate/commands/withdrawals.ts";
import type { PolicyHistoryEntry } from "../../gate/state/entries.ts";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { recordBaseVersion, findOverwrittenChanges, type Activation } from "../../policy/base-version.ts";
import { loadPolicy, extractPolicySource, type Bundle, type PolicySource } from "../../policy/bundle/index.ts";
import { formatCaseResult } from "../../app/cases/format.ts";
import { readCases } from "../../app/cases/read.ts";
import { runCase } from "../../app/cases/run.ts";
import { diffBundles, formatListEntry, type PolicyDiff } from "../../policy/diff.ts";
import { SETTINGS_FILE } from "../../policy/directory.ts";
import { writePolicyDirectory } from "../../policy/starter.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { formatList } from "../../screening/index.ts";
import { callApi, fetchListItems } from "../api.ts";
import { setFindingExitCode, printNote, printResult, type OutputOptions } from "../output.ts";
import { ADMIN_ROLE_OPTIONS, fetchBundle, packAndSignBundle } from "./bundles.ts";
import { checkListRemovals } from "../../app/policy/list-removals.ts";
import { readBundleFromPath, isBundleFile } from "../../app/policy/read-bundle.ts";

const MAX_DIFF_ROWS = 20;
/** The length of an abbreviated version: long enough to be unique, and short enough to type. */
const SHORT_VERSION_LENGTH = 12;

const fetchLivePolicy = (): Promise<PolicySummary> => callApi("GET", "/v1/policy", ADMIN_ROLE_OPTIONS);

export const fetchLiveBundle = async (): Promise<Bundle> => fetchBundle((await fetchLivePolicy()).version);

export async function fetchActivations(limit = Infinity): Promise<Activation[]> {
  return (
    await fetchListItems<Activation>("/v1/policy/history", { ...ADMIN_ROLE_OPTIONS, query: { changes: false } }, limit)
  ).items;
}

function formatDiff({ changes, lists }: PolicyDiff, limit = MAX_DIFF_ROWS): string[] {
  return changes.flatMap((change) => {
    const list = lists.find(({ name }) => change.startsWith(`list ${escapeInvisible(name)}: `));
    if (!list) return [change];
    const formatRows = (sign: string, entries: typeof list.added, count: number): string[] => [
      ...entries.slice(0, limit).map((entry) => `  ${sign} ${formatListEntry(entry)}`),
      ...(count > limit ? [`  ${sign} and ${(count - limit).toLocaleString("en")} more`] : []),
    ];
    return [
      change,
      ...formatRows("+", list.added, list.added_count),
      ...formatRows("-", list.removed, list.removed_count),
    ];
  });
}

async function loadBaseline(against: string | undefined): Promise<Bundle> {
  if (against === undefined) return fetchLiveBundle();
  if (existsSync(against) || !/^[\da-f]{6,64}$/.test(against)) return readBundleFromPath(against);
  return fetchBundle((await fetchActivations()).find(({ version }) => version.startsWith(against))?.version ?? against);
}

/** Reports an error in `directory` before a baseline error: it does not depend on the service and is the likelier cause. */
export async function loadDraftAndBaseline(
  directory: string,
  before: Promise<Bundle>,
): Promise<[draft: Bundle, before: Bundle]> {
  const draft = await readBundleFromPath(directory, await before.catch(() => undefined));
  return [draft, await before];
}

export async function runDiff(
  directory: string,
  options: OutputOptions & { against?: string; all?: boolean },
): Promise<void> {
  const [draft, before] = await loadDraftAndBaseline(directory, loadBaseline(options.against));
  const policyDiff = await diffBundles(before, draft);
  printResult(options, policyDiff, () =>
    policyDiff.changes.length > 0 ? formatDiff(policyDiff, options.all ? Infinity : MAX_DIFF_ROWS) : "No differences.",
  );
  if (policyDiff.changes.length > 0) setFindingExitCode();
}

async function checkCases(directory: string, bundle: Bundle): Promise<number> {
  const cases = await readCases(directory);
  if (cases.length === 0) return 0;
  const policy = await loadPolicy(bundle);
  const failed = cases.map((policyCase) => runCase(policyCase, policy)).filter(({ failure }) => failure);
  if (failed.length === 0) return cases.length;
  const lines = [
    ...failed.flatMap(formatCaseResult),
    `Nothing was published: ${failed.length} of ${cases.length} cases failed.`,
  ];
  throw new WardenError("cases_failed", lines.join("\n"), "unprocessable");
}

/**
 * Throws if publishing `directory` would overwrite another person's change. Returns true if it might: it has no record of
 * its base, and others published before it was created.
 */
async function checkConcurrentChanges(
  directory: string,
  { version, caller }: PolicySummary,
  policyDiff: PolicyDiff,
): Promise<boolean> {
  const history = await fetchActivations(500);
  const concurrentChanges = await findOverwrittenChanges(directory, history, caller);
  if (concurrentChanges.length === 0) return (await findOverwrittenChanges(directory, history, caller, 0)).length > 0;
  const lines = [
    "Nothing was published: someone else has changed the policy since this copy of it was made.",
    ...concurrentChanges
      .slice(0, 5)
      .map(({ at, by, proposed_by, reason }) => escapeInvisible(`  ${at} ${proposed_by ?? by}: ${reason}`)),
    "Publishing this copy would make these changes to the live policy:",
    ...formatDiff(policyDiff, 5).map((line) => `  ${line}`),
    `Bring their changes into your copy ("warden policy pull NEW_DIR" fetches them), then add --over ${version.slice(0, SHORT_VERSION_LENGTH)}`,
  ];
  throw new WardenError("policy_changed", lines.join("\n"), "conflict");
}

function formatActivation({ state, version }: Activation): string {
  if (state === "active") return `Version ${version} is live.`;
  return `Version ${version} is proposed, and not live. A second admin must run: warden policy confirm ${version.slice(0, SHORT_VERSION_LENGTH)}`;
}

interface PublishOptions extends OutputOptions {
  reason: string;
  over?: string;
  confirmRemovals?: boolean;
  key?: string;
}

export async function runPublish(directory: string, options: PublishOptions): Promise<void> {
  const livePolicyRequest = fetchLivePolicy();
  const [draft, live] = await loadDraftAndBaseline(
    directory,
    livePolicyRequest.then(({ version }) => fetchBundle(version)),
  );
  const isDirectory = !(await isBundleFile(directory));
  const cases = isDirectory ? await checkCases(directory, draft) : 0;
  const recordDraftAsBase = async (): Promise<void> => {
    if (isDirectory && !(await recordBaseVersion(directory, draft.version)))
      printNote(escapeInvisible(`${directory} is read-only, so its base version cannot be recorded.`));
  };
  if (draft.version === live.version) {
    await recordDraftAsBase();
    return printResult(
      options,
      { state: "unchanged", version: live.version, changes: [], cases },
      () => `Version ${live.version} is live already.`,
    );
  }
  const policyDiff = await diffBundles(live, draft, MAX_DIFF_ROWS);
  let mayBeOutdated = false;
  if (options.over === undefined)
    mayBeOutdated = await checkConcurrentChanges(directory, await livePolicyRequest, policyDiff);
  else if (options.over.length < 6 || !live.version.startsWith(options.over)) {
    throw new WardenError(
      "policy_changed",
      `Nothing was published: the live version is ${live.version}, not ${options.over}.`,
      "conflict",
    );
  }
  // An outdated copy lacks the rows that others have added since, however few they are.
  if (!options.confirmRemovals)
    await checkListRemovals(live, draft, "--confirm-removals", mayBeOutdated ? 0 : undefined);

  const bundle = (await packAndSignBundle(draft, options.key)).toString("base64");
  const body = { bundle, reason: options.reason, expected: live.version, confirm_removals: options.confirmRemovals };
  const change = await callApi<Activation>("POST", "/v1/policy", { ...ADMIN_ROLE_OPTIONS, body });
  await recordDraftAsBase();
  printResult(options, { ...change, changes: policyDiff.changes, cases }, () => [
    ...formatDiff(policyDiff),
    formatActivation(change),
  ]);
}

/** Posts `body` to the route `path`, which activates or proposes a version, and prints what that version changes. */
export async function activateVersion(
  path: string,
  body: object,
  options: OutputOptions & { reason?: string },
): Promise<void> {
  const change = await callApi<Activation>("POST", path, {
    ...ADMIN_ROLE_OPTIONS,
    body: { ...body, reason: options.reason },
  });
  const query = { from: change.previous ?? undefined };
  const policyDiff = await callApi<PolicyDiff>("GET", `/v1/policy/versions/${change.version}/diff`, {
    ...ADMIN_ROLE_OPTIONS,
    query,
  });
  printResult(options, { ...change, changes: policyDiff.changes }, () => [
    ...formatDiff(policyDiff),
    formatActivation(change),
  ]);
}

export function runRollback(version: string | undefined, options: OutputOptions & { reason?: string }): Promise<void> {
  return activateVersion("/v1/policy/rollback", { version }, options);
}

export function runConfirm(version: string, options: OutputOptions & { reason?: string }): Promise<void> {
  return activateVersion("/v1/policy/confirm", { version }, options);
}

export async function runWithdraw(version: string, options: OutputOptions & { reason: string }): Promise<void> {
  const request = { ...ADMIN_ROLE_OPTIONS, body: { version, reason: options.reason } };
  const event = await callApi<WithdrawalBody>("POST", "/v1/policy/withdraw", request);
  printResult(options, event, () => `Withdrew the proposal of version ${event.version}. The live policy is unchanged.`);
}

export async function runHistory(options: OutputOptions & { limit: number }): Promise<void> {
  const { items, next } = await fetchListItems<PolicyHistoryEntry & { changes: string[] }>(
    "/v1/policy/history",
    ADMIN_ROLE_OPTIONS,
    options.limit,
  );
  const live = items.find(({ state }) => state === "active");
  printResult(options, items, () =>
    items.flatMap((item) => {
      const { version, at, by, proposed_by, reason, state, withdrawal, changes } = item;
      const tag = item === live ? " (live)" : withdrawal ? " (withdrawn)" : state === "proposed" ? " (proposed)" : "";
      const publishers = proposed_by ? `${proposed_by} and ${by}` : by;
      return [
        escapeInvisible(`${version.slice(0, SHORT_VERSION_LENGTH)}${tag}  ${at}  ${publishers}: ${reason}`),
        ...changes.map((change) => `  ${change}`),
        ...(withdrawal ? [escapeInvisible(`  Withdrawn by ${withdrawal.by}: ${withdrawal.reason}`)] : []),
      ];
    }),
  );
  if (next !== null) printNote("There are more results: raise --limit.");
}

export async function runShow(options: OutputOptions): Promise<void> {
  printResult(options, await fetchLivePolicy(), ({ version, proposal, settings, lists, rules }) =>
    [
      `Version ${version}`,
      ...(proposal ? [`${proposal.by} has proposed ${proposal.version}, which waits for a second admin.`] : []),
      ...settings.flatMap(({ subject, statements }) => [subject, ...statements.map((statement) => `  ${statement}`)]),
      ...lists.map(
        ({ name, rows: rowCount }) =>
          `list ${name}: ${rowCount.toLocaleString("en")} ${rowCount === 1 ? "row" : "rows"}`,
      ),
      ...rules.map((file) => `rule ${file}`),
    ].map(escapeInvisible),
  );
}

/** Writes `source` to a new directory whose base is `version`. Returns the names of the files. */
export async function writePulledPolicy(
  directory: string,
  { yaml, lists, rego }: PolicySource,
  version: string,
): Promise<string[]> {
  const csvs = Object.entries(lists).map(([name, entries]) => [`lists/${name}.csv`, formatList(entries)] as const);
  const files = await writePolicyDirectory(directory, { ...rego, ...Object.fromEntries(csvs), [SETTINGS_FILE]: yaml });
  await recordBaseVersion(directory, version);
  return files;
}

export async function runPull(directory: string, options: OutputOptions): Promise<void> {
  const { version } = await fetchLivePolicy();
  const files = await writePulledPolicy(directory, extractPolicySource(await fetchBundle(version)), version);
  printResult(options, { dir: directory, version, files }, () =>
    escapeInvisible(
      `Wrote version ${version} to ${directory}. Cases and Rego tests are not published, so it has none.`,
    ),
  );
}
