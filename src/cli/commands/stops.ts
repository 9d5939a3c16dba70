import type { Command } from "commander";
import type { Agent, Stop } from "../../client/wire.ts";
import { WardenError } from "../../shared/errors.ts";
import { normalizeIdentifier, escapeInvisible } from "../../shared/text.ts";
import { normalizePersonName } from "../../gate/people/person.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { formatExamples, createLimitOption } from "../options.ts";
import { JSON_OPTION, printNote, printResult, printPage, type OutputOptions } from "../output.ts";

const ADMIN = { role: "admin" } as const;

const TARGETS = {
  agent: "agent",
  agentClass: "agent_class",
  principal: "principal",
  run: "run",
  tool: "tool",
  allWrites: "all_writes",
} as const;
type Targets = Partial<Record<keyof typeof TARGETS, string | true>>;

function addTargetOptions(command: Command): Command {
  return command
    .option("--agent <name>", "one agent")
    .option("--agent-class <name>", "every agent of a class")
    .option("--principal <name>", "every agent that acts for this principal")
    .option("--run <id>", "one run")
    .option("--tool <name>", "one tool")
    .option("--all-writes", "every write and high-impact call")
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option(...JSON_OPTION);
}

function parseTarget(options: Targets, alternative = ""): [Stop["kind"], string | true] {
  const selectedTargets = Object.entries(TARGETS).filter(([flag]) => options[flag as keyof Targets] !== undefined);
  const [flag, kind] = selectedTargets[0] ?? [];
  if (kind && selectedTargets.length === 1) return [kind, options[flag as keyof Targets] ?? true];
  throw new WardenError(
    "invalid_request",
    `Specify ${alternative}one of --agent, --agent-class, --principal, --run, --tool or --all-writes.`,
  );
}

function formatTarget({ kind, target }: Pick<Stop, "kind" | "target">): string {
  return escapeInvisible(`${kind.replace("_", " ")} ${target}`.trim());
}

async function runResume(id: string | undefined, options: Targets & OutputOptions & { reason: string }): Promise<void> {
  const { callApi, fetchListItems } = await import("../api.ts");
  const request = { ...ADMIN, body: { reason: options.reason } };
  let ids = id === undefined ? [] : [id];
  let restored: string | undefined;
  if (id === undefined) {
    const [kind, target] = parseTarget(options, "a stop's id, or ");
    const { items } = await fetchListItems<Stop>("/v1/stops", { ...ADMIN, query: { kind } }, Infinity);
    const normalizeTarget = kind === "principal" ? normalizePersonName : normalizeIdentifier;
    ids = items
      .filter((stop) => target === true || normalizeTarget(stop.target) === normalizeTarget(target))
      .map((stop) => stop.id);
    const path = `/v1/agents/${encodeURIComponent(target)}`;
    if (kind === "agent" && (await callApi<Agent>("GET", path, ADMIN)).degraded) {
      restored = (await callApi<Agent>("POST", `${path}/restore`, request)).agent;
    }
    if (ids.length === 0 && !restored)
      throw new WardenError("not_stopped", "That is neither stopped nor degraded.", "not_found");
  }
  const lifted: Stop[] = [];
  for (const stop of ids) lifted.push(await callApi<Stop>("DELETE", `/v1/stops/${encodeURIComponent(stop)}`, request));
  printResult(options, { lifted, restored }, () => [
    ...lifted.map((stop) => `Lifted the stop on ${formatTarget(stop)}.`),
    ...(restored ? [`Restored agent ${restored}.`] : []),
  ]);
}

/** Warns if no recent call had the stop's target, which suggests a typo. A failed lookup does not fail the command. */
async function warnIfNoRecentCall(stop: Stop): Promise<void> {
  const { callApi } = await import("../api.ts");
  const path = `/v1/stops/${stop.id}/recent-call`;
  const match = await callApi<{ decision: string | null }>("GET", path, ADMIN).catch(() => undefined);
  if (match?.decision !== null) return;
  printNote(`No recent call had the ${formatTarget(stop)}. The stop is in force all the same. Check the spelling.`);
}

/** Warns if the live policy lacks `target`, which suggests a typo. The stop remains, as a later policy may define it. */
async function warnIfTargetUnknown({ kind, target }: Stop): Promise<void> {
  if (kind !== "tool" && kind !== "agent_class") return;
  const policy = await (
    await import("../api.ts")
  )
    .callApi<PolicySummary>("GET", "/v1/policy", ADMIN)
    .catch(() => undefined);
  const expectedSubject = normalizeIdentifier(kind === "tool" ? target : `agent class ${target}`);
  if (!policy || policy.settings.some(({ subject }) => normalizeIdentifier(subject) === expectedSubject)) return;
  printNote(`The live policy has no ${formatTarget({ kind, target })}, so this stops nothing yet. Check the spelling.`);
}

export function registerStopCommands(program: Command): void {
  addTargetOptions(
    program.command("stop").description("Stop an agent, a class, a principal, a run, a tool or all writes"),
  )
    .addHelpText("after", formatExamples('warden stop --all-writes --reason "Incident 42"'))
    .action(async (options: Targets & OutputOptions & { reason: string }) => {
      const [kind, target] = parseTarget(options);
      const stop = await (
        await import("../api.ts")
      ).callApi<Stop>("POST", "/v1/stops", { ...ADMIN, body: { [kind]: target, reason: options.reason } });
      printResult(
        options,
        stop,
        () => `Stopped ${formatTarget(stop)}. To lift it: warden resume ${stop.id} --reason "..."`,
      );
      if (kind === "agent" || kind === "principal" || kind === "run") await warnIfNoRecentCall(stop);
      else await warnIfTargetUnknown(stop);
    });

  addTargetOptions(program.command("resume [stop-id]").description("Lift a stop, or restore a degraded agent"))
    .addHelpText("after", formatExamples('warden resume --agent payables-1 --reason "Month-end run, reviewed"'))
    .action(runResume);

  program
    .command("revoke")
    .description("Revoke every caller token and console session issued to a subject until now")
    .requiredOption("--subject <name>", "the user or service; its other spellings and aliases are included")
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples('warden revoke --subject dana --reason "Left the company"'))
    .action(async ({ subject, reason, ...output }: OutputOptions & { subject: string; reason: string }) => {
      const { callApi } = await import("../api.ts");
      const body = { subject, reason };
      const revocation = await callApi<{ issued_until: string }>("POST", "/v1/revocations", { ...ADMIN, body });
      printResult(output, revocation, () =>
        escapeInvisible(`Revoked the tokens and sessions issued to ${subject} until ${revocation.issued_until}.`),
      );
    });

  program
    .command("stops")
    .description("List the active stops")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden stops"))
    .action(async (options: OutputOptions & { limit: number }) => {
      const page = await (await import("../api.ts")).fetchListItems<Stop>("/v1/stops", ADMIN, options.limit);
      printPage(options, page, ["ID", "ON", "SINCE", "BY", "REASON"], (stop) => [
        stop.id,
        formatTarget(stop),
        stop.at,
        stop.by,
        stop.reason,
      ]);
    });
}
