import { expect, test } from "@jest/globals";
import { checkFacts, FactNames } from "../../../src/gate/payments/check-facts.ts";
import { createTransfer } from "../../support/calls.ts";
import { buildPaymentsYaml, createTestGate } from "../../support/gate.ts";

const { facts: VALID_FACTS } = createTransfer("1");
const addPayeeFields = (fields: object) => ({ payee: { ...VALID_FACTS.payee, ...fields } });

test.each([
  [{ refrence: {} }, "refrence"],
  [{ Reference: {} }, "Reference"],
  [{ references: [] }, "references"],
  [{ refernece: {} }, "refernece"],
  [{ "r\u0435ference": {} }, "r<U+0435>ference"],
  [{ "payee.changed_at": "2027-01-01" }, "payee.changed_at"],
  [addPayeeFields({ changedAt: "2027-01-01" }), "payee.changedAt"],
  [addPayeeFields({ "change-at": "2027-01-01" }), "payee.change-at"],
  [addPayeeFields({ ID: "7" }), "payee.ID"],
  [addPayeeFields({ identifier: "X" }), "payee.identifier"],
  [{ account: { ...VALID_FACTS.account, asOf: "2027-01-01" } }, "account.asOf"],
  [{ reference: { payee: "P", total: "1", curency: "EUR" } }, "reference.curency"],
  [{ items: [VALID_FACTS, { ...addPayeeFields({ changedAt: "" }) }] }, "items.1.payee.changedAt"],
  [addPayeeFields({ id: { value: 7 } }), "payee.id"],
  [addPayeeFields({ bic: ["NWBKGB2L"] }), "payee.bic"],
  [addPayeeFields({ identifiers: [2 ** 60] }), "payee.identifiers"],
  [{ reference: { payee: "P", total: "1", id: 1.5 } }, "reference.id"],
])("%j is reported as %s", (facts, ref) => {
  expect(checkFacts({ ...VALID_FACTS, ...facts })).toEqual([
    { code: "invalid_fact", ref, message: expect.stringContaining(ref) },
  ]);
});

test("custom facts and null fields pass", () => {
  const payee = addPayeeFields({ county: "Kent", created_at: "", changed_by: "", iban: "", bin: "", id: null });
  const customFacts = { risk: 3, payer: {}, preference: "", amount: 1, accounts: [], referrer: "", quote: { Id: 1 } };
  expect(checkFacts({ ...VALID_FACTS, ...payee, ...customFacts })).toEqual([]);
  expect(checkFacts({ references: [] }, false)).toEqual([]);
  expect(checkFacts({ ...VALID_FACTS, references: [] }, true, FactNames.fromPaths([["references"]]))).toEqual([]);
});

test("a call with a misspelt fact is denied, and its event records the problem", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const decision = gate.decide(createTransfer("1", {}, { facts: { ...VALID_FACTS, refrence: { total: "0.50" } } }));
  const reasons = [{ code: "invalid_fact", message: expect.stringMatching(/refrence.*reference/) }];
  expect(decision).toMatchObject({ outcome: "deny", reasons, problems: reasons });
});
