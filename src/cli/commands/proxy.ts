import { InvalidArgumentError, Option, type Command } from "commander";
import type { CredentialRequest } from "../../client/index.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import type { Listener } from "../../proxy/serve.ts";
import { createHeaderOption, formatExamples } from "../options.ts";
import { JSON_OPTION, printNote, printResult, type OutputOptions } from "../output.ts";

interface Options extends OutputOptions {
  listen?: { host: string; port: number };
  publicUrl?: URL;
  credentialFile?: string;
  agent?: string;
  agentClass?: string;
  principal?: string;
  run?: string;
  surface?: string;
  config?: string;
  header?: string[];
  timeout: number;
  wait: number;
}

const IDENTITY_OPTIONS = ["agent", "agentClass", "principal", "run"];

export function registerProxyCommand(program: Command): void {
  program
    .command("proxy")
    .description("Enforce the policy in front of an unmodified MCP server. See docs/proxy.md")
    .argument("<server...>", "after --, the server's URL or the command that starts it")
    .addOption(
      new Option("--listen <[host:]port>", "serve Streamable HTTP, with a credential in each request (default: stdio)")
        .argParser(parseListenAddress)
        .conflicts(["credentialFile", ...IDENTITY_OPTIONS]),
    )
    .option("--public-url <url>", "with --listen, the URL of /mcp as agents reach it", parsePublicUrl)
    .addOption(
      new Option("--credential-file <path>", "the agent's credential, read at each call").conflicts(IDENTITY_OPTIONS),
    )
    .option("--agent <name>", "obtain and renew credentials for this agent")
    .option("--agent-class <name>", "the agent's class in the policy")
    .option("--principal <name>", "the user that the agent acts for")
    .option("--run <name>", "the run id; use the same one for every proxy in a conversation")
    .option("--surface <name>", "the tool surface for tokens and credentials that the proxy obtains")
    .option("--config <file>", "facts, failures and ledger references for each tool, in YAML")
    .addOption(createHeaderOption())
    .option(
      "--timeout <seconds>",
      "the time after which a call's result is reported as unknown",
      createSecondsParser(0.001),
      50,
    )
    .option("--wait <seconds>", "how long a call waits for approval", createSecondsParser(0), 0)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden proxy --surface payments --agent ap-1 --agent-class payables --principal alice --run r1 -- node bank.js",
        "warden proxy --surface payments --listen 8711 --header 'Authorization: Bearer ${BANK_KEY}' -- https://bank.example/mcp",
      ),
    )
    .action(runProxy);
}

function parseListenAddress(text: string): Options["listen"] {
  const [, host = "127.0.0.1", port] = /^(?:\[?(.+?)\]?:)?(\d{1,5})$/.exec(text) ?? [];
  if (!(Number(port) <= 65_535))
    throw new InvalidArgumentError("It must be a port, or a host and port such as 0.0.0.0:8711.");
  return { host, port: Number(port) };
}

function parsePublicUrl(text: string): URL {
  const url = /^https?:\/\//i.test(text) ? URL.parse(text) : null;
  if (!url) throw new InvalidArgumentError("It must be a URL such as https://tools.example.com/mcp.");
  return url;
}

function createSecondsParser(minSeconds: number): (text: string) => number {
  return (text) => {
    const value = /^\d+(?:\.\d+)?s?$/.test(text) ? parseFloat(text) : NaN;
    if (value >= minSeconds && value <= 86_400) return value;
    throw new InvalidArgumentError(`It must be a number of seconds from ${minSeconds} to 86400.`);
  };
}

function parseIdentity({ agent, agentClass, principal, run, surface }: Options): CredentialRequest {
  if (agent && agentClass && principal && run && surface)
    return { agent, agent_class: agentClass, principal, run, surface };
  const message =
    "Specify the caller: --credential-file, --listen, or all of --agent, --agent-class, --principal, --run and --surface.";
  throw new WardenError("no_credential", message);
}

async function runProxy(server: string[], options: Options): Promise<void> {
  const identity = options.listen || options.credentialFile ? undefined : parseIdentity(options);
  const [{ issueLocalToken, getServiceUrl }, { readConfig }, proxy] = await Promise.all([
    import("../api.ts"),
    import("../../server/config.ts"),
    import("../../proxy/index.ts"),
  ]);
  const settings = readConfig();
  const url = getServiceUrl(settings);
  const { surface, credentialFile, listen } = options;
  if (!settings.WARDEN_TOKEN && !surface)
    throw new WardenError(
      "no_token",
      "Set WARDEN_TOKEN to a tool-server token, or pass --surface to use the local keys.",
    );

  async function createClient(
    variable: "WARDEN_TOKEN" | "WARDEN_ORCHESTRATOR_TOKEN",
    role: "tool-server" | "orchestrator",
  ): Promise<InstanceType<typeof proxy.ProxyClient>> {
    const token = settings[variable];
    if (token) return new proxy.ProxyClient({ url, token });
    const getLocalToken = proxy.cacheCredential(() =>
      issueLocalToken(settings, role, { subject: `proxy:${surface}`, surface, variable }),
    );
    await getLocalToken();
    return new proxy.ProxyClient({ url, token: getLocalToken });
  }

  const warden = await createClient("WARDEN_TOKEN", "tool-server");
  let getCredential: () => string | Promise<string> = proxy.createFileCredentialProvider(credentialFile ?? "");
  if (identity) {
    const orchestrator = await createClient("WARDEN_ORCHESTRATOR_TOKEN", "orchestrator");
    getCredential = orchestrator.createCredentialProvider(identity);
  }
  const config =
    options.config === undefined
      ? undefined
      : proxy.parseConfig(await (await import("../../policy/directory.ts")).readSource(options.config), options.config);

  const onError = (error: unknown): void => printNote(`warden proxy: ${escapeInvisible(getErrorMessage(error))}`);
  const upstream = new proxy.Upstream({ server, headers: options.header }, onError);
  const gateway = new proxy.Gateway({
    warden,
    upstream,
    config,
    onError,
    waitMs: options.wait * 1000,
    timeoutMs: options.timeout * 1000,
  });
  let listener: Listener | undefined;
  try {
    const tools = await proxy.listToolsAtStartup(upstream);
    if (config)
      proxy.checkToolNames(
        config,
        tools.map(({ name }) => name),
      );
    if (!listen && (await gateway.listTools(await getCredential())).length === 0) {
      printNote(
        "warden proxy: The policy grants this agent none of the server's tools. Check its class, principal and surface.",
      );
    }
    const shutdownRequested = new Promise((resolve) => {
      process.once("SIGTERM", resolve).once("SIGINT", resolve);
      if (!listen) process.stdin.once("end", resolve).once("close", resolve);
    });
    if (listen) {
      const httpOptions = { ...listen, publicUrl: options.publicUrl, issuer: settings.WARDEN_CREDENTIAL_ISSUER };
      const httpListener = (listener = await proxy.listenOnHttp(gateway, httpOptions, onError));
      printResult(options, { url: httpListener.url }, () => `The proxy is serving ${httpListener.url}.`);
    } else {
      // The stdout error handler in main.ts would exit before the result of an in-flight write is reported.
      process.stdout.removeAllListeners("error");
      listener = proxy.listenOnStdio(gateway, getCredential, onError);
    }
    await shutdownRequested;
  } finally {
    await (listener ?? gateway).close();
    if (!listen) process.stdin.destroy();
  }
}
