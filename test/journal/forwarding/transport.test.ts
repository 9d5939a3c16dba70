import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createServer, getCACertificates, setDefaultCACertificates } from "node:tls";
import { expect, test } from "@jest/globals";
import { connectToLeader, listenForFollowers } from "../../../src/journal/forwarding/transport.ts";

const host = "127.0.0.1";

test("only a replica with the leader's key can connect", async () => {
  const key = randomBytes(32);
  let followerCount = 0;
  const { server, address } = await listenForFollowers({ host, port: 0 }, key, (stream) => {
    followerCount++;
    stream.end("hello");
  });
  await using cleanup = new AsyncDisposableStack();
  cleanup.use(server);
  await expect(connectToLeader(address, randomBytes(32))).rejects.toThrow();
  expect((await (await connectToLeader(address, key)).toArray()).join()).toBe("hello");
  expect(followerCount).toBe(1);
});

test("a server with a trusted certificate and no key is not taken for the leader", async () => {
  const request = `req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:${host}`;
  const pem = execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
  const trustedCertificates = getCACertificates();
  setDefaultCACertificates([pem]);
  await using server = createServer({ key: pem, cert: pem }, (socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, host), "listening");
  const connecting = connectToLeader({ host, port: (server.address() as AddressInfo).port }, randomBytes(32));
  await expect(connecting.finally(() => setDefaultCACertificates(trustedCertificates))).rejects.toThrow(
    "not a replica",
  );
});
