import { once } from "node:events";
import { createServer, request } from "node:http";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { readBody } from "../../src/http/body.ts";
import { waitUntil } from "../support/wait.ts";

const MIB = 2 ** 20;
const outcomes = new Map<string, string | number>();
let receivedBytes = 0;

const server = createServer((incoming, response) => {
  void readBody(incoming, 100 * MIB)
    .then(
      ({ length }) => length,
      ({ code }) => code,
    )
    .then((outcome) => (outcomes.set(incoming.url!, outcome), response.end()));
  incoming.on("data", ({ length }) => (receivedBytes += length));
});
beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(() => server.close().closeAllConnections());

/** Sends the first `bytes` of a body, and waits until the server has received them. */
async function startUpload(path: string, bytes: number) {
  const { port } = server.address() as { port: number };
  const expectedBytes = receivedBytes + bytes;
  const upload = request({ host: "127.0.0.1", port, path, method: "POST" }).on("error", () => {});
  upload.write(Buffer.alloc(bytes));
  await waitUntil(() => receivedBytes >= expectedBytes || outcomes.has(path));
  return upload;
}

async function sendBody(path: string, bytes: number) {
  (await startUpload(path, bytes)).end();
  return waitUntil(() => outcomes.get(path));
}

test("large bodies share one memory limit, which exempts small bodies and is released however a request ends", async () => {
  const [dropped, finished] = [await startUpload("/dropped", 64 * MIB), await startUpload("/finished", 64 * MIB)];
  expect(await sendBody("/over-limit", MIB)).toBe("overloaded");
  expect(await sendBody("/call", 200_000)).toBe(200_000);

  dropped.destroy();
  finished.end();
  await waitUntil(() => outcomes.has("/dropped") && outcomes.has("/finished"));
  expect(Object.fromEntries(outcomes)).toMatchObject({ "/dropped": "body_incomplete", "/finished": 64 * MIB });
  expect(await sendBody("/oversized", 101 * MIB)).toBe("body_too_large");
  expect(await sendBody("/later", 100 * MIB)).toBe(100 * MIB);
});
