import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { connect, createServer, type Server } from "node:tls";

// Replicas connect by TLS with a pre-shared key, which authenticates both ends and needs no certificate.

const HANDSHAKE_TIMEOUT_MS = 2000;
const KEEP_ALIVE_DELAY_MS = 10_000;
const MAX_FOLLOWERS = 256;
const TLS_OPTIONS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256" } as const;

export interface PeerAddress {
  host: string;
  port: number;
}

/** Listens on `address`, and calls `onFollower` for each connection that has `key`. Returns the bound address. */
export async function listenForFollowers(
  address: PeerAddress,
  key: Buffer,
  onFollower: (stream: Duplex) => void,
): Promise<{ server: Server; address: PeerAddress }> {
  const server = createServer(
    { ...TLS_OPTIONS, pskCallback: () => key, handshakeTimeout: HANDSHAKE_TIMEOUT_MS },
    (socket) => onFollower(socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_DELAY_MS)),
  );
  server.maxConnections = MAX_FOLLOWERS;
  server.on("tlsClientError", (_, socket) => socket.destroy());
  await once(server.listen(address), "listening");
  // An error from accepting one connection must not end the process.
  server.on("error", () => undefined);
  const { address: host, port } = server.address() as AddressInfo;
  return { server, address: { host, port } };
}

export async function connectToLeader(address: PeerAddress, key: Buffer): Promise<Duplex> {
  const socket = connect({
    ...address,
    ...TLS_OPTIONS,
    pskCallback: () => ({ psk: key, identity: "warden" }),
    rejectUnauthorized: true,
    // Node calls this only if the server presented a certificate instead of proving that it has the key.
    checkServerIdentity: () => new Error("The server is not a replica of this deployment."),
  });
  try {
    await once(socket, "secureConnect", { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) });
  } catch (error) {
    socket.destroy();
    throw error;
  }
  return socket.setNoDelay();
}
