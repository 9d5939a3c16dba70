import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import type { Command } from "commander";
import { InvalidArgumentError } from "commander";
import { WardenError } from "../../shared/errors.ts";
import type { ConsoleRole } from "../../http/console/wire.ts";
import { CONSOLE_ROLES } from "../../http/console/wire.ts";
import { formatExamples, collectValues } from "../options.ts";
import type { OutputOptions } from "../output.ts";
import { JSON_OPTION, printNote, printResult } from "../output.ts";

interface Options extends OutputOptions {
  role?: ConsoleRole[];
  subject?: string;
  group?: string[];
}

function addRoles(text: string, previousRoles: ConsoleRole[] = []): ConsoleRole[] {
  const roles = text.split(",").map((name) => CONSOLE_ROLES.find((role) => role === name.trim()));
  if (roles.includes(undefined)) throw new InvalidArgumentError(`The console's roles are ${CONSOLE_ROLES.join(", ")}.`);
  return [...previousRoles, ...(roles as ConsoleRole[])];
}

async function printLink({ role = [...CONSOLE_ROLES], subject, group = [], ...output }: Options): Promise<void> {
  const [{ readConfig }, { getServiceUrl }, { Keys }, { getKeyFilePath }, { LINK_TTL_S, createSignInLink }] =
    await Promise.all([
      import("../../server/config.ts"),
      import("../api.ts"),
      import("../../keys/keys.ts"),
      import("../../keys/key-file.ts"),
      import("../../http/console/link.ts"),
    ]);
  const config = readConfig();
  const path = getKeyFilePath(config.WARDEN_HOME);
  if (!existsSync(path)) {
    const advice = 'Start the service with "warden serve", or set WARDEN_HOME to its keys.';
    throw new WardenError("no_keys", `There are no keys in ${config.WARDEN_HOME}. ${advice}`);
  }
  const user = { subject: subject ?? userInfo().username, roles: role, groups: group };
  const link = await createSignInLink(new Keys(path), config.WARDEN_CONSOLE_URL ?? getServiceUrl(config), user);
  if (!output.json)
    printNote(
      `This link signs in ${user.subject} as ${role.join(", ")}. It works once, within ${LINK_TTL_S / 60} minutes.`,
    );
  printResult(output, link, ({ url }) => url);
}

export function registerConsoleCommand(program: Command): void {
  program
    .command("console")
    .description("Print a one-time link that signs you in to the web console")
    .option("--role <role>", `${CONSOLE_ROLES.join(", ")}; repeat for several (default: all three)`, addRoles)
    .option("--subject <name>", "the user name recorded with your actions (default: your operating system user name)")
    .option("--group <name>", "an approver group; repeat for several", collectValues)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples("warden console", "warden console --role approver --subject bob --group treasury"),
    )
    .action(printLink);
}
