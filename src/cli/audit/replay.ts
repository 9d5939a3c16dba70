import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { readPackBundle, readPackEvents } from "../../audit/pack/read.ts";
import type { Difference } from "../../audit/replay/compare.ts";
import { replayEvents, type ReplayReport } from "../../audit/replay/replay.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { loadPolicy, unpackBundle, type Bundle } from "../../policy/bundle/index.ts";
import { setFindingExitCode, printResult, createProgressReporter, type OutputOptions } from "../output.ts";

export interface ReplayFlags extends OutputOptions {
  kafka?: boolean;
  bundles?: string;
  key?: string[];
  limit: number;
}

type BundleLoader = (version: string) => Promise<Bundle>;

/** A bundle's version is the hash of its contents, so the files in `directory` may have any names. */
async function createDirectoryBundleLoader(directory: string): Promise<BundleLoader> {
  const names = await readdir(directory, { recursive: true }).catch((cause: unknown) => {
    throw new WardenError("file_unreadable", `${directory}: cannot be read: ${getErrorMessage(cause)}`);
  });
  const versions = new Map<string, string | undefined>(
    names.filter((name) => name.endsWith(".tar.gz")).map((name) => [name, undefined]),
  );
  return async (version) => {
    const candidateNames = [...versions.keys()].sort(
      (a, b) => Number(b.includes(version)) - Number(a.includes(version)),
    );
    for (const name of candidateNames.filter((candidate) => (versions.get(candidate) ?? version) === version)) {
      const bundle = await unpackBundle(await readFile(join(directory, name))).catch((cause: unknown) => {
        if (name.includes(version))
          throw new WardenError(
            "bundle_mismatch",
            `${join(directory, name)}: ${getErrorMessage(cause)}`,
            "unprocessable",
          );
      });
      versions.set(name, bundle?.version ?? "");
      if (bundle?.version === version) return bundle;
    }
    throw new WardenError(
      "unknown_policy",
      `${directory} has no bundle of policy ${version}, which the log names.`,
      "not_found",
    );
  };
}

async function fetchServiceBundle(version: string): Promise<Bundle> {
  const { fetchApi } = await import("../api.ts");
  const path = `/v1/policy/versions/${encodeURIComponent(version)}/bundle`;
  const response = await fetchApi("GET", path, { role: "auditor" }).catch((error: unknown) => {
    throw new WardenError(
      "no_bundles",
      `Policy ${version} is needed. Pass --bundles DIR, or reach the service: ${getErrorMessage(error)}`,
    );
  });
  return unpackBundle(Buffer.from(await response.arrayBuffer()));
}

async function readTopicEvents(keyArguments: string[] | undefined): Promise<AsyncIterable<Event>> {
  const [{ readConfig }, { requireKafka }, { resolveVerifierKeys }, { readTopicEvents }] = await Promise.all([
    import("../../server/config.ts"),
    import("../log/sources.ts"),
    import("../log/keys.ts"),
    import("../../audit-store/topic/source.ts"),
  ]);
  const config = readConfig();
  return readTopicEvents(requireKafka(config), await resolveVerifierKeys(config, keyArguments));
}

const DIFFERENCE_LABELS: Record<Difference["kind"], string> = {
  verdict: "the verdict differs",
  input: "the decision input differs",
  order: "the event is out of order",
  event: "the event differs",
};

function formatReport(report: ReplayReport): string[] {
  const { events, decisions, first_seq, last_seq, policy_versions, differences, difference_count } = report;
  if (events === 0) return ["There are no events to replay."];
  const lines = differences.flatMap(({ seq, id, kind, fields }) => [
    `Event ${seq} (${id}): ${DIFFERENCE_LABELS[kind]}`,
    ...fields.flatMap(({ field, recorded, replayed }) => [
      `  ${field}`,
      `    recorded  ${JSON.stringify(recorded)}`,
      `    replayed  ${JSON.stringify(replayed)}`,
    ]),
  ]);
  const truncationNote =
    difference_count > differences.length ? `, of which the first ${differences.length} are listed` : "";
  return [
    ...lines,
    `Replayed events ${first_seq} to ${last_seq}. Decisions: ${decisions}. Policy versions: ${policy_versions.length}.`,
    report.ok ? "No differences." : `Differences: ${difference_count}${truncationNote}.`,
    ...(report.usage_recomputed
      ? ["Budget usage, keys, approvals and stops were recomputed from the earlier events."]
      : []),
    ...report.not_recomputed.map((text) => `Not recomputed: ${text}`),
    'To prove that these events are the signed log, run "warden audit verify".',
  ].map(escapeInvisible);
}

export async function runReplay(directory: string | undefined, flags: ReplayFlags): Promise<void> {
  if ((directory === undefined) === (flags.kafka === undefined)) {
    throw new WardenError("misuse", "Specify exactly one source to replay: a pack directory or --kafka.");
  }
  const events = directory === undefined ? await readTopicEvents(flags.key) : readPackEvents(directory);
  const loadDefaultBundle: BundleLoader =
    directory === undefined ? fetchServiceBundle : (version) => readPackBundle(directory, version);
  const loadBundle = flags.bundles === undefined ? loadDefaultBundle : await createDirectoryBundleLoader(flags.bundles);
  const progressReporter = createProgressReporter("events");
  const report = await replayEvents(events, {
    loadPolicy: async (version) => loadPolicy(await loadBundle(version)),
    onProgress: (count) => progressReporter.update(count),
    maxDifferences: flags.limit,
  }).finally(() => progressReporter.end());
  if (!report.ok) setFindingExitCode();
  printResult(flags, report, formatReport);
}
