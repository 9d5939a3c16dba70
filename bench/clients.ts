// Measures what each client adds to a decision and its result, compared with raw HTTP: node bench/clients.ts [CALLS]
// Raw and guarded calls alternate, so that noise affects both equally. The raw calls use the client's HTTP library.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { Warden } from "../src/client/index.ts";
import { PYTHON, startClientEnvironment } from "../test/sdk/environment.ts";
import { createTransfer } from "../test/support/calls.ts";
import { computeMedian } from "./support/statistics.ts";

type Latencies = Record<"raw" | "client", number[]>;

const TARGET_OVERHEAD = 0.2;
const MEASURED_CALLS = Number(process.argv[2]) || 1000;
const WARM_UP_CALLS = Math.ceil(MEASURED_CALLS / 2);
const count = WARM_UP_CALLS + MEASURED_CALLS;

const { service, env } = await startClientEnvironment({ database: null });
Object.assign(process.env, env);
const warden = new Warden();
const credential = await service.getCredential();

function postJson(path: string, body: object): Promise<any> {
  const headers = { authorization: `Bearer ${env.WARDEN_TOKEN}`, "content-type": "application/json" };
  return new Promise((resolve, reject) => {
    request(service.url + path, { method: "POST", headers }, (response) => resolve(json(response)))
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

const SENDERS: Record<keyof Latencies, (call: ReturnType<typeof createTransfer>) => Promise<string>> = {
  async raw(call) {
    const { id } = await postJson("/v1/decide", { ...call, credential, attempt: randomUUID() });
    return (await postJson(`/v1/decisions/${id}/result`, { status: "succeeded" })).state;
  },
  async client({ tool, args, idempotency_key: key, facts }) {
    return (await warden.run({ tool, args, key, credential, facts: () => facts }, () => {})).status;
  },
};

async function measureTypeScript(): Promise<Latencies> {
  const latencies: Latencies = { raw: [], client: [] };
  for (let index = 0; index < count; index++) {
    for (const name of ["raw", "client"] as const) {
      const [call, startMs] = [createTransfer("1.00"), performance.now()];
      const status = await SENDERS[name](call);
      latencies[name].push(performance.now() - startMs);
      if (status !== "succeeded") throw new Error(`The ${name} call has the status ${status}.`);
    }
  }
  return latencies;
}

async function measurePython(): Promise<Record<string, Latencies>> {
  const settings = JSON.stringify({
    ...createTransfer("1.00"),
    credential: await service.getCredential({ agent: "python" }),
    count,
  });
  const { stdout } = await promisify(execFile)(PYTHON, [join(import.meta.dirname, "clients.py"), settings], {
    maxBuffer: 2 ** 28,
  });
  return JSON.parse(stdout);
}

try {
  const results = { TypeScript: await measureTypeScript(), ...(await measurePython()) };
  for (const [name, { raw, client }] of Object.entries(results)) {
    const [rawMs, clientMs] = [raw, client].map((latencies) => computeMedian(latencies.slice(WARM_UP_CALLS)));
    const overhead = clientMs / rawMs - 1;
    console.log(
      `${name}: median ${clientMs.toFixed(2)} ms, raw ${rawMs.toFixed(2)} ms, overhead ${(overhead * 100).toFixed(1)}%`,
    );
    if (overhead >= TARGET_OVERHEAD) process.exitCode = 1;
  }
} finally {
  await service.stop();
  rmSync(service.home, { recursive: true });
}
