import { open } from "node:fs/promises";
import { runBacktest, type BacktestOptions } from "../../analysis/backtest/backtest.ts";
import { CSV_HEADER, formatDifferencesCsv, formatBacktestReport } from "../../analysis/backtest/format.ts";
import type { AssumedVote } from "../../analysis/backtest/simulation.ts";
import type { Snapshot } from "../../analysis/backtest/snapshot-state.ts";
import type { SnapshotRow } from "../../db/state-snapshots.ts";
import { splitStreamIntoLines } from "../../audit/pack/lines.ts";
import { readPackBundle, readPackEvents } from "../../audit/pack/read.ts";
import { parsePeriod } from "../../audit/query/time.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import type { Settings } from "../../gate/settings.ts";
import { loadPolicy } from "../../policy/bundle/index.ts";
import { computeValidationHash, readBundleSettings } from "../../policy/diff.ts";
import { callApi, fetchApi } from "../api.ts";
import { readConfig } from "../../server/config.ts";
import { setFindingExitCode, printResult, createProgressReporter, writeStdout, type OutputOptions } from "../output.ts";
import { ADMIN_ROLE_OPTIONS } from "./bundles.ts";
import { readBundleFromPath } from "../../app/policy/read-bundle.ts";
import { prepareOutput } from "./local.ts";
import { fetchActivations, loadDraftAndBaseline, fetchLiveBundle } from "./release.ts";

interface Options extends OutputOptions {
  from?: string;
  to?: string;
  tz: string;
  csv?: string | true;
  approvals: AssumedVote;
  againstRecord?: boolean;
  export?: string;
  kafka?: boolean;
}

type Period = Pick<BacktestOptions, "fromMs" | "toMs">;

type History = Pick<BacktestOptions, "draft" | "live" | "loadSettings" | "loadChecksKey" | "snapshot"> & {
  events: AsyncIterable<Event>;
};

export async function* fetchServiceEvents(first?: number): AsyncGenerator<Event> {
  const { body } = await fetchApi("GET", "/v1/audit/events", { ...ADMIN_ROLE_OPTIONS, query: { first } });
  for await (const lines of splitStreamIntoLines(body as AsyncIterable<Uint8Array>)) {
    for (const line of lines) yield JSON.parse(line.toString()) as Event;
  }
}

async function fetchSnapshot({ fromMs, toMs }: Period): Promise<Snapshot | undefined> {
  if (fromMs === undefined) return undefined;
  const request = { ...ADMIN_ROLE_OPTIONS, query: { from_ms: fromMs, to_ms: toMs } };
  const { seq } = await callApi<{ seq: number | null }>("GET", "/v1/policy/snapshot", request);
  if (seq === null) return undefined;
  const fetchRows = async (query: object): Promise<SnapshotRow[]> => {
    const queryRequest = { ...ADMIN_ROLE_OPTIONS, body: { seq, ...query } };
    return (await callApi<{ rows: SnapshotRow[] }>("POST", "/v1/policy/snapshot/query", queryRequest)).rows;
  };
  return {
    seq,
    readEntries: (keys) => fetchRows({ keys }),
    readHolds: (holds_since_ms, after_key) => fetchRows({ holds_since_ms, after_key }),
  };
}

async function readTopicEvents(): Promise<AsyncIterable<Event>> {
  const [{ requireKafka }, { resolveVerifierKeys }, { readTopicEvents }] = await Promise.all([
    import("../log/sources.ts"),
    import("../log/keys.ts"),
    import("../../audit-store/topic/source.ts"),
  ]);
  const config = readConfig();
  return readTopicEvents(requireKafka(config), await resolveVerifierKeys(config));
}

async function loadPackHistory(directory: string, pack: string): Promise<History> {
  const bundle = await readBundleFromPath(directory);
  return {
    draft: await loadPolicy(bundle),
    loadChecksKey: async (version) =>
      computeValidationHash(version === bundle.version ? bundle : await readPackBundle(pack, version)),
    events: readPackEvents(pack),
    loadSettings: async (version) => readBundleSettings(await readPackBundle(pack, version)),
  };
}

async function loadServiceHistory(directory: string, options: Options, period: Period): Promise<History> {
  const [bundle, live] = await loadDraftAndBaseline(directory, fetchLiveBundle());
  const draft = await loadPolicy(bundle);
  const changes = (await fetchActivations()).filter(({ state, previous }) => state === "active" && previous !== null);
  const spansPolicyChange = !options.againstRecord && changes.some(({ at }) => Date.parse(at) >= (period.fromMs ?? 0));
  const snapshot = options.kafka ? undefined : await fetchSnapshot(period);
  return {
    draft,
    snapshot,
    live: !spansPolicyChange ? undefined : live.version === draft.version ? draft : await loadPolicy(live),
    async loadChecksKey(version) {
      if (version === bundle.version) return computeValidationHash(bundle);
      return (await callApi<{ checks: string }>("GET", `/v1/policy/versions/${version}/checks`, ADMIN_ROLE_OPTIONS))
        .checks;
    },
    events: options.kafka ? await readTopicEvents() : fetchServiceEvents(snapshot?.seq),
    loadSettings: (version) => callApi<Settings>("GET", `/v1/policy/versions/${version}/settings`, ADMIN_ROLE_OPTIONS),
  };
}

export async function runBacktestCommand(directory: string, options: Options): Promise<void> {
  const { csv } = options;
  if (csv === true && options.json) throw new WardenError("invalid_request", "With --json, --csv needs a file name.");
  const period = parsePeriod(options, options.tz, Date.now());
  const { events, ...history } = options.export
    ? await loadPackHistory(directory, options.export)
    : await loadServiceHistory(directory, options, period);

  if (typeof csv === "string") await prepareOutput(directory, csv, "--csv");
  const file = typeof csv === "string" ? await open(csv, "w") : undefined;
  const writeCsv = async (text: string): Promise<void> => (file ? file.appendFile(text) : writeStdout(text));
  const progressReporter = createProgressReporter("events");
  try {
    // Without a byte order mark, Excel decodes payee names using the local code page.
    if (csv) await writeCsv((file ? "\uFEFF" : "") + CSV_HEADER);
    const report = await runBacktest(events, {
      ...history,
      ...period,
      assume: options.approvals,
      onDifferences: csv ? (differences) => writeCsv(formatDifferencesCsv(differences)) : undefined,
      onProgress: (doneCount) => progressReporter.update(doneCount),
    });
    progressReporter.end();
    if (csv !== true) printResult(options, report, formatBacktestReport);
    if (report.difference_count > 0) setFindingExitCode();
  } finally {
    await file?.close();
  }
}
