// Runs the commands of scenarios.test.ts with the TypeScript client. driver.py does the same with the Python clients.
import { createInterface } from "node:readline";
import { explain, NotExecuted, Warden } from "../../src/client/index.ts";

const clients = new Map<number, Warden>();
const counters = new Map<string, { executions: number; facts_calls: number }>();
const finishSignal = Promise.withResolvers<void>();

async function runCommand({ call, identity, options }: any) {
  const retryForMs = (options.retry_for_s ?? 10) * 1000;
  const warden = clients.getOrInsertComputed(retryForMs, () => new Warden({ retryForMs }));
  const counts = counters.getOrInsert(call.idempotency_key, { executions: 0, facts_calls: 0 });
  const orchestrator = new Warden({ token: process.env.WARDEN_ORCHESTRATOR_TOKEN });
  const credential = options.provider_ttl_s
    ? orchestrator.createCredentialProvider({ ...identity, ttl_s: options.provider_ttl_s })
    : options.credential;

  async function executeTool() {
    counts.executions++;
    if (options.behavior === "decline") throw new NotExecuted("Declined");
    if (options.behavior === "throw") throw new Error("Connection reset");
    if (options.behavior === "hang") await finishSignal.promise;
    return "paid";
  }
  const callTool = warden.guard(call.tool, executeTool, {
    facts: () => (counts.facts_calls++, options.facts === false ? undefined : call.facts),
    ledgerRef: () => options.ledger_ref?.repeat(options.ledger_ref_length ?? 1),
    items: () => options.items,
    timeoutMs: options.timeout_s && options.timeout_s * 1000,
    waitMs: options.wait_s && options.wait_s * 1000,
  });
  const args = options.nan ? { ...call.args, amount: NaN } : call.args;
  const callOptions = { credential, key: call.idempotency_key, traceparent: options.traceparent };
  try {
    const [result]: any = await Promise.all(
      Array.from({ length: options.count ?? 1 }, () => callTool(args, callOptions)),
    );
    const { status, value, decision, reportError } = result;
    return { status, value, decision, text: explain(result), report_error: reportError?.status, ...counts };
  } catch (error: any) {
    return { error: error.code, error_status: error.status, ...counts };
  }
}

for await (const line of createInterface(process.stdin)) {
  const command = JSON.parse(line);
  if (command.finish) finishSignal.resolve();
  console.log(JSON.stringify(command.finish ? {} : await runCommand(command)));
}
