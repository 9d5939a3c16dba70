import { once } from "node:events";
import { createServer } from "node:http";
import type { ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Received {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string;
}

type Handler = (request: Received, response: ServerResponse) => unknown;

/** Starts a loopback server that records its requests. If `handle` returns a value, that is the JSON response. */
export async function startReceiver(handle: Handler = () => ({})) {
  const receiver = {
    url: "",
    handle,
    requests: [] as Received[],
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  const server = createServer((incoming, response) => {
    void text(incoming).then((body) => {
      const { method, url, headers } = incoming;
      const request = { method, url, headers, body } as Received;
      receiver.requests.push(request);
      const result = receiver.handle(request, response);
      if (result !== undefined && result !== response) response.end(JSON.stringify(result));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  receiver.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return receiver;
}

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;
