import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import type { CleanupStack } from "./cleanup-stack.ts";
import { formatServerUrl, type Config } from "./config.ts";

const DRAIN_TIMEOUT_MS = 10_000;
const IDLE_CHECK_INTERVAL_MS = 250;

/** Stops accepting connections, and gives requests in progress up to `DRAIN_TIMEOUT_MS` to finish. */
async function closeServer(server: Server): Promise<void> {
  const closed = once(server.close(), "close");
  // `close` ends only the connections that are idle now. The others get "Connection: close" with their next response.
  server.prependListener("request", (_, response) => response.setHeader("Connection", "close"));
  const idleTimer = setInterval(() => server.closeIdleConnections(), IDLE_CHECK_INTERVAL_MS);
  const drainTimer = setTimeout(() => server.closeAllConnections(), DRAIN_TIMEOUT_MS);
  await closed;
  clearInterval(idleTimer);
  clearTimeout(drainTimer);
}

/** Starts `server` on the configured address, and returns its URL. */
export async function startListening(
  server: Server,
  { WARDEN_HOST, WARDEN_PORT }: Config,
  cleanup: CleanupStack,
): Promise<string> {
  try {
    await once(server.listen({ host: WARDEN_HOST, port: WARDEN_PORT, backlog: 4096 }), "listening");
  } catch (error) {
    throw new WardenError(
      "cannot_listen",
      `${getErrorMessage(error)}. Set WARDEN_HOST or WARDEN_PORT to a free address.`,
    );
  }
  cleanup.defer(() => closeServer(server));
  return formatServerUrl(WARDEN_HOST, (server.address() as AddressInfo).port);
}
