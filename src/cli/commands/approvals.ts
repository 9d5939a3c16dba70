import type { Command } from "commander";
import type { Approval } from "../../client/wire.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { formatExamples, createLimitOption, toQueryParameters } from "../options.ts";
import type { OutputOptions } from "../output.ts";
import { JSON_OPTION, printResult, printPage } from "../output.ts";
import { formatPaymentCells } from "../payment-cells.ts";

function formatRequirements(requirements: Approval["needs"]): string {
  return requirements
    .map(({ count, groups }) => `${count} of ${groups.join(" or ") || "any approvers"}`)
    .join(", and ");
}

function formatApproval(approval: Approval): string[] {
  const { id, state, agent, principal, run, tool, payment, payee, args, reasons, needs, approvers } = approval;
  const { still_needed = [], cannot_approve } = approval;
  return [
    `${id} is ${state}${state === "pending" || state === "approved" ? ` until ${approval.expires_at}` : ""}`,
    `Call       ${tool} by ${agent} for ${principal}, run ${run}`,
    ...(payment
      ? [
          `Payment    ${payment.text} from ${payment.account} to ${payment.payee}`,
          `Payee      ${JSON.stringify(payee)}`,
        ]
      : []),
    ...(approval.totals ?? []).map(({ text }) => `Total      ${text}`),
    ...(approval.items ?? []).map(
      (item, index) =>
        `Item ${String(index).padEnd(6)}${item.payment.text} to ${item.payment.payee} ${JSON.stringify(item.payee)}`,
    ),
    `Arguments  ${JSON.stringify(args)} (written by the agent)`,
    ...reasons.map(({ message }) => `Held for   ${message}`),
    `Needs      ${formatRequirements(needs)}`,
    ...approvers.map(({ by, comment }) => `Approved   by ${by}${comment ? `: ${comment}` : ""}`),
    ...(approvers.length > 0 && still_needed.length > 0 ? [`Missing    ${formatRequirements(still_needed)}`] : []),
    ...(state === "pending" && cannot_approve ? [`Note       ${cannot_approve.message}`] : []),
    ...(approval.rejected_by
      ? [`Rejected   by ${approval.rejected_by}${approval.comment ? `: ${approval.comment}` : ""}`]
      : []),
  ].map(escapeInvisible);
}

export function registerApprovalsCommands(program: Command): void {
  const approvals = program.command("approvals").description("List, approve and reject calls that need approval");

  approvals
    .command("list")
    .description("List, search and sort approvals")
    .option("--state <state>", "pending, approved, rejected, expired, used, replaced or all", "pending")
    .option("--search <words>", "with these words in a payee, account, reference, amount, agent, principal, tool or id")
    .option("--agent <name>", "by this agent")
    .option("--principal <name>", "for this principal")
    .option("--tool <name>", "of this tool")
    .option("--reason <code>", "with this reason, such as payee_changed")
    .option("--currency <code>", "in this currency")
    .option("--min-amount <decimal>", "of at least this amount")
    .option("--max-amount <decimal>", "of at most this amount")
    .option("--sort <order>", "newest, oldest, largest, smallest or expiring", "newest")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden approvals list --agent payables-1",
        "warden approvals list --search northwind --sort largest",
      ),
    )
    .action(async ({ search, limit, json, ...filters }: OutputOptions & { search?: string; limit: number }) => {
      const { fetchListItems } = await import("../api.ts");
      const page = await fetchListItems<Approval>(
        "/v1/approvals",
        { role: "approver", query: { ...toQueryParameters<string>(filters), q: search } },
        limit,
      );
      printPage({ json }, page, ["ID", "STATE", "TOOL", "AMOUNT", "PAYEE", "AGENT", "FOR", "REASONS"], (approval) => [
        approval.id,
        approval.state,
        approval.tool,
        ...formatPaymentCells(approval),
        approval.agent,
        approval.principal,
        approval.reasons.map(({ code }) => code).join(),
      ]);
    });

  approvals
    .command("show <id>")
    .description("Show one approval in full")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden approvals show apr_42_mxf3k2a1"))
    .action(async (id: string, output: OutputOptions) => {
      const { callApi } = await import("../api.ts");
      printResult(
        output,
        await callApi<Approval>("GET", `/v1/approvals/${encodeURIComponent(id)}`, { role: "approver" }),
        formatApproval,
      );
    });

  for (const [action, description] of Object.entries({
    approve: "Approve a pending call",
    reject: "Reject a pending call permanently",
  })) {
    approvals
      .command(`${action} <id>`)
      .description(description)
      .option("--comment <text>", "a comment for the audit log; on rejection, the agent also receives it")
      .option(...JSON_OPTION)
      .addHelpText(
        "after",
        formatExamples(`warden approvals ${action} apr_42_mxf3k2a1 --comment "Checked with the supplier"`),
      )
      .action(async (id: string, { comment, ...output }: OutputOptions & { comment?: string }) => {
        const { callApi } = await import("../api.ts");
        const path = `/v1/approvals/${encodeURIComponent(id)}/${action}`;
        printResult(
          output,
          await callApi<Approval>("POST", path, { role: "approver", body: { comment } }),
          formatApproval,
        );
      });
  }
}
