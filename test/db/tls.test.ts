import { execFileSync } from "node:child_process";
import { appendFileSync, chmodSync, chownSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { afterAll, expect, test } from "@jest/globals";
import { getDataDirectory } from "../../src/db/embedded/cluster.ts";
import { openPool } from "../../src/db/database.ts";
import { createDatabase, startPostgres } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";

function createCertificate(directory: string) {
  const [key, certificate] = [join(directory, "server.key"), join(directory, "server.crt")];
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  const newKey = ["-newkey", "rsa:2048", "-nodes", "-keyout", key];
  execFileSync("openssl", ["req", "-x509", ...newKey, ...subject, "-out", certificate], { stdio: "ignore" });
  chmodSync(key, 0o600);
  for (const file of [key, certificate]) chownSync(file, statSync(directory).uid, statSync(directory).gid);
  return certificate;
}

const server = await startPostgres();
await server.stop();
const [trustedCertificate, unrelatedCertificate] = [
  createCertificate(getDataDirectory(server.home)),
  createCertificate(createScratchDirectory()),
];
appendFileSync(join(getDataDirectory(server.home), "postgresql.conf"), "ssl = on\n");
await server.start();
afterAll(() => server.stop());

async function isEncrypted(url: string, search: string, hostname = "127.0.0.1") {
  const pool = openPool(Object.assign(new URL(url), { search, hostname }).href);
  const { rows } = await pool
    .query("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    .finally(() => pool.end());
  return rows[0].ssl;
}

test("sslmode and sslrootcert mean what they mean to libpq", async () => {
  expect(await isEncrypted(server.url, "sslmode=disable")).toBe(false);
  expect(await isEncrypted(server.url, "sslmode=require")).toBe(true);
  expect(await isEncrypted(server.url, `sslmode=verify-full&sslrootcert=${trustedCertificate}`)).toBe(true);
  expect(await isEncrypted(server.url, `sslmode=verify-ca&sslrootcert=${trustedCertificate}`, "localhost")).toBe(true);
  await expect(
    isEncrypted(server.url, `sslmode=verify-full&sslrootcert=${trustedCertificate}`, "localhost"),
  ).rejects.toThrow("does not match");
  await expect(isEncrypted(server.url, `sslmode=verify-full&sslrootcert=${unrelatedCertificate}`)).rejects.toThrow(
    "certificate",
  );
  await expect(isEncrypted(server.url, "sslmode=verify-full")).rejects.toThrow("certificate");
});

test("sslrootcert=system verifies the chain and the name against the trusted authorities", async () => {
  await expect(isEncrypted(server.url, "sslrootcert=system")).rejects.toThrow("self-signed certificate");
  await expect(isEncrypted(server.url, "sslrootcert=system&sslmode=require")).rejects.toThrow(
    "needs sslmode=verify-full",
  );
  const defaults = getCACertificates("default");
  setDefaultCACertificates([readFileSync(trustedCertificate, "utf8")]);
  try {
    expect(await isEncrypted(server.url, "sslrootcert=system&sslmode=verify-full")).toBe(true);
    await expect(isEncrypted(server.url, "sslrootcert=system", "localhost")).rejects.toThrow("does not match");
  } finally {
    setDefaultCACertificates(defaults);
  }
});

test("a server without TLS is refused when TLS is required", async () => {
  await expect(isEncrypted(await createDatabase(), "sslmode=require")).rejects.toThrow("does not support SSL");
});
