// The servers that Warden is compared with. Each receives precomputed usage, screening results and identity.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, openSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RuleInput } from "../../src/gate/input.ts";
import { inspectCall } from "../../src/gate/decision/inspect.ts";
import { prepareCall } from "../../src/gate/decision/prepare.ts";
import { buildRuleInput } from "../../src/gate/decision/rule-input.ts";
import { BLOCKED_PATH, parseBundleJson } from "../../src/policy/bundle/format.ts";
import { loadPolicy, packBundle, type Bundle } from "../../src/policy/bundle/index.ts";
import { createTestCall } from "../../test/support/gate.ts";
import { findFreePort } from "../../test/support/ports.ts";
import { createScratchDirectory } from "../../test/support/scratch.ts";
import { waitUntil } from "../../test/support/wait.ts";
import { ROOT } from "../../test/support/root.ts";
import { createTemplate, type Target } from "./load.ts";
import type { BenchCall } from "./workload.ts";

/** GOGC=400 runs Go's garbage collector a quarter as often as the default, which speeds up both OPA and Cerbos. */
const TUNED_ENV = { GOGC: "400", CERBOS_NO_TELEMETRY: "1", PATH: `${join(ROOT, ".cache/bin")}:${process.env.PATH}` };

export interface Peer extends Target {
  /** Bytes of decision log so far. */
  getLogBytes(): number;
  stop(): Promise<unknown>;
}

/** Returns the input that Warden's rules would receive for each of `calls`. */
export async function buildRuleInputs(bundle: Bundle, calls: BenchCall[]): Promise<RuleInput[]> {
  const policy = await loadPolicy(bundle);
  const payment = {
    in_flight: 1_250_000,
    reference_paid: 0,
    unapproved: 42_000,
    duplicate_of: "",
    payee_changed: false,
  };
  return calls.map(({ agent, body }) => {
    const prepared = prepareCall(
      inspectCall(createTestCall({ ...body, agent, run: `run-of-${agent}` }), policy),
      policy,
    );
    const usage = {
      calls: 12,
      degraded: false,
      ...(prepared.held && { budgets: [{ count: 7, minor: 310_000 }], payment }),
    };
    return buildRuleInput(prepared, usage, false, Date.now());
  });
}

async function startProcess(command: string, args: string[], healthUrl: string, log: string, env = {}) {
  const output = openSync(log, "a");
  const child = spawn(command, args, { env: { ...TUNED_ENV, ...env }, stdio: ["ignore", output, output] });
  const exited = once(child, "exit");
  await waitUntil(async () => (await fetch(healthUrl)).ok);
  return { getLogBytes: () => statSync(log).size, stop: () => (child.kill("SIGKILL"), exited) };
}

function parseOpaOutcome(body: string): string {
  if (!body.includes('"deny":[]') || !body.includes('"grant":true')) return "deny";
  return body.includes('"review":[]') ? "allow" : "review";
}

export async function startOpa(bundle: Bundle, inputs: RuleInput[], decisionLog: boolean): Promise<Peer> {
  const [directory, address] = [createScratchDirectory(), `127.0.0.1:${await findFreePort()}`];
  writeFileSync(join(directory, "bundle.tar.gz"), await packBundle(bundle));
  const args = [
    "run",
    "--server",
    "--skip-version-check",
    "--optimize-store-for-read-speed",
    "--log-level=error",
    `--addr=${address}`,
  ];
  args.push("--bundle", join(directory, "bundle.tar.gz"), ...(decisionLog ? ["--set=decision_logs.console=true"] : []));
  const server = await startProcess("opa", args, `http://${address}/health`, join(directory, "decisions.log"));
  const templates = inputs.map((input) => createTemplate("/v1/data/warden/decision", { input }));
  return { ...server, urls: [`http://${address}`], templates, parseOutcome: parseOpaOutcome };
}

