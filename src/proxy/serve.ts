import { localhostOriginValidation } from "@modelcontextprotocol/node";
import { createMcpHandler, getOAuthProtectedResourceMetadataUrl, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { NoVerdict } from "../client/index.ts";
import { getErrorMessage } from "../shared/errors.ts";
import type { Gateway } from "./gateway.ts";
import { readTraceContext } from "./trace.ts";
import { IMPLEMENTATION, type CallOptions } from "./upstream.ts";
import { serveWithWebHandler } from "./web-handler.ts";

export interface Listener {
  /** Stops accepting calls, and waits for in-flight calls to finish and report their results. */
  close(): Promise<void>;
}

type OnError = (error: unknown) => void;

/** Larger than Warden's limit for one call, so that the model gets Warden's error for an oversized call. */
const MAX_REQUEST_BYTES = 1024 * 1024;
const POLICY_POLL_MS = 30_000;
const METADATA_PATH = "/.well-known/oauth-protected-resource";

export interface HttpOptions {
  host: string;
  port: number;
  /** The URL of `/mcp` as agents reach it. Default: derived from each request's Host header. */
  publicUrl?: URL;
  /** The external issuer of agent credentials. */
  issuer?: string;
}

/** Implements only `tools/list` and `tools/call` and forwards no other method, so that none can bypass the gate. */
function createMcpServer(
  gateway: Gateway,
  getCredential: () => string | Promise<string>,
  httpTrace?: Record<string, unknown>,
): Server {
  const server = new Server(IMPLEMENTATION, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler("tools/list", async () => ({ tools: await gateway.listTools(await getCredential()) }));
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const { signal, _meta: meta } = context.mcpReq;
    const trace = readTraceContext(meta, httpTrace);
    const progressToken = meta?.progressToken;
    // The notification's `message` is dropped, because it would reach the agent without being recorded as evidence.
    const onProgress: CallOptions["onProgress"] =
      progressToken === undefined
        ? undefined
        : ({ progress, total }) =>
            void context.mcpReq
              .notify({ method: "notifications/progress", params: { progressToken, progress, total } })
              .catch(() => {});
    const result = await gateway.callTool(getCredential, params.name, params.arguments ?? {}, {
      signal,
      trace,
      onProgress,
    });
    return server.projectCallToolResult(result, gateway.getOutputSchema(params.name));
  });
  return server;
}

export function listenOnStdio(
  gateway: Gateway,
  getCredential: () => string | Promise<string>,
  onerror: OnError,
): Listener {
  let server: Server | undefined;
  const stdioServer = serveStdio(() => (server = createMcpServer(gateway, getCredential)), { onerror });
  gateway.onToolsChanged = () => void server?.sendToolListChanged().catch(onerror);
  const checkPolicyVersion = async (): Promise<void> => gateway.checkPolicyVersion(await getCredential());
  const timer = setInterval(() => void checkPolicyVersion().catch(onerror), POLICY_POLL_MS).unref();
  return {
    async close() {
      clearInterval(timer);
      await gateway.close();
      await stdioServer.close();
    },
  };
}

/** Each request carries its agent's credential as a bearer token, so one proxy serves many agents. */
export async function listenOnHttp(
  gateway: Gateway,
  { host, port, publicUrl, issuer }: HttpOptions,
  onerror: OnError,
): Promise<Listener & { url: string }> {
  const handler = createMcpHandler(
    ({ authInfo }) => createMcpServer(gateway, () => authInfo?.token ?? "", authInfo?.extra),
    {
      onerror,
      maxRequestBodySize: MAX_REQUEST_BYTES,
    },
  );
  gateway.onToolsChanged = () => handler.notify.toolsChanged();
  const readJson = promisify((await import("express")).default.json({ limit: MAX_REQUEST_BYTES }));
  const validateOrigin = localhostOriginValidation();

  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!validateOrigin(request, response)) return;
    const path = request.url?.split("?")[0] ?? "";
    const resourceUrl = publicUrl ?? URL.parse("/mcp", `http://${request.headers.host}`);
    if (!resourceUrl) return sendError(response, 400, "The Host header is not a valid host.");
    const getMetadataUrl = (): string => getOAuthProtectedResourceMetadataUrl(resourceUrl);
    if (request.method === "GET" && [METADATA_PATH, new URL(getMetadataUrl()).pathname].includes(path))
      return sendJson(response, 200, buildResourceMetadata(resourceUrl, issuer));
    if (path !== "/mcp") return sendError(response, 404, "MCP is served at /mcp.");
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    const sendChallenge = (message: string): void => {
      // RFC 6750 gives an error code only if the request had a token.
      const errorParameter = token ? 'error="invalid_token", ' : "";
      response.setHeader(
        "www-authenticate",
        `Bearer ${errorParameter}resource_metadata=${JSON.stringify(getMetadataUrl())}`,
      );
      sendError(response, 401, message);
    };
    if (!token) return sendChallenge("Send the agent's credential as a bearer token.");
    try {
      await gateway.authenticate(token);
    } catch (error) {
      if (!(error instanceof NoVerdict)) throw error;
      if (/^credential|surface/.test(error.code)) return sendChallenge(error.message);
      onerror(error);
      return sendError(response, 503, "The proxy cannot get a verdict from Warden, so nothing ran.");
    }
    try {
      await readJson(request, response);
    } catch (error) {
      return sendError(
        response,
        (error as { status?: number }).status ?? 400,
        `The body cannot be read: ${getErrorMessage(error)}`,
      );
    }
    const authInfo = { token, clientId: "", scopes: [], extra: { ...readTraceContext(request.headers) } };
    const options = { authInfo, parsedBody: (request as { body?: unknown }).body };
    await serveWithWebHandler(request, response, resourceUrl, (webRequest) => handler.fetch(webRequest, options));
  }

  const server = createServer((request, response) => {
    handleRequest(request, response).catch((error: unknown) => {
      onerror(error);
      response.destroy();
    });
  });
  await once(server.listen(port, host), "listening");
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/mcp`,
    async close() {
      server.close();
      await gateway.close();
      await handler.close();
      server.closeAllConnections();
    },
  };
}

/** Builds the document of RFC 9728. Warden's own credentials come from an orchestrator, not an authorization server. */
function buildResourceMetadata(resourceUrl: URL, issuer: string | undefined): object {
  return {
    resource: resourceUrl.href,
    resource_name: "Warden MCP proxy",
    bearer_methods_supported: ["header"],
    authorization_servers: issuer !== undefined && URL.canParse(issuer) ? [issuer] : undefined,
  };
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function sendError(response: ServerResponse, status: number, message: string): void {
  sendJson(response, status, { jsonrpc: "2.0", id: null, error: { code: -32000, message } });
}
