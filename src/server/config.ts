import { z } from "zod";
import { pipelineEnv } from "../audit-store/pipeline/env.ts";
import { driftEnv } from "../analysis/drift/env.ts";
import { factsEnv } from "../integrations/facts/env.ts";
import { WardenError } from "../shared/errors.ts";
import { consoleEnv } from "../http/console/env.ts";
import { identityEnv } from "../identity/env.ts";
import { webhooksEnv } from "../integrations/webhooks/env.ts";

const LOOPBACK_BY_WILDCARD = new Map([
  ["0.0.0.0", "127.0.0.1"],
  ["::", "::1"],
]);

const positiveInteger = z.coerce.number().int().min(1);
const port = z.coerce.number().int().min(0).max(65_535);

export const Config = z.object({
  WARDEN_HOME: z.string().default(".warden").describe("The keys, which replicas share, and the embedded database."),
  WARDEN_STATE_DIR: z
    .string()
    .optional()
    .describe(
      "Where replicas save the newest checkpoint, to detect lost commits. Unset: WARDEN_HOME/heads and ~/.local/state/warden.",
    ),
  WARDEN_HOST: z.string().default("127.0.0.1").describe("The address to listen on."),
  WARDEN_PORT: port.default(8710).describe("The port to listen on. 0 takes a free one."),
  WARDEN_FORWARDING: z
    .enum(["on", "off"])
    .default("on")
    .describe("Whether replicas elect a leader and forward calls to it. Off: each replica commits its own calls."),
  WARDEN_PEER_HOST: z
    .string()
    .refine((host) => !isWildcardAddress(host), "must be one address that the other replicas can connect to")
    .optional()
    .describe(
      "The address on which the leader listens for other replicas. Unset: WARDEN_HOST or, if that is a wildcard, the local address of the database connection.",
    ),
  WARDEN_PEER_PORT: port
    .default(0)
    .describe("The port on which the leader listens for other replicas. 0 takes a free one."),
  WARDEN_LOG_LEVEL: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("Logs are JSON lines on stderr."),
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "must begin with postgres://")
    .optional()
    .describe("The journal's Postgres, 15 or later. Unset: the embedded one."),
  WARDEN_MAX_QUEUE: positiveInteger
    .min(4)
    .default(10_000)
    .describe("Calls that may wait for a commit. One agent may take a quarter."),
  WARDEN_MAX_BACKLOG: positiveInteger
    .default(5_000_000)
    .describe("Events that may wait for the audit store before writes are refused. At twice as many, all calls are."),
  WARDEN_HEARTBEAT_S: positiveInteger
    .default(60)
    .describe("How long the log may be idle before a heartbeat event is signed."),
  WARDEN_BUNDLE_KEY: z
    .string()
    .optional()
    .describe("A PEM file of public keys. Set: only bundles that one of them signed are served."),
  WARDEN_URL: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Where commands find the service. Unset: the local one."),
  WARDEN_TOKEN: z
    .string()
    .optional()
    .describe("The caller token for commands. Unset: one is made from the local keys."),
  ...pipelineEnv,
  ...identityEnv,
  ...consoleEnv,
  ...factsEnv,
  ...webhooksEnv,
  WARDEN_ORCHESTRATOR_TOKEN: z
    .string()
    .optional()
    .describe("The token with which `warden proxy --agent` gets credentials. Unset: one is made from the local keys."),
  ...driftEnv,
});

export type Config = z.infer<typeof Config>;

/** An empty variable is treated as unset. Error messages never quote a value, because it may be a secret. */
export function readConfig(env: NodeJS.ProcessEnv = process.env): Config {
  const { data, error } = Config.safeParse(Object.fromEntries(Object.entries(env).filter(([, value]) => value)));
  if (!error) return data;
  throw new WardenError(
    "invalid_config",
    error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("\n"),
  );
}

export function isWildcardAddress(host: string): boolean {
  return LOOPBACK_BY_WILDCARD.has(host);
}

/** Returns the URL of a server that listens on `host` and `port`. A wildcard address becomes the loopback address. */
export function formatServerUrl(host: string, port: number): string {
  const address = LOOPBACK_BY_WILDCARD.get(host) ?? host;
  return `http://${address.includes(":") ? `[${address}]` : address}:${port}`;
}
