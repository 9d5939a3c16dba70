import { Option, type Command } from "commander";
import { createHeaderOption, formatExamples, parsePositiveInteger } from "../options.ts";
import { JSON_OPTION } from "../output.ts";

type Action<Args extends unknown[]> = (...args: Args) => Promise<void>;

/** Loads a command's module only when the command runs. */
function createLazyAction<Module, Args extends unknown[]>(
  importModule: () => Promise<Module>,
  selectAction: (module: Module) => Action<Args>,
): Action<Args> {
  return async (...args) => selectAction(await importModule())(...args);
}

const importLocal = (): Promise<typeof import("../policy/local.ts")> => import("../policy/local.ts");
const importRelease = (): Promise<typeof import("../policy/release.ts")> => import("../policy/release.ts");
const importBacktest = (): Promise<typeof import("../policy/backtest.ts")> => import("../policy/backtest.ts");
const importShadow = (): Promise<typeof import("../policy/shadow.ts")> => import("../policy/shadow.ts");
const importPin = (): Promise<typeof import("../policy/pin.ts")> => import("../policy/pin.ts");

const KEY_OPTION = ["--key <file>", "sign the bundle with this PEM private key"] as const;

export function registerPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("Test, compare, backtest and publish a policy directory");
  const addSubcommand = (usage: string, description: string, ...examples: string[]): Command =>
    policy
      .command(usage)
      .description(description)
      .option(...JSON_OPTION)
      .addHelpText("after", formatExamples(...examples.map((line) => `warden policy ${line}`)));

  addSubcommand(
    "test <dir>",
    "Validate a policy directory and run its cases and Rego tests offline",
    "test policy --watch",
  )
    .option("--watch", "run again on every change")
    .option("--junit <file>", "also write a JUnit report")
    .action(createLazyAction(importLocal, (module) => module.runPolicyTest));

  addSubcommand(
    "build <dir>",
    "Build a reproducible OPA bundle from a policy directory",
    "build policy -o policy.tar.gz",
  )
    .option("-o, --out <file>", "the output file", "bundle.tar.gz")
    .option(...KEY_OPTION)
    .action(createLazyAction(importLocal, (module) => module.runPolicyBuild));

  addSubcommand(
    "pin <dir>",
    "Write the hash of each tool's definition on an MCP server to policy.yaml, and show the tools that changed",
    "pin policy -- node bank.js",
  )
    .argument("<server...>", "after --, the server's URL or the command that starts it")
    .option("--surface <name>", "pin only the tools of this surface")
    .addOption(createHeaderOption())
    .action(createLazyAction(importPin, (module) => module.runPolicyPin));

  addSubcommand(
    "diff <dir>",
    "Show what publishing would change. Exits 1 if there are changes",
    "diff policy",
    "diff policy --against old",
  )
    .option(
      "--against <dir-or-version>",
      "compare with this directory, bundle or published version instead of the live policy",
    )
    .option("--all", "show every list row that is added or removed")
    .action(createLazyAction(importRelease, (module) => module.runDiff));

  addSubcommand(
    "publish <dir>",
    "Run a policy directory's cases and publish it. Also accepts a built bundle",
    'publish policy --reason "Incident 42"',
  )
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option("--over <version>", "replace this live version, even if another user published it")
    .option("--confirm-removals", "publish even if many rows were removed from a list")
    .option(...KEY_OPTION)
    .action(createLazyAction(importRelease, (module) => module.runPublish));

  addSubcommand("confirm <version>", "Publish a version that another admin has proposed", "confirm 3f9a1c2b")
    .option("--reason <text>", "the reason, recorded in the audit log")
    .action(createLazyAction(importRelease, (module) => module.runConfirm));

  addSubcommand(
    "withdraw <version>",
    "Withdraw a version that waits for a second admin",
    'withdraw 3f9a1c2b --reason "Wrong limit"',
  )
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .action(createLazyAction(importRelease, (module) => module.runWithdraw));

  addSubcommand("history", "List policy versions with their publishers and reasons, newest first", "history --limit 5")
    .option("--limit <n>", "the maximum number of entries to list", parsePositiveInteger, 20)
    .action(createLazyAction(importRelease, (module) => module.runHistory));

  addSubcommand(
    "rollback [version]",
    "Undo the last change, or restore a specific version",
    'rollback --reason "Incident 42 is over"',
  )
    .option("--reason <text>", "the reason, recorded in the audit log")
    .action(createLazyAction(importRelease, (module) => module.runRollback));

  addSubcommand("show", "Print a summary of the live policy", "show").action(
    createLazyAction(importRelease, (module) => module.runShow),
  );

  addSubcommand(
    "pull <dir>",
    "Write the live policy's settings, lists and rules to a new directory",
    "pull live",
  ).action(createLazyAction(importRelease, (module) => module.runPull));

  addSubcommand(
    "suggest <dir>",
    "Write a least-privilege draft from the recorded calls to a new directory",
    "suggest draft --from 14d",
  )
    .option("--from <time>", "start of the period: a date, time, month, or age such as 14d (default: the first event)")
    .option("--to <time>", "end of the period; a date or a month is inclusive (default: now)")
    .option("--tz <zone>", "the time zone of --from and --to", "UTC")
    .action(
      createLazyAction(
        () => import("../policy/suggest.ts"),
        (module) => module.runSuggest,
      ),
    );

  addSubcommand(
    "backtest <dir>",
    "Show what a draft would have done to recorded calls. Exits 1 if anything differs",
    "backtest policy --from 30d",
    "backtest policy --from 2026-03 --to 2026-03 --csv march.csv",
  )
    .option("--from <time>", "start of the period: a date, time, month, or age such as 30d (default: the first event)")
    .option("--to <time>", "end of the period; a date or a month is inclusive (default: now)")
    .option("--tz <zone>", "the time zone of --from and --to", "UTC")
    .option("--csv [file]", "write every difference as CSV, to a file or to standard output")
    .addOption(
      new Option("--approvals <outcome>", "the assumed outcome of approvals that only the draft requests")
        .choices(["granted", "rejected"])
        .default("granted"),
    )
    .option("--against-record", "also count calls that the live policy already treats as the draft does")
    .option("--export <dir>", 'read the history from a pack written by "warden audit export" instead of the service')
    .addOption(new Option("--kafka", "read the history from the topic").conflicts("export"))
    .action(createLazyAction(importBacktest, (module) => module.runBacktestCommand));

  addSubcommand(
    "shadow [dir]",
    "Evaluate a draft alongside the live policy, or report on the current shadow run",
    "shadow policy",
    "shadow --stop",
  )
    .option("--stop", "stop the shadow run and keep its last report")
    .option(...KEY_OPTION)
    .action(createLazyAction(importShadow, (module) => module.runShadowCommand));
}
