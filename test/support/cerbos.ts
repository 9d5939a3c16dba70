import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { waitForAssertions } from "./wait.ts";
import { findFreePort } from "./ports.ts";
import { createScratchDirectory } from "./scratch.ts";

/** Starts a real Cerbos server whose policy allows each action on `payments` to the people listed for that action. */
export async function startCerbos(people: Record<string, string[]>) {
  const directory = createScratchDirectory();
  mkdirSync(join(directory, "policies"));
  const [http, grpc] = [await findFreePort(), await findFreePort()];

  function setGrants(granted: Record<string, string[]>) {
    const rules = Object.entries(granted).map(([action, ids]) => ({
      actions: [action],
      effect: "EFFECT_ALLOW",
      roles: ["user"],
      condition: { match: { expr: `P.id in ${JSON.stringify(ids)}` } },
    }));
    const policy = {
      apiVersion: "api.cerbos.dev/v1",
      resourcePolicy: { resource: "payments", version: "default", rules },
    };
    writeFileSync(join(directory, "draft"), JSON.stringify(policy));
    renameSync(join(directory, "draft"), join(directory, "policies/payments.json"));
  }
  setGrants(people);

  const config = {
    server: { httpListenAddr: `127.0.0.1:${http}`, grpcListenAddr: `127.0.0.1:${grpc}` },
    storage: { driver: "disk", disk: { directory: join(directory, "policies"), watchForChanges: true } },
    telemetry: { disabled: true },
  };
  writeFileSync(join(directory, "config.yaml"), JSON.stringify(config));
  const name = `cerbos-${process.platform}-${process.arch}`;
  const child = spawn(
    resolve("node_modules/@cerbos", name, name),
    ["server", `--config=${join(directory, "config.yaml")}`],
    {
      env: { CERBOS_NO_TELEMETRY: "1" },
      stdio: "ignore",
    },
  );
  const exited = once(child, "exit");
  const url = `http://127.0.0.1:${http}`;
  await waitForAssertions(async () => {
    if (!(await fetch(`${url}/_cerbos/health`)).ok) throw new Error("Cerbos is not ready.");
  });
  return {
    setGrants,
    /** The `entitlements` section of a sources file. */
    entitlements: { url, subject_properties: { "cerbos.roles": ["user"] } },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
