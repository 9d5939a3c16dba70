import { InvalidArgumentError, Option, type Command } from "commander";
import type { Hold, ItemResult, ResultAnswer } from "../../client/wire.ts";
import { formatExamples, createLimitOption } from "../options.ts";
import { JSON_OPTION, printResult, printPage, type OutputOptions } from "../output.ts";
import { formatPaymentCells } from "../payment-cells.ts";

const ADMIN = { role: "admin" } as const;

interface ResultOptions extends OutputOptions {
  status: ItemResult["status"];
  ledgerRef?: string;
  item?: number;
  reason: string;
}

function parseItemIndex(text: string): number {
  if (!/^\d{1,3}$/.test(text)) throw new InvalidArgumentError("It must be an index from 0 to 999.");
  return Number(text);
}

/** Adds the options and the action that `resolve` and `correct` share. `buildPath` returns the route for a decision. */
function defineResultCommand(command: Command, statuses: string[], buildPath: (decision: string) => string): void {
  command
    .addOption(new Option("--status <status>", "the result in the ledger").choices(statuses).makeOptionMandatory())
    .option("--ledger-ref <ref>", "the ledger's reference")
    .option("--item <index>", "change only this item of a batch, counted from 0", parseItemIndex)
    .requiredOption("--reason <text>", "how the result was confirmed, recorded in the audit log")
    .option(...JSON_OPTION)
    .action(async (id: string, { status, ledgerRef, item, reason, ...output }: ResultOptions) => {
      const { callApi } = await import("../api.ts");
      const body = { status, ledger_ref: ledgerRef, item, reason };
      const result = await callApi<ResultAnswer>("POST", buildPath(encodeURIComponent(id)), { ...ADMIN, body });
      const itemText = item === undefined ? "" : `Item ${item} is now ${status}. `;
      printResult(output, result, () => `${itemText}${result.id} is now ${result.state}.`);
    });
}

export function registerHoldsCommands(program: Command): void {
  const holds = program
    .command("holds")
    .description("List and resolve allowed calls that have no definite result, and correct results");
  holds
    .command("list")
    .description("List open holds, newest first")
    .option("--unresolved", "list only holds whose result is unknown or overdue")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden holds list --unresolved"))
    .action(async (options: OutputOptions & { limit: number; unresolved?: boolean }) => {
      const query = { state: options.unresolved ? "unresolved" : "open" };
      const page = await (
        await import("../api.ts")
      ).fetchListItems<Hold>("/v1/holds", { ...ADMIN, query }, options.limit);
      printPage(options, page, ["DECISION", "STATE", "SINCE", "AGENT", "TOOL", "AMOUNT", "PAYEE"], (hold) => {
        const state = hold.unresolved && hold.state === "in_flight" ? "overdue" : hold.state;
        return [hold.id, state, hold.at, hold.agent, hold.tool, ...formatPaymentCells(hold)];
      });
    });
  const resolve = holds
    .command("resolve <decision>")
    .description("Resolve a hold after checking the ledger. --status failed releases its budget and idempotency key")
    .addHelpText(
      "after",
      formatExamples('warden holds resolve dec_7_9f2c... --status failed --reason "Not in the bank statement"'),
    );
  defineResultCommand(resolve, ["succeeded", "failed", "returned"], (id) => `/v1/holds/${id}/resolve`);
  const correct = holds
    .command("correct <decision>")
    .description("Replace a wrong result. Budgets, funds and the duplicate control follow the new status")
    .addHelpText(
      "after",
      formatExamples('warden holds correct dec_7_9f2c... --status succeeded --reason "Booked on 3 March"'),
    );
  defineResultCommand(
    correct,
    ["succeeded", "failed", "returned", "unknown"],
    (id) => `/v1/decisions/${id}/correction`,
  );
}
