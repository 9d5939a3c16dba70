import { existsSync, writeFileSync } from "node:fs";
import { Option, type Command } from "commander";
import { WardenError } from "../../shared/errors.ts";
import type { KeyUse } from "../../keys/key-file.ts";
import { readHomeDirectory } from "../home-directory.ts";
import { formatExamples } from "../options.ts";
import { JSON_OPTION, printResult, formatTable, type OutputOptions } from "../output.ts";

/** Returns WARDEN_HOME only if it contains keys, so that a mistyped path does not get a new key set. */
async function requireKeyDirectory(): Promise<string> {
  const [homeDirectory, { getKeyFilePath }] = await Promise.all([
    readHomeDirectory(),
    import("../../keys/key-file.ts"),
  ]);
  if (existsSync(getKeyFilePath(homeDirectory))) return homeDirectory;
  throw new WardenError(
    "no_keys",
    `There are no keys in ${homeDirectory}. Set WARDEN_HOME, or create them with "warden keys init".`,
  );
}

async function listKeys(output: OutputOptions, homeDirectory: string): Promise<void> {
  const [{ getKeyFilePath, importPrivateKey, readKeyFile }, { createSigner }] = await Promise.all([
    import("../../keys/key-file.ts"),
    import("../../merkle/index.ts"),
  ]);
  const { origin, keys } = readKeyFile(getKeyFilePath(homeDirectory));
  const rows = keys.map((key) => ({
    id: key.id,
    use: key.use,
    created_at: key.created_at,
    retired_at: key.retired_at ?? null,
    verifier_key: key.use === "log" && key.d ? createSigner(origin, [importPrivateKey(key)]).verifierKeys[0] : null,
  }));
  printResult(output, rows, () =>
    formatTable(
      ["ID", "CREATED", "RETIRED", "VERIFIER KEY"],
      rows.map((row) => [row.id, row.created_at, row.retired_at ?? "-", row.verifier_key]),
    ),
  );
}

export function registerKeysCommands(program: Command): void {
  const keys = program.command("keys").description("Create, list, rotate and retire the keys in WARDEN_HOME");
  keys
    .command("init")
    .description("Create the keys if they do not exist, as the first start would, and list them")
    .option("--public <file>", "also write the log's verifier keys to this file, for an archiver or an auditor")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("WARDEN_HOME=/var/lib/warden warden keys init"))
    .action(async ({ public: file, ...output }: OutputOptions & { public?: string }) => {
      const [homeDirectory, { openKeys }, { createSigner }] = await Promise.all([
        readHomeDirectory(),
        import("../../keys/keys.ts"),
        import("../../merkle/index.ts"),
      ]);
      const { origin, logKeys } = openKeys(homeDirectory);
      if (file !== undefined) writeFileSync(file, `${createSigner(origin, logKeys).verifierKeys.join("\n")}\n`);
      await listKeys(output, homeDirectory);
    });
  keys
    .command("list")
    .description("List the keys, with the verifier key of each active log key. Prints no secrets")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden keys list"))
    .action(async (output: OutputOptions) => listKeys(output, await requireKeyDirectory()));
  keys
    .command("rotate")
    .description(
      "Add new keys. Running replicas use them within a second, and the old ones work until they are retired",
    )
    .addOption(new Option("--use <use>", "rotate only keys of this type").choices(["token", "log"]))
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden keys rotate --use token"))
    .action(async ({ use, ...output }: OutputOptions & { use?: KeyUse }) => {
      const { KEY_USES, rotateKeys } = await import("../../keys/key-file.ts");
      const added = rotateKeys(await requireKeyDirectory(), use ? [use] : KEY_USES).map(({ id, use }) => ({ id, use }));
      printResult(output, added, () => [
        ...added.map(({ id }) => `Added ${id}.`),
        'Retire an old key with "warden keys retire ID".',
      ]);
    });
  keys
    .command("retire <id>")
    .description("Erase a private key. A token key's tokens become invalid, and a log key stops signing")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden keys retire token-3f9a1c0b7e42"))
    .action(async (id: string, output: OutputOptions) => {
      (await import("../../keys/key-file.ts")).retireKey(await requireKeyDirectory(), id);
      printResult(output, { id, retired: true }, () => `Retired ${id}.`);
    });
}