/** Expresses the shipped controls that apply to the workload as one condition per tool. Cerbos has no reasons or review. */
function buildCerbosPolicy(bundle: Bundle, { agents, principals, tools }: any): object {
  const buildRule = (tool: string, ...extraConditions: string[]) => {
    const { scope, calls_per_minute } = tools[tool];
    const conditions = [
      `"${scope}" in C.agents[P.attr.agent_class]`,
      `"${scope}" in C.principals[P.attr.principal]`,
      `R.attr.usage.calls < ${calls_per_minute}`,
      ...extraConditions,
    ];
    return {
      actions: [tool],
      roles: ["agent"],
      effect: "EFFECT_ALLOW",
      condition: { match: { expr: conditions.join(" && ") } },
    };
  };
  const {
    approval_above,
    budgets: [budget],
  } = tools["transfers.create"];
  const [paymentPath, usagePath, factsPath] = ["R.attr.payment", "R.attr.usage.payment", "R.attr.facts"];
  const payment = [
    `!R.attr.usage.degraded && !has(R.attr.usage.exposure) && !has(${paymentPath}.problem) && ${paymentPath}.minor > 0`,
    `${paymentPath}.currency == "USD" && ${factsPath}.account.currency == ${paymentPath}.currency && ${factsPath}.payee.exists && ${factsPath}.payee.name != ""`,
    `${paymentPath}.minor + ${usagePath}.unapproved <= ${approval_above.USD.minor} && ${paymentPath}.minor + ${usagePath}.in_flight <= ${paymentPath}.cleared`,
    `R.attr.usage.budgets[0].count < ${budget.count} && R.attr.usage.budgets[0].minor + ${paymentPath}.minor <= ${budget.value.USD.minor}`,
    `${paymentPath}.reference_payee == ${paymentPath}.payee && ${paymentPath}.minor + ${usagePath}.reference_paid <= ${paymentPath}.reference_total`,
    `${usagePath}.duplicate_of == "" && !${usagePath}.payee_changed && size(${paymentPath}.matches) == 0 && !${paymentPath}.identifiers.exists(id, id in C.blocked)`,
  ];
  const blocked = Object.fromEntries(
    Object.keys(parseBundleJson<object>(bundle, BLOCKED_PATH)).map((key) => [key, true]),
  );
  const rules = [buildRule("invoices.read"), buildRule("transfers.create", ...payment)];
  return {
    apiVersion: "api.cerbos.dev/v1",
    resourcePolicy: {
      resource: "call",
      version: "default",
      constants: { local: { agents, principals, blocked } },
      rules,
    },
  };
}

export async function startCerbos(bundle: Bundle, inputs: RuleInput[]): Promise<Peer> {
  const [directory, address] = [createScratchDirectory(), `127.0.0.1:${await findFreePort()}`];
  mkdirSync(join(directory, "policies"));
  writeFileSync(
    join(directory, "policies/call.json"),
    JSON.stringify(buildCerbosPolicy(bundle, (await loadPolicy(bundle)).settings)),
  );
  const log = join(directory, "decisions.log");
  const config = {
    server: { httpListenAddr: address, grpcListenAddr: `unix:${join(directory, "grpc")}`, metricsEnabled: false },
    storage: { driver: "disk", disk: { directory: join(directory, "policies") } },
    audit: { enabled: true, accessLogsEnabled: false, decisionLogsEnabled: true, backend: "file", file: { path: log } },
    telemetry: { disabled: true },
  };
  writeFileSync(join(directory, "config.yaml"), JSON.stringify(config));
  const name = `cerbos-${process.platform}-${process.arch}`;
  const args = ["server", "--log-level=error", `--config=${join(directory, "config.yaml")}`];
  const server = await startProcess(
    join(ROOT, "node_modules/@cerbos", name, name),
    args,
    `http://${address}/_cerbos/health`,
    log,
  );
  const templates = inputs.map(({ agent, agent_class, principal, run, tool, args, facts, payment, usage }) =>
    createTemplate("/api/check/resources", {
      principal: { id: agent, roles: ["agent"], attr: { agent_class, principal } },
      resources: [{ actions: [tool], resource: { kind: "call", id: run, attr: { args, facts, payment, usage } } }],
    }),
  );
  return {
    ...server,
    urls: [`http://${address}`],
    templates,
    parseOutcome: (body) => (body.includes("EFFECT_ALLOW") ? "allow" : "deny"),
  };
}

/** Starts the baseline server, which queries OPA inside one Postgres transaction per call. */
export async function startBaselineServer(
  opaUrl: string,
  database: string,
  inputs: RuleInput[],
  calls: BenchCall[],
): Promise<Peer> {
  const port = await findFreePort();
  const args = [join(ROOT, "bench/support/baseline-server.ts"), `${port}`, opaUrl, database];
  const server = await startProcess(
    process.execPath,
    args,
    `http://127.0.0.1:${port}/`,
    join(createScratchDirectory(), "log"),
  );
  const templates = inputs.map((input, index) =>
    createTemplate("/", { key: calls[index]!.body.idempotency_key, input }),
  );
  return { ...server, urls: [`http://127.0.0.1:${port}`], templates, parseOutcome: parseOpaOutcome };
}
