import { Client, ProtocolError, SdkHttpError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { CallToolResult, Tool, Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { NotExecuted } from "../client/index.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { isObject } from "../shared/json.ts";
import { ExactReadBuffer, getTaggedNumber } from "./exact-numbers.ts";
import { fetchWithNodeHttp } from "./fetch.ts";
import { describeRejection, isUnreachable } from "./rejections.ts";
import { createRedactor, listCommandSecrets, listHttpSecrets, SECRET_PLACEHOLDER, type Redact } from "./secrets.ts";

export const IMPLEMENTATION = { name: "warden-proxy", version: "1" };

export interface UpstreamTarget {
  /** A single URL, or a command and its arguments. */
  server: string[];
  /** For a URL, as "Name: value", where `${NAME}` is an environment variable. */
  headers?: string[];
}

export interface CallOptions {
  meta?: Record<string, string>;
  onProgress?: (progress: { progress: number; total?: number }) => void;
}

interface Connection {
  client: Client;
  calls: number;
}

type JsonWithRaw = JSON & { rawJSON(source: string): unknown };

const PROTOCOL_FIELDS = ["type", "mimeType", "data", "blob"];

/** The server did not run the tool. Unlike other `NotExecuted` errors, the message may be the server's own text. */
export class CallRejected extends NotExecuted {}

/** A client for the MCP server behind the proxy. It reconnects after a failure, and never sends a call twice. */
export class Upstream {
  /** Called when the server announces that its tools changed. */
  onToolsChanged: () => void = () => {};
  readonly #createTransport: () => Transport;
  readonly #redact: Redact;
  readonly #onError: (error: unknown) => void;
  #connection: Promise<Connection> | undefined;
  #tools = new Map<string, Tool>();
  #listedAtMs = -Infinity;
  #pendingRefresh: Promise<unknown> | undefined;

  constructor({ server, headers = [] }: UpstreamTarget, onError: (error: unknown) => void = () => {}) {
    const [command, ...args] = server;
    if (!command) throw createUsageError("Specify the MCP server after `--`: its URL, or the command that starts it.");
    this.#onError = (error) => onError(new Error(this.#redact(getErrorMessage(error))));
    if (/^https?:\/\//i.test(command)) {
      if (args.length > 0 || !URL.canParse(command))
        throw createUsageError("The server must be one valid URL with no arguments, or a command.");
      const url = new URL(command);
      const pairs = headers.map(parseHeader);
      this.#createTransport = () =>
        new StreamableHTTPClientTransport(url, { requestInit: { headers: pairs }, fetch: fetchWithNodeHttp });
      this.#redact = createRedactor(listHttpSecrets(command, pairs));
    } else {
      if (headers.length > 0) throw createUsageError("--header applies only to a server that is specified by URL.");
      const env = Object.fromEntries(
        Object.entries(process.env as Record<string, string>).filter(([name]) => !/^WARDEN_/.test(name)),
      );
      // The SDK has no option for a message parser, so its private buffer is replaced.
      this.#createTransport = () =>
        Object.assign(new StdioClientTransport({ command, args, env }), { _readBuffer: new ExactReadBuffer() });
      this.#redact = createRedactor(listCommandSecrets(args, env));
    }
  }

  /** Returns the definitions as the server sent them. Pass each through `sanitize` before it leaves the proxy. */
  async list(): Promise<Tool[]> {
    const requestTools = (): Promise<{ tools: Tool[] }> =>
      this.#withClient((client) => client.listTools(undefined, { cacheMode: "bypass" }));
    // Retry once, because the first request may fail on a stale connection.
    const response = await (this.#connection ? requestTools().catch(requestTools) : requestTools());
    const tools = JSON.parse(JSON.stringify(response.tools), (_key, value: unknown) => {
      const source = typeof value === "string" ? getTaggedNumber(value) : undefined;
      return source === undefined ? value : Number(source);
    }) as Tool[];
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.#listedAtMs = performance.now();
    return [...this.#tools.values()];
  }

  /** Lists the tools again unless the last list is younger than `maxAgeMs`. Concurrent callers share one request. */
  async refreshTools(maxAgeMs: number): Promise<void> {
    if (this.#connection && performance.now() - this.#listedAtMs < maxAgeMs) return;
    await (this.#pendingRefresh ??= this.list().finally(() => (this.#pendingRefresh = undefined)));
  }

  /** Returns the tool's definition from the last `list` call. */
  getTool(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  /** Throws `NotExecuted` only when the request certainly reached no tool. */
  async call(
    name: string,
    args: object,
    timeoutMs: number,
    { meta, onProgress }: CallOptions = {},
  ): Promise<CallToolResult> {
    const definition = this.getTool(name);
    if (requiresTasks(definition))
      throw new CallRejected("The tool requires MCP tasks, which the proxy does not forward.");
    // Given `toolDefinition`, the SDK never retries. Without an output schema, it never discards a result.
    const toolDefinition = { name, inputSchema: definition?.inputSchema ?? { type: "object" as const } };
    const params = { name, arguments: args as Record<string, unknown>, _meta: meta };
    try {
      return this.sanitize(
        await this.#withClient((client) =>
          client.callTool(params, { timeout: timeoutMs, toolDefinition, onprogress: onProgress }),
        ),
      );
    } catch (error) {
      const rejection = describeRejection(error);
      if (rejection !== undefined) throw new CallRejected(this.#redact(rejection), { cause: error });
      if (!(error instanceof ProtocolError)) throw error;
      return this.sanitize({ content: [{ type: "text", text: error.message }], isError: true });
    }
  }

  /** Returns a copy of `response` with secrets redacted, and with each tagged number as raw JSON. */
  sanitize<T>(response: T): T {
    const sanitizeValue = (value: unknown, isData: boolean): unknown => {
      if (typeof value === "string") {
        const source = getTaggedNumber(value);
        const redacted = this.#redact(source ?? value);
        return source === redacted ? (JSON as JsonWithRaw).rawJSON(source) : redacted;
      }
      if (typeof value === "number" && isData) {
        return this.#redact(String(value)) === SECRET_PLACEHOLDER ? SECRET_PLACEHOLDER : value;
      }
      if (Array.isArray(value)) return value.map((item) => sanitizeValue(item, isData));
      if (!isObject(value)) return value;
      return Object.fromEntries(
        Object.entries(value).map(([key, child]) => {
          // A secret such as "text" must not corrupt a content type or base64 data.
          if (!isData && PROTOCOL_FIELDS.includes(key) && typeof child === "string") return [key, child];
          return [isData ? this.#redact(key) : key, sanitizeValue(child, isData || key === "structuredContent")];
        }),
      );
    };
    return sanitizeValue(response, false) as T;
  }

  async close(): Promise<void> {
    const connection = await this.#connection?.catch(() => undefined);
    this.#connection = undefined;
    await connection?.client.close();
  }

  async #withClient<T>(callback: (client: Client) => Promise<T>): Promise<T> {
    const pendingConnection = (this.#connection ??= this.#connect());
    const discardConnection = (): void =>
      void (this.#connection === pendingConnection && (this.#connection = undefined));
    const connection = await pendingConnection.catch((cause: unknown) => {
      discardConnection();
      this.#onError(cause);
      throw new NotExecuted("The tool server cannot be reached.", { cause });
    });
    connection.client.onclose = discardConnection;
    connection.calls++;
    try {
      return await callback(connection.client);
    } catch (cause) {
      if (cause instanceof ProtocolError) throw cause;
      this.#onError(cause);
      if (cause instanceof SdkHttpError || isUnreachable(cause)) discardConnection();
      throw cause;
    } finally {
      // A discarded connection stays open until its in-flight calls finish, so that their results are not lost.
      if (--connection.calls === 0 && this.#connection !== pendingConnection)
        connection.client.close().catch(this.#onError);
    }
  }

  async #connect(): Promise<Connection> {
    const handleToolsChanged = (): void => {
      this.#listedAtMs = -Infinity;
      this.onToolsChanged();
    };
    // With no capabilities, the server cannot sample, elicit or list roots through the proxy.
    const client = new Client(IMPLEMENTATION, {
      versionNegotiation: { mode: "auto", probe: { timeoutMs: 10_000 } },
      inputRequired: { autoFulfill: false },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: handleToolsChanged } },
    });
    this.#listedAtMs = -Infinity;
    await client.connect(this.#createTransport());
    return { client, calls: 0 };
  }
}

export function requiresTasks(tool: Tool | undefined): boolean {
  return tool?.execution?.taskSupport === "required";
}

/** Lists the server's tools. On failure, throws an error that shows the cause to the operator. */
export async function listToolsAtStartup(upstream: Upstream): Promise<Tool[]> {
  try {
    return await upstream.list();
  } catch (error) {
    const cause = error instanceof NotExecuted ? error.cause : error;
    throw new WardenError(
      "upstream_unreachable",
      `The MCP server did not list its tools: ${upstream.sanitize(getErrorMessage(cause))}`,
      "upstream_failed",
    );
  }
}

function parseHeader(header: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(header) ?? [];
  if (name === undefined || value === undefined) throw createUsageError('--header must have the form "Name: value".');
  const expanded = value.replace(/\$\{(\w+)\}/g, (_, variable: string) => {
    const variableValue = process.env[variable];
    if (!variableValue) throw createUsageError(`The header ${name} needs ${variable}, which is not set.`);
    return variableValue;
  });
  return [name, expanded];
}

function createUsageError(message: string): WardenError {
  return new WardenError("invalid_upstream", message);
}
