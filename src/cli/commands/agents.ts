import type { Command } from "commander";
import type { Agent, BudgetUse } from "../../client/wire.ts";
import { formatExamples, createLimitOption } from "../options.ts";
import { JSON_OPTION, printPage, type OutputOptions } from "../output.ts";

const ADMIN = { role: "admin" } as const;

export function registerAgentsCommands(program: Command): void {
  const agents = program.command("agents").description("Show degraded agents and budget usage");
  agents
    .command("degraded")
    .description("List degraded agents, whose writes all need approval")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden agents degraded"))
    .action(async (options: OutputOptions & { limit: number }) => {
      const page = await (await import("../api.ts")).fetchListItems<Agent>("/v1/agents", ADMIN, options.limit);
      printPage(options, page, ["AGENT", "SINCE", "BREACH"], ({ agent, degraded }) => [
        agent,
        degraded?.at,
        degraded?.reason,
      ]);
    });
  agents
    .command("budgets [agent]")
    .description("Show budget usage against limits, highest utilization first")
    .addOption(createLimitOption())
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden agents budgets payables-1"))
    .action(async (agent: string | undefined, options: OutputOptions & { limit: number }) => {
      const query = { agent, limit: options.limit };
      const { items } = await (
        await import("../api.ts")
      ).callApi<{ items: BudgetUse[] }>("GET", "/v1/budgets", { ...ADMIN, query });
      printPage(options, { items, next: null }, ["FOR", "TOOL", "WINDOW", "USED"], ({ per, tool, window, limits }) => [
        Object.values(per).join(", ") || "everyone",
        tool ?? "all payments",
        window,
        limits
          .map(({ unit, used_text, limit_text }) => `${used_text} of ${limit_text}${unit === "calls" ? " calls" : ""}`)
          .join("; "),
      ]);
    });
}
