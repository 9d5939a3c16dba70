import { Option, type Command } from "commander";
import { join } from "node:path";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { createHeaderOption, formatExamples } from "../options.ts";
import { JSON_OPTION, printResult, type OutputOptions } from "../output.ts";

interface Options extends OutputOptions {
  preset?: string;
  fromMcp?: boolean;
  surface?: string;
  header?: string[];
}

async function draftFiles(server: string[], { surface = "tools", header }: Options): Promise<Record<string, string>> {
  const [{ draftPolicy, listUpstreamTools }, { parseSettings }, { PROXY_FILE, SETTINGS_FILE }] = await Promise.all([
    import("../../proxy/draft.ts"),
    import("../../policy/settings/index.ts"),
    import("../../policy/directory.ts"),
  ]);
  const { policy, proxyConfig } = draftPolicy(await listUpstreamTools(server, header), surface, (yaml) => {
    try {
      parseSettings(yaml);
      return undefined;
    } catch (error) {
      return getErrorMessage(error);
    }
  });
  return { [SETTINGS_FILE]: policy, ...(proxyConfig && { [PROXY_FILE]: proxyConfig }) };
}

/** Returns undefined for the shipped starter policy. */
async function createFiles(server: string[], options: Options): Promise<Record<string, string> | undefined> {
  if (options.fromMcp) return draftFiles(server, options);
  if (options.preset === undefined) return undefined;
  return (await import("../../policy/presets/index.ts")).readPreset(options.preset);
}

export function registerInitCommand(program: Command): void {
  program
    .command("init <dir>")
    .description("Create a starter policy directory: commented settings, an editor schema, a sample list and cases")
    .argument("[server...]", "with --from-mcp and after --, the server's URL or the command that starts it")
    .addOption(
      new Option(
        "--preset <name>",
        "write the policy, cases and proxy configuration for a provider's tool server: adyen, alpaca, coinbase, " +
          "modern-treasury, paypal, quickbooks, square, stripe or xero",
      ).conflicts("fromMcp"),
    )
    .option("--from-mcp", "draft the policy from an MCP server's tool list, with every tool needing approval")
    .option("--surface <name>", "with --from-mcp, the name of the server's tool surface (default: tools)")
    .addOption(createHeaderOption())
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden init policy",
        "warden init policy --preset stripe",
        "warden init policy --surface bank --from-mcp -- node bank.js",
      ),
    )
    .action(async (directory: string, server: string[], options: Options) => {
      if (!options.fromMcp && (server.length > 0 || options.surface || options.header)) {
        throw new WardenError("misuse", "Specify one directory. A server, --surface and --header need --from-mcp.");
      }
      const { writeStarter } = await import("../../policy/starter.ts");
      const files = await writeStarter(directory, await createFiles(server, options));
      printResult(options, { dir: directory, files }, () =>
        [
          `Wrote ${files.join(", ")} to ${directory}.`,
          `Edit policy.yaml, then run: warden policy test ${directory}`,
          ...(files.includes("proxy.yaml")
            ? [`Start warden proxy with: --config ${join(directory, "proxy.yaml")}`]
            : []),
        ].map(escapeInvisible),
      );
    });
}
