// Compares rule evaluation time with opa-wasm and OPA's interpreter, and times a publish:
// node bench/rules.ts [DATA_DIR]
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import * as opaWasm from "@open-policy-agent/opa-wasm";
import type { RuleInput } from "../src/gate/input.ts";
import { BLOCKED_PATH, getBundleFile, parseBundleJson, SETTINGS_PATH, WASM_PATH } from "../src/policy/bundle/format.ts";
import { buildBundle, loadPolicy, packBundle, unpackBundle, type PolicySource } from "../src/policy/bundle/index.ts";
import type { ListEntry } from "../src/screening/index.ts";
import { readSources } from "../src/screening/publishers/index.ts";
import {
  createPaymentInput,
  createReadInput,
  saveBundle,
  createPolicySource,
  SPAWN_OPTIONS,
  YAML,
} from "../test/policy/bundle/support.ts";

const MAX_PUBLISH_MS = 2000;
const BATCH_SIZE = 64;
const CUSTOM_RULE = 'package custom.memo\n\ndeny contains "No gifts." if input.args.memo == "gift"\n';

/** Returns microseconds per call in the fastest of many short rounds, which is the least affected by other processes. */
function measureMicroseconds(runBatch: () => void): number {
  let fastestMs = Infinity;
  for (let round = 0; round < 600; round++) {
    const start = performance.now();
    runBatch();
    fastestMs = Math.min(fastestMs, performance.now() - start);
  }
  return (fastestMs * 1000) / BATCH_SIZE;
}

function createBatch(call: () => unknown): () => void {
  return () => {
    for (let n = 0; n < BATCH_SIZE; n++) call();
  };
}

function measureInterpreter(file: string, input: RuleInput): number {
  const args = ["bench", "--bundle", file, "--stdin-input", "--format", "json", "data.warden.decision"];
  const { Extra } = JSON.parse(execFileSync("opa", args, { ...SPAWN_OPTIONS, input: JSON.stringify(input) })) as {
    Extra: Record<string, number>;
  };
  return (Extra["histogram_timer_rego_query_eval_ns_min"] ?? NaN) / 1000;
}

function generateAccounts(count: number): ListEntry[] {
  return Array.from({ length: count }, (_, n) => ({ id: `${n}`, name: "", account: `GB${1e15 + n * 7919}`, kind: "" }));
}

async function benchmarkEvaluation(): Promise<void> {
  const lists = { internal: generateAccounts(20_000) };
  const bundle = await buildBundle(createPolicySource({ lists }));
  const [policy, file] = [await loadPolicy(bundle), await saveBundle(bundle)];
  const withCustomRule = await loadPolicy(
    await buildBundle(createPolicySource({ lists, rego: { "memo.rego": CUSTOM_RULE } })),
  );
  const library = await opaWasm.loadPolicy(getBundleFile(bundle, WASM_PATH).bytes, 1000);
  library.setData({ settings: parseBundleJson(bundle, SETTINGS_PATH), blocked: parseBundleJson(bundle, BLOCKED_PATH) });

  const calls = {
    read: createReadInput(),
    payment: createPaymentInput(),
    "denied payment": { ...createPaymentInput(), facts: {} },
  };
  for (const [name, input] of Object.entries(calls)) {
    const wardenUs = measureMicroseconds(createBatch(() => policy.evaluate(input)));
    const others = {
      "with a custom rule": measureMicroseconds(() =>
        withCustomRule.runWithTimeout(createBatch(() => withCustomRule.evaluate(input))),
      ),
      "opa-wasm": measureMicroseconds(createBatch(() => library.evaluate(input))),
      "OPA's interpreter, no JSON": measureInterpreter(file, input),
    };
    const comparisons = Object.entries(others).map(
      ([label, us]) => `${label} ${us.toFixed(1)} (${(us / wardenUs).toFixed(1)}x)`,
    );
    console.log(`${name}: ${wardenUs.toFixed(1)} µs; ${comparisons.join("; ")}`);
  }
  const { args } = createPaymentInput();
  console.log(
    `validating a payment: ${measureMicroseconds(createBatch(() => policy.validate("transfers.create", args))).toFixed(2)} µs`,
  );
}

/** Returns the milliseconds taken to build, pack, unpack and load `policy`. */
async function timePublish(name: string, policy: PolicySource): Promise<number> {
  const start = performance.now();
  const packed = await packBundle(await buildBundle(policy));
  const buildEnd = performance.now();
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await loadPolicy(await unpackBundle(packed));
  delay.disable();
  const end = performance.now();
  const [build, load, stall] = [buildEnd - start, end - buildEnd, delay.max / 1e6].map((ms) => ms.toFixed(0));
  console.log(`${name}: build ${build} ms, load ${load} ms, longest stall while loading ${stall} ms`);
  return end - start;
}

async function timeRepublish(name: string, entries: ListEntry[]): Promise<number> {
  const lists = { listed: entries };
  await timePublish(`${name}, first publish`, createPolicySource({ lists }));
  return timePublish(
    `${name}, settings only`,
    createPolicySource({ lists, yaml: YAML.replace("count: 20", "count: 10") }),
  );
}

await benchmarkEvaluation();
const data = process.argv[2];
if (data !== undefined) {
  const { entries } = await readSources(["sdn.csv", "alt.csv"].map((name) => join(data, "sanctions", name)));
  if ((await timeRepublish("OFAC", entries)) > MAX_PUBLISH_MS) process.exitCode = 1;
}
await timeRepublish("500,000 accounts", generateAccounts(500_000));
