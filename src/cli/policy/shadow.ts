import { formatBacktestReport } from "../../analysis/backtest/format.ts";
import type { Shadow } from "../../analysis/backtest/shadow.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { callApi } from "../api.ts";
import { setFindingExitCode, printResult, type OutputOptions } from "../output.ts";
import { ADMIN_ROLE_OPTIONS, packAndSignBundle } from "./bundles.ts";
import { loadDraftAndBaseline, fetchLiveBundle } from "./release.ts";

function formatShadowStatus({
  version,
  started_at,
  started_by,
  stopped_at,
  behind,
  problem,
  report,
}: Shadow): string[] {
  const stopNote = stopped_at ? `, stopped at ${stopped_at}` : "";
  return [
    escapeInvisible(`Shadowing ${version} since ${started_at}, started by ${started_by}${stopNote}.`),
    ...(problem ? [escapeInvisible(`It is not making progress: ${problem}`)] : []),
    ...(behind > 0 ? [`It has ${behind.toLocaleString("en")} events still to read.`] : []),
    report?.decisions
      ? formatBacktestReport(report)
      : 'No decisions yet. "warden policy shadow" reports the differences.',
  ];
}

export async function runShadowCommand(
  directory: string | undefined,
  options: OutputOptions & { stop?: boolean; key?: string },
): Promise<void> {
  const path = "/v1/policy/shadow";
  let status: Shadow | undefined;
  if (directory !== undefined && !options.stop) {
    const [draft] = await loadDraftAndBaseline(directory, fetchLiveBundle());
    const body = { bundle: (await packAndSignBundle(draft, options.key)).toString("base64") };
    status = await callApi<Shadow>("PUT", path, { ...ADMIN_ROLE_OPTIONS, body });
  }
  // If this draft was already being shadowed, it may have unread events, so fetch an up-to-date report.
  if (!status || status.behind > 0)
    status = await callApi<Shadow>(options.stop ? "DELETE" : "GET", path, ADMIN_ROLE_OPTIONS);
  printResult(options, status, formatShadowStatus);
  if (status.problem ?? status.report?.difference_count) setFindingExitCode();
}
