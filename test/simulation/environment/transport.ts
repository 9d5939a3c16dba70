// Replaces src/journal/forwarding/transport.ts. Warden's own election and forwarding protocol run above it.
import { Duplex } from "node:stream";
import type { PeerAddress } from "../../../src/journal/forwarding/transport.ts";
import { Connection, type Direction, type Network } from "./network.ts";
import type { SimulatedProcess } from "./scheduler.ts";

const HANDSHAKE_TIMEOUT_MS = 2000;

interface Listener {
  process: SimulatedProcess;
  key: Buffer;
  onFollower(stream: Duplex): void;
}

let network: Network;
/** By host. Every leader listens on the same port. */
const listeners = new Map<string, Listener>();

export function resetTransport(runNetwork: Network): void {
  network = runNetwork;
  listeners.clear();
}

export async function listenForFollowers(address: PeerAddress, key: Buffer, onFollower: Listener["onFollower"]) {
  const listener = { process: network.scheduler.currentProcess, key, onFollower };
  listeners.set(address.host, listener);
  return { server: { close: () => listeners.delete(address.host) }, address };
}

/** Returns the follower's and the leader's end of a new connection. */
function createStreamPair(leaderProcess: SimulatedProcess) {
  const { scheduler, random } = network;
  const createStream = (direction: Direction, getPeer: () => Duplex) =>
    new Duplex({
      read() {},
      write(bytes: Buffer, _encoding, callback) {
        // TCP may deliver a write in parts.
        const splitIndex = random.nextBoolean(0.1) ? random.nextInt(0, bytes.length) : 0;
        for (const part of [bytes.subarray(0, splitIndex), bytes.subarray(splitIndex)])
          if (part.length > 0) connection.send(direction, () => getPeer().destroyed || getPeer().push(part));
        callback();
      },
      destroy(error, callback) {
        connection.close(direction);
        callback(error);
      },
    });
  const follower: Duplex = createStream("request", () => leader);
  const leader: Duplex = createStream("reply", () => follower);
  const connection = new Connection(
    network,
    "forwarding",
    { process: scheduler.currentProcess, onClose: () => follower.destroy() },
    { process: leaderProcess, onClose: () => leader.destroy() },
  );
  return { connection, follower, leader };
}

export async function connectToLeader({ host }: PeerAddress, key: Buffer): Promise<Duplex> {
  const listener = listeners.get(host);
  if (!listener?.key.equals(key)) throw new Error(`${host} has no listener with this key.`);
  const { connection, follower, leader } = createStreamPair(listener.process);
  const { promise, resolve, reject } = Promise.withResolvers<Duplex>();
  const { scheduler } = network;
  const timer = scheduler.scheduleTask(scheduler.currentProcess, HANDSHAKE_TIMEOUT_MS, () => follower.destroy());
  follower.once("close", () => reject(new Error(`The handshake with ${host} failed.`)));
  connection.send("request", () => {
    connection.send("reply", () => resolve(follower));
    listener.onFollower(leader);
  });
  return promise.finally(() => timer.cancel());
}
