import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** Postgres's ReadyForQuery with no transaction open: whatever was sent before it has committed or rolled back. */
const OUTSIDE_TRANSACTION = Buffer.from("Z\0\0\0\x05I");
/** How a Bind message names the unnamed portal and the sequencer's prepared statement. */
const APPEND_STATEMENT = "\0append";
const BIND_APPEND = new RegExp(APPEND_STATEMENT, "g");

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

/** Starts a TCP proxy to a local Postgres that can inject connection failures. Connect to its `url`. */
export async function startFaultProxy(database: string) {
  const url = new URL(database);
  const port = Number(url.port);
  const clients = new Set<Socket>();
  let marker: string | undefined;
  let isDisconnected = false;
  let queryHook: { text: string; run: () => void } | undefined;

  /** Set while replies are held back. */
  let heldReplies: { senders: (() => void)[]; appendCount: number } | undefined;

  const listener = createServer({ noDelay: true }, (client) => {
    if (isDisconnected) return void client.destroy();
    const server = connect({ port, host: "127.0.0.1", noDelay: true });
    let [dropsReply, isCommitConnection] = [false, false];
    clients.add(client.on("close", () => clients.delete(client)));
    client.on("data", (bytes) => {
      if (marker && bytes.includes(marker)) [dropsReply, marker] = [true, undefined];
      if (queryHook && bytes.includes(queryHook.text)) {
        queryHook.run();
        queryHook = undefined;
      }
      if (heldReplies) heldReplies.appendCount += bytes.toString("latin1").match(BIND_APPEND)?.length ?? 0;
      isCommitConnection ||= bytes.includes(APPEND_STATEMENT);
      server.write(bytes);
    });
    server.on("data", (bytes) => {
      if (dropsReply && bytes.subarray(-OUTSIDE_TRANSACTION.length).equals(OUTSIDE_TRANSACTION)) client.destroy();
      else if (heldReplies?.appendCount && isCommitConnection) heldReplies.senders.push(() => client.write(bytes));
      else client.write(bytes);
    });
    client.on("error", () => {}).on("close", () => server.end());
    server.on("error", () => {}).on("close", () => client.end());
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  url.port = String((listener.address() as AddressInfo).port);

  /** Closes every connection and refuses new ones until `reconnect`. Returns the number of closed connections. */
  function disconnectClients() {
    isDisconnected = true;
    const openClients = [...clients];
    for (const client of openClients) client.destroy();
    return openClients.length;
  }

  return {
    url: url.href,
    /** The next transaction that contains `text` completes, and its connection is closed instead of sending the reply. */
    dropCommitReply: (text: string) => void (marker = text),
    /** Calls `run` once, just before the next query that contains `text` reaches Postgres. */
    beforeQuery: (text: string, run: () => void) => void (queryHook = { text, run }),
    /** Holds back the replies to the sequencer from its next commit on, and counts the commits that it sends. */
    holdCommitReplies() {
      const held = (heldReplies = { senders: [] as (() => void)[], appendCount: 0 });
      return {
        countCommits: () => held.appendCount,
        release() {
          heldReplies = undefined;
          for (const send of held.senders.splice(0)) send();
        },
      };
    },
    disconnect: disconnectClients,
    reconnect: () => void (isDisconnected = false),
    close() {
      disconnectClients();
      listener.close();
    },
  };
}
