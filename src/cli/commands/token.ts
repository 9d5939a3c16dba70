import { existsSync } from "node:fs";
import { InvalidArgumentError, type Command } from "commander";
import { WardenError } from "../../shared/errors.ts";
import type { Role } from "../../identity/claims.ts";
import { ROLES } from "../../identity/roles.ts";
import { readHomeDirectory } from "../home-directory.ts";
import { formatExamples, collectValues } from "../options.ts";
import { JSON_OPTION, printNote, printResult, type OutputOptions } from "../output.ts";

interface TokenOptions extends OutputOptions {
  role: Role[];
  subject: string;
  surface?: string;
  group?: string[];
  ttl?: string;
}

function addRoles(text: string, previousRoles: Role[] = []): Role[] {
  const roles = text.split(",").map((name) => ROLES.find((role) => role === name.trim()));
  if (roles.includes(undefined)) throw new InvalidArgumentError(`The roles are ${ROLES.join(", ")}.`);
  return [...new Set([...previousRoles, ...(roles as Role[])])];
}

async function parseTtlSeconds(ttl: string): Promise<number> {
  const duration = (await import("../../shared/duration.ts")).parseDuration(ttl);
  if (typeof duration === "string") throw new WardenError("invalid_request", `--ttl ${duration}`);
  return duration.ms / 1000;
}

async function printToken({ role, subject, surface, group, ttl, ...output }: TokenOptions): Promise<void> {
  const [homeDirectory, { issueToken, openKeys }, { getKeyFilePath }, { decodeJwt }] = await Promise.all([
    readHomeDirectory(),
    import("../../identity/index.ts"),
    import("../../keys/key-file.ts"),
    import("jose"),
  ]);
  if (role.includes("tool-server") && surface === undefined) {
    throw new WardenError(
      "invalid_request",
      "A tool-server token needs --surface, set to the surface of its tools in policy.yaml.",
    );
  }
  const request = {
    subject,
    roles: role,
    surface,
    groups: group,
    ttlS: ttl === undefined ? undefined : await parseTtlSeconds(ttl),
  };
  if (!existsSync(getKeyFilePath(homeDirectory)))
    printNote(
      `Creating new keys in ${getKeyFilePath(homeDirectory)}. Only a service that uses them will accept this token.`,
    );
  const token = await issueToken(openKeys(homeDirectory), request);
  printResult(output, { token, expires_at: new Date((decodeJwt(token).exp ?? 0) * 1000).toISOString() }, () => token);
}

export function registerTokenCommand(program: Command): void {
  program
    .command("token")
    .description("Print a caller token, signed with the keys in WARDEN_HOME")
    .requiredOption("--role <role>", `${ROLES.join(", ")}; repeat it for several`, addRoles)
    .requiredOption("--subject <name>", "the user or service that the token identifies")
    .option(
      "--surface <name>",
      "the surface that a tool server serves, or the only one that an orchestrator may issue for",
    )
    .option("--group <name>", "an approver group; repeat it for several", collectValues)
    .option(
      "--ttl <time>",
      "the token lifetime, up to 366d (default: 30d for a tool server or an orchestrator, otherwise 12h)",
    )
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden token --role tool-server --subject payments-api --surface payments",
        "warden token --role approver --subject bob --group treasury",
      ),
    )
    .action(printToken);
}
