import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** Starts a TCP proxy for the database at `url` that delays each response by `delayMs`. */
export async function startDelayProxy(url: string, delayMs: number) {
  const address = new URL(url);
  const port = Number(address.port);
  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ port, host: "127.0.0.1", noDelay: true });
    const linkSockets = (from: Socket, to: Socket) => from.on("error", () => {}).on("close", () => to.destroy());
    linkSockets(client, database).pipe(database);
    linkSockets(database, client).on("data", (bytes) => setTimeout(() => client.write(bytes), delayMs));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  address.port = String((server.address() as AddressInfo).port);
  return { url: address.href, stop: () => server.close() };
}
