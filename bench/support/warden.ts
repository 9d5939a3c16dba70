import { readFileSync } from "node:fs";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { openPool } from "../../src/db/database.ts";
import { waitUntil } from "../../test/support/wait.ts";
import { startService, type ServiceOptions, type TestService } from "../../test/support/service.ts";
import { createTemplate, MAX_LOAD_SECONDS, measureLoad, type Target } from "./load.ts";
import { selectFirstUses, type BenchCall } from "./workload.ts";

const RESPONSE_PATTERN = /^\{"id":"([^"]+)","seq":(\d+),"outcome":"(\w+)"/;
const WARM_UP_CALLS_PER_LOAD = 2000;
const OUTCOMES = ["allow", "deny", "review", "duplicate"];

/** Returns a nonzero hash of a response's `id` and `outcome`, for comparison with the logged event. */
function computeFingerprint(id: string, outcome: string): number {
  let hash = OUTCOMES.indexOf(outcome) + 1;
  for (let index = 0; index < id.length; index++) hash = (Math.imul(hash, 31) + id.charCodeAt(index)) | 0;
  return hash | 1;
}

export async function createDatabase(server: string, name: string): Promise<string> {
  const pool = openPool(server, { queryTimeoutMs: 0 });
  await pool.query(`CREATE DATABASE ${name}`).finally(() => pool.end());
  return Object.assign(new URL(server), { pathname: name }).href;
}

export function readResidentMb(pid: number | undefined): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export type BenchWarden = Awaited<ReturnType<typeof startWarden>>;

/** Starts a Warden service, and records a fingerprint of each of its responses. `directUrl` bypasses a proxy. */
export async function startWarden(options: ServiceOptions & { database: string }, directUrl = options.database) {
  const service: TestService = await startService(options);
  const pool = openPool(directUrl, { queryTimeoutMs: 0 });
  const store = new AuditStore(pool);
  const token = await service.getToken("tool-server");
  let fingerprints = new Int32Array(2 ** 20);

  function recordOutcome(body: string): string {
    const [, id = "", seq, outcome = "unreadable"] = RESPONSE_PATTERN.exec(body) ?? [];
    if (Number(seq) >= fingerprints.length)
      fingerprints = Int32Array.from({ length: Number(seq) * 2 }, (_, index) => fingerprints[index] ?? 0);
    if (fingerprints[Number(seq)] !== 0) return "duplicate seq";
    fingerprints[Number(seq)] = computeFingerprint(id, outcome);
    return outcome;
  }

  function buildResultRequest(body: string): Buffer | undefined {
    const [, id, seq, outcome] = RESPONSE_PATTERN.exec(body) ?? [];
    if (outcome !== "allow" || !body.includes('"amount"')) return undefined;
    return createTemplate(`/v1/decisions/${id}/result`, { status: "succeeded", ledger_ref: `L-${seq}` }, token).bytes;
  }

  async function createTarget(calls: BenchCall[], { results = false, urls = [service.url] } = {}): Promise<Target> {
    const templates = [];
    for (const { agent, run, body } of calls)
      templates.push(
        createTemplate(
          "/v1/decide",
          { credential: await service.getCredential(run ? { agent, run } : { agent }), ...body },
          token,
        ),
      );
    return { urls, templates, parseOutcome: recordOutcome, buildFollowUp: results ? buildResultRequest : undefined };
  }

  return {
    service,
    store,
    createTarget,
    /** Fills the token and screening caches of the replica at `url` for `calls`. */
    async warmCaches(calls: BenchCall[], url = service.url): Promise<void> {
      for (const pendingCalls = selectFirstUses(calls); pendingCalls.length > 0;) {
        const target = await createTarget(pendingCalls.splice(0, WARM_UP_CALLS_PER_LOAD), { urls: [url] });
        await measureLoad(target, { seconds: MAX_LOAD_SECONDS, calls: target.templates.length });
      }
    },
    /** Archives the remaining events, then throws unless every response has a matching event. Returns the response count. */
    async checkAndStop(): Promise<number> {
      const archiver: TestService =
        options.env?.WARDEN_PIPELINE === "none" ? await service.startReplica({ WARDEN_PIPELINE: "all" }) : service;
      try {
        const [{ size }] = (await pool.query("SELECT size FROM head")).rows;
        await waitUntil(async () => (await store.readSize()) >= size, 600_000);
        let matchedCount = 0;
        for await (const event of store.scanEvents()) {
          if (event.type === "decision" && fingerprints[event.seq] === computeFingerprint(event.id, event.outcome))
            matchedCount++;
        }
        const responseCount = fingerprints.reduce((count, fingerprint) => count + Number(fingerprint !== 0), 0);
        if (matchedCount !== responseCount)
          throw new Error(`Only ${matchedCount} of ${responseCount} responses have a matching event.`);
        return responseCount;
      } finally {
        await Promise.all([archiver.stop(), service.stop(), pool.end()]);
      }
    },
    stop: () => Promise.all([service.stop(), pool.end()]),
  };
}
