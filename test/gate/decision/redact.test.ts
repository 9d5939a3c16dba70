import { hash } from "node:crypto";
import { expect, test } from "@jest/globals";
import { inspectCall } from "../../../src/gate/decision/inspect.ts";
import { prepareCall } from "../../../src/gate/decision/prepare.ts";
import { findLegacyMatch, prepareLegacyCall } from "../../../src/gate/redaction/legacy.ts";
import { createTransfer, getReasonCodes } from "../../support/calls.ts";
import { buildPaymentsYaml, createTestCall, createTestGate } from "../../support/gate.ts";

const CARD = "4111 1111 1111 1111";
const computeHash = (text: string) => hash("sha256", text);

/** `decidePlain` decides as engine version 1 did, with card numbers in plain text. */
async function createGate(yaml = buildPaymentsYaml()) {
  const gate = await createTestGate(yaml);
  const { policy } = gate.context;
  const prepareTestCall = (call: object, hashSecret?: typeof computeHash) =>
    prepareCall(inspectCall(createTestCall(call), policy, hashSecret), policy);
  return {
    decidePlain: (call: object) => gate.runCommand({ type: "decide", prepared: prepareTestCall(call) }),
    decide(call: object) {
      const prepared = prepareTestCall(call, computeHash);
      const legacyCall = prepareLegacyCall(prepared, createTestCall(call), computeHash);
      const legacy = legacyCall && findLegacyMatch(gate.context, prepared, legacyCall);
      return gate.runCommand({ type: "decide", prepared: prepareCall({ ...prepared.call, legacy }, policy) });
    },
  };
}

test("a card number as the payee is one payee in every spelling, for duplicates and budgets", async () => {
  const transfer = "budgets: [{ per: [payee], window: 1h, value: [USD 1000.00] }]";
  const { decide } = await createGate(buildPaymentsYaml({ transfer }));
  expect(decide(createTransfer("400", { to: CARD, invoice: "INV-7" })).outcome).toBe("allow");
  const repeat = decide(createTransfer("400", { to: "4111-1111-1111-1111", invoice: "INV-7" }));
  expect([getReasonCodes(repeat), repeat.legacy]).toEqual([["duplicate_payment"], undefined]);
  expect(decide(createTransfer("700", { to: "5555555555554444" })).outcome).toBe("allow");
  expect(getReasonCodes(decide(createTransfer("700", { to: "4111111111111111" })))).toContain("budget_exceeded");
});

test("an idempotency key is bound to the card number that it was used with", async () => {
  const { decide } = await createGate();
  const call = createTransfer("10", { memo: CARD });
  expect(decide(call)).toMatchObject({ outcome: "allow", legacy: undefined });
  expect(decide(call)).toMatchObject({ outcome: "duplicate", legacy: undefined });
  const otherCall = { ...call, args: { ...call.args, memo: "5555555555554444" } };
  expect(getReasonCodes(decide(otherCall))).toContain("idempotency_key_reused");
});

test.each([
  ["memo", { memo: CARD }, {}],
  ["payee", { to: CARD }, {}],
  ["idempotency key", {}, { idempotency_key: `pay ${CARD}` }],
])("a key that was allowed with a plain card number in its %s is still a duplicate", async (_, args, fields) => {
  const { decide, decidePlain } = await createGate();
  const call = createTransfer("10", args, fields);
  const { id } = decidePlain(call);
  const repeat = decide(call);
  expect(repeat).toMatchObject({ outcome: "duplicate", original: { id } });
  expect(JSON.stringify(repeat)).not.toMatch(/4111 ?1111/);
  expect(getReasonCodes(decide({ ...call, args: { ...call.args, amount: "11" } }))).toContain("idempotency_key_reused");
});

test.each([
  { to: CARD, invoice: "INV-7" },
  { to: "ACME", invoice: CARD },
])("an invoice that was paid as %j in plain text is a duplicate under a new key", async (args) => {
  const { decide, decidePlain } = await createGate();
  expect(decidePlain(createTransfer("10", args)).outcome).toBe("allow");
  expect(getReasonCodes(decide(createTransfer("10", args)))).toContain("duplicate_payment");
});

test("redaction cannot multiply the size of an event", async () => {
  const { decide } = await createGate();
  const listed = decide(createTransfer("10", { memo: "a.eyJb. ".repeat(15_000) }));
  expect([listed.outcome, listed.args.memo.length]).toEqual(["allow", 30]);
  const scattered = decide(createTransfer("10", { memo: "a.eyJb. x ".repeat(12_000) }));
  expect(scattered.reasons).toMatchObject([{ code: "invalid_args", message: expect.stringContaining("128 KiB") }]);
  expect(JSON.stringify(scattered).length).toBeLessThan(2000);
});

test("a text in the form of a key cannot hide a path that leaves its root", async () => {
  const yaml = buildPaymentsYaml().replace("tier: read,", "tier: read, paths: [{ arg: /id, roots: [/data] }],");
  const { decide } = await createGate(yaml);
  const readPath = (id: string) => decide({ args: { id } });
  expect(readPath("/data/4111111111111111.pdf").outcome).toBe("allow");
  expect(getReasonCodes(readPath("/data/api_key=aaaaaaaaaaaaaaaaaaaa/../../etc/passwd"))).toEqual(["invalid_args"]);
});
