import type { Command } from "commander";
import type { ListedProposal } from "../../gate/screening.ts";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { createLimitOption, formatExamples } from "../options.ts";
import { JSON_OPTION, printPage, printResult, type OutputOptions } from "../output.ts";

const PATH = "/v1/clearances";
const ADMIN = { role: "admin" } as const;
const REASON_OPTION = ["--reason <text>", "the reason, recorded in the audit log"] as const;

function describeProposal({ name, payee, listed_name, list, entry }: ListedProposal): string {
  return escapeInvisible(`${name} (${payee}) is not ${listed_name}, entry ${entry} of ${list}`);
}

async function runPropose(
  approval: string,
  options: OutputOptions & { reason: string; ref?: string; item?: number },
): Promise<void> {
  const { callApi } = await import("../api.ts");
  const body = { approval, reason: options.reason, ref: options.ref, item: options.item };
  const proposal = await callApi<ListedProposal>("POST", PATH, { role: "approver", body });
  printResult(
    options,
    proposal,
    () => `Proposed ${proposal.id}: ${describeProposal(proposal)}. An admin must publish it.`,
  );
}

async function runAccept(ids: string[], options: OutputOptions & { policy: string }): Promise<void> {
  const { fetchListItems } = await import("../api.ts");
  const { addClearances } = await import("../../app/screening/add-clearances.ts");
  const { items } = await fetchListItems<ListedProposal>(PATH, ADMIN, Infinity);
  const proposals = ids.map((id) => {
    const proposal = items.find((item) => item.id === id);
    if (proposal) return proposal;
    throw new WardenError(
      "clearance_not_found",
      `No proposed clearance has the id ${JSON.stringify(id)}.`,
      "not_found",
    );
  });
  const added = (await addClearances(options.policy, proposals)) as ListedProposal[];
  printResult(options, { added }, () => [
    ...added.map((proposal) => `Added: ${describeProposal(proposal)}.`),
    added.length === 0
      ? "policy.yaml already has these clearances."
      : "A clearance takes effect when the policy is published.",
  ]);
}

export function registerClearanceCommands(lists: Command): void {
  const clearances = lists
    .command("clearances")
    .description("Propose clearances of false near matches, and accept them");
  clearances
    .command("list", { isDefault: true })
    .description("List the proposed clearances")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden lists clearances list"))
    .action(async (options: OutputOptions & { limit: number }) => {
      const page = await (await import("../api.ts")).fetchListItems<ListedProposal>(PATH, ADMIN, options.limit);
      printPage(options, page, ["ID", "STATE", "CLEARANCE", "BY", "REASON"], (proposal) => [
        proposal.id,
        proposal.state,
        describeProposal(proposal),
        proposal.by,
        proposal.reason,
      ]);
    });
  clearances
    .command("propose")
    .description("Propose to clear the near match that sent a payment to review")
    .argument("<approval-id>")
    .requiredOption(...REASON_OPTION)
    .option("--ref <list:entry>", "the match to clear, if the approval has several")
    .option("--item <index>", "the item of a batch, if several match that entry", Number)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples('warden lists clearances propose apr_41_m2x9k --reason "Different date of birth"'),
    )
    .action(runPropose);
  clearances
    .command("accept")
    .description("Add proposed clearances to policy.yaml")
    .argument("<id...>")
    .requiredOption("--policy <dir>", "the policy directory")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden lists clearances accept clr_57_m2xa1 --policy ./policy"))
    .action(runAccept);
  clearances
    .command("publish")
    .description("Add proposed clearances to the live policy, as a new version")
    .argument("<id...>")
    .requiredOption(...REASON_OPTION)
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples('warden lists clearances publish clr_57_m2xa1 --reason "Passport seen"'))
    .action(async (proposals: string[], options: OutputOptions & { reason: string }) => {
      const { activateVersion } = await import("../policy/release.ts");
      await activateVersion(`${PATH}/publish`, { proposals }, options);
    });
  clearances
    .command("dismiss")
    .description("Remove a proposed clearance")
    .argument("<id>")
    .requiredOption(...REASON_OPTION)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples('warden lists clearances dismiss clr_57_m2xa1 --reason "It is the listed party"'),
    )
    .action(async (id: string, options: OutputOptions & { reason: string }) => {
      const request = { ...ADMIN, body: { reason: options.reason } };
      const result = await (await import("../api.ts")).callApi("DELETE", `${PATH}/${encodeURIComponent(id)}`, request);
      printResult(options, result, () => `Dismissed ${escapeInvisible(id)}.`);
    });
}
