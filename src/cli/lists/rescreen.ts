import { createPayeeCheck } from "../../app/screening/list-check.ts";
import { rescreenPayees, type RescreeningReport } from "../../app/screening/rescreen.ts";
import { readPackEvents } from "../../audit/pack/read.ts";
import { readPolicyDirectory } from "../../policy/directory.ts";
import { printResult, setFindingExitCode, type OutputOptions } from "../output.ts";
import { fetchServiceEvents } from "../policy/backtest.ts";
import { describeMatches, formatCount } from "./matches.ts";

function describeReport({ payment_count, payees }: RescreeningReport): string[] {
  return [
    ...payees.map(({ payee, name, matches, allow_count, last_decision }) =>
      describeMatches(
        `${name} (${payee}), ${formatCount(allow_count, "payment")} allowed, last in ${last_decision}`.trim(),
        matches,
      ),
    ),
    `Screened ${formatCount(payment_count, "payment")}. The lists would now stop ${formatCount(payees.length, "more payee")}.`,
  ];
}

export async function runRescreen(options: OutputOptions & { policy: string; export?: string }): Promise<void> {
  const { lists, settings } = await readPolicyDirectory(options.policy);
  const checkPayee = await createPayeeCheck(lists, settings.clearances);
  const report = await rescreenPayees(
    options.export ? readPackEvents(options.export) : fetchServiceEvents(),
    checkPayee,
  );
  printResult(options, report, describeReport);
  if (report.payees.length > 0) setFindingExitCode();
}
