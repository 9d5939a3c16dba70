import { Agent, request as httpRequest } from "node:http";
import { issueCredential, issueToken, openKeys, type Role } from "../../src/identity/index.ts";
import { runCli, startProcess, type Env } from "./cli.ts";
import { createDatabase, createMigratedDatabase } from "./postgres.ts";
import { createScratchDirectory } from "./scratch.ts";

export interface ServiceOptions {
  /** A policy directory. Default: the shipped policy. */
  policy?: string;
  /** Default: a new database. null for the embedded one. */
  database?: string | null;
  home?: string;
  env?: Env;
  /** Replaces `CLI`. */
  cli?: string[];
}

export interface IdentityOverrides {
  agent?: string;
  agent_class?: string;
  principal?: string;
  surface?: string;
  run?: string;
}

export interface TestResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: any;
}

export function createIdentity({ agent = "agent-1", ...overrides }: IdentityOverrides = {}) {
  return {
    agent,
    agent_class: "payables",
    principal: "alice",
    surface: "payments",
    run: `run-of-${agent}`,
    ...overrides,
  };
}

export type TestService = Awaited<ReturnType<typeof startService>>;

/** Starts a server process on a free port. Stop it when the test ends. */
export async function startService(options: ServiceOptions = {}) {
  const home = options.home ?? createScratchDirectory();
  // Another build has other migrations, and a separate audit database leaves no audit tables in the journal's.
  const needsEmptyDatabase = options.cli ?? options.env?.WARDEN_AUDIT_DATABASE_URL;
  const createDefaultDatabase = needsEmptyDatabase ? createDatabase : createMigratedDatabase;
  const database = options.database === undefined ? await createDefaultDatabase() : options.database;
  const env: Env = { WARDEN_HOME: home, DATABASE_URL: database ?? undefined, WARDEN_PORT: "0", ...options.env };
  const args = ["serve", ...(options.policy ? ["--policy", options.policy] : [])];
  const { child, exited, getLogs, started } = await startProcess(args, env, options.cli);
  const { url, notes } = started as { url: string; notes: string[] };
  const keys = openKeys(home);
  const agent = new Agent({ keepAlive: true, maxSockets: 256 });
  const issued = new Map<string, Promise<string>>();
  const memoizeToken = (key: unknown, issue: () => Promise<string>) => {
    if (!issued.has(JSON.stringify(key))) issued.set(JSON.stringify(key), issue());
    return issued.get(JSON.stringify(key))!;
  };

  const getToken = (role: Role, subject = `the-${role}`, extra: { surface?: string; groups?: string[] } = {}) =>
    memoizeToken([role, subject, extra], () =>
      issueToken(keys, { subject, roles: [role], ...(role === "tool-server" && { surface: "payments" }), ...extra }),
    );

  const getCredential = (overrides: IdentityOverrides = {}) => {
    const identity = createIdentity(overrides);
    return memoizeToken(identity, async () => (await issueCredential(keys, identity)).credential);
  };

  /** A string or a Buffer is sent as it is. The body comes back parsed if it is JSON. */
  async function sendRequest(
    method: string,
    path: string,
    bearer?: string | Promise<string>,
    body?: unknown,
    headers = {},
  ) {
    const bytes = typeof body === "string" || Buffer.isBuffer(body) ? body : (JSON.stringify(body) ?? "");
    const requestHeaders = {
      ...(bearer && { authorization: `Bearer ${await bearer}` }),
      "content-length": Buffer.byteLength(bytes),
      ...headers,
    };
    return new Promise<TestResponse>((resolve, reject) => {
      const sent = httpRequest(url + path, { method, agent, headers: requestHeaders }, (response) => {
        const chunks: Buffer[] = [];
        response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
        response.on("end", () => {
          const text = Buffer.concat(chunks).toString();
          const json = /^application\/(problem\+)?json/.test(response.headers["content-type"] ?? "");
          resolve({
            status: response.statusCode ?? 0,
            headers: response.headers,
            body: json ? JSON.parse(text) : text,
          });
        });
      });
      sent.on("error", reject).end(bytes);
    });
  }

  /** Returns the response body. Throws unless the status is 200. */
  async function callApi(role: Role, method: string, path: string, body?: unknown) {
    return requireSuccess(await sendRequest(method, path, getToken(role), body));
  }

  async function sendCall(call: object, overrides: IdentityOverrides = {}) {
    const bearer = getToken("tool-server", undefined, overrides.surface ? { surface: overrides.surface } : {});
    return sendRequest("POST", "/v1/decide", bearer, { credential: await getCredential(overrides), ...call });
  }

  async function stopProcess(signal: NodeJS.Signals = "SIGTERM") {
    child.kill(signal);
    await exited;
    agent.destroy();
    return child.exitCode;
  }

  return {
    url,
    home,
    database,
    env,
    keys,
    child,
    notes,
    getLogs,
    getToken,
    getCredential,
    sendRequest,
    callApi,
    /** Sends POST /v1/decide, and returns the response with any status. */
    sendCall,
    decide: async (call: object, overrides?: IdentityOverrides) => requireSuccess(await sendCall(call, overrides)),
    reportResult: (id: string, status: string, ledger_ref?: string) =>
      callApi("tool-server", "POST", `/v1/decisions/${id}/result`, { status, ledger_ref }),
    runCli: (args: string[], extra: Env = {}, input?: string) =>
      runCli(args, { env: { ...env, WARDEN_URL: url, ...extra }, input }),
    /** Starts another process on the same database and keys. After `stop`, this is a restart. */
    startReplica: (extra: Env = {}): Promise<any> =>
      startService({ ...options, home, database, env: { ...options.env, ...extra } }),
    stop: stopProcess,
    kill: () => stopProcess("SIGKILL"),
  };
}

function requireSuccess({ status, body }: TestResponse) {
  if (status !== 200) throw new Error(`${status}: ${JSON.stringify(body)}`);
  return body;
}
