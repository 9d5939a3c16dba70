import { suggestPolicyFromLog } from "../../app/policy/suggest.ts";
import { parsePeriod } from "../../audit/query/time.ts";
import { extractPolicySource } from "../../policy/bundle/index.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { printResult, type OutputOptions } from "../output.ts";
import { fetchServiceEvents } from "./backtest.ts";
import { fetchLiveBundle, writePulledPolicy } from "./release.ts";

type Options = OutputOptions & { from?: string; to?: string; tz: string };

export async function runSuggest(directory: string, options: Options): Promise<void> {
  const period = parsePeriod(options, options.tz, Date.now());
  const bundle = await fetchLiveBundle();
  const live = extractPolicySource(bundle);
  const { yaml, notes, calls } = await suggestPolicyFromLog(live, fetchServiceEvents(), period);
  const files = await writePulledPolicy(directory, { ...live, yaml }, bundle.version);
  printResult(options, { dir: directory, calls, notes, files }, () =>
    [
      `Wrote a draft from ${calls} calls to ${directory}. A comment above each suggestion gives its basis.`,
      ...notes,
      `Review it with "warden policy diff ${directory}" and "warden policy backtest ${directory}".`,
    ].map(escapeInvisible),
  );
}
