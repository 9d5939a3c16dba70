import { expect, test } from "@jest/globals";
import {
  checkResponseInvariants,
  checkLogInvariants,
  checkRecordInvariants,
  LONG_WINDOW_BUDGET,
  SHORT_WINDOW_BUDGET,
  type ObservedResponses,
} from "./model.ts";

/** Builds events from partial fields. The default is an allow of USD 1 at time 0, with a new key and a new account. */
function buildLog(...parts: any[]) {
  return parts.map(({ ms = 0, cents = 100, from, ...part }, seq) => ({
    ...{ seq, at: new Date(ms).toISOString(), type: "decision", id: `dec_${seq}`, outcome: "allow", reasons: [] },
    ...{ agent: "a", idempotency_key: `k${seq}`, attempt: `t${seq}` },
    args: { from: from ?? `account-${seq}`, amount: cents / 100 },
    ...part,
  }));
}

function buildResponses(events: any[]): ObservedResponses {
  const verdicts = events.map(({ agent, idempotency_key: key, args, attempt, id, seq, outcome, reasons }) => ({
    payment: { agent, key, account: args.from, cents: args.amount * 100 },
    ...{ attempt, replica: 0, response: { id, seq, outcome, reasons } },
  }));
  return { decisions: verdicts, results: [], votes: [] };
}

const listViolatedInvariants = (violations: Iterable<string[]>) => [...violations].map(([invariant]) => invariant);
const repeatPart = (count: number, part = {}) => Array.from({ length: count }, () => part);
const assignDistinctAgent = (part: object, index: number) => ({ ...part, agent: `a${index}` });
const key = { idempotency_key: "k" };
const failed = { type: "result", decision: "dec_0", status: "failed" };
const large = { ...key, cents: 9500, approval: { id: "apr" } };
const approved = [
  { ...large, outcome: "review" },
  { type: "approval", act: "approve", approval: "apr" },
];

test.each([
  ["a key allowed twice", [key, key], ["key"]],
  ["a key allowed again after a failure", [key, failed, key], []],
  ["a duplicate of a failed call", [key, failed, { ...key, outcome: "duplicate", original: { id: "dec_0" } }], ["key"]],
  [
    "an allow just inside a full window",
    [...repeatPart(SHORT_WINDOW_BUDGET.count), { ms: SHORT_WINDOW_BUDGET.ms - 1 }],
    ["budget"],
  ],
  ["an allow as a full window ends", [...repeatPart(SHORT_WINDOW_BUDGET.count), { ms: SHORT_WINDOW_BUDGET.ms }], []],
  [
    "one cent over the budget",
    [...repeatPart(5, { from: "x", cents: LONG_WINDOW_BUDGET.cents / 5 }), { from: "x", cents: 1 }].map(
      assignDistinctAgent,
    ),
    ["budget"],
  ],
  ["a denial within all budgets", [{ outcome: "deny" }], ["budget"]],
  ["a large payment with no approval", [{ cents: 9001 }], ["approval"]],
  ["an approval used once", [...approved, large], []],
  ["an approval used twice", [...approved, large, { ...failed, decision: "dec_2" }, large], ["approval"]],
])("checks the log invariants for %s", (_, parts, expected) =>
  expect(listViolatedInvariants(checkLogInvariants(buildLog(...parts)))).toEqual(expected),
);

test("detects a double payment and an exceeded budget from the responses alone", () => {
  expect(listViolatedInvariants(checkResponseInvariants(buildResponses(buildLog(key, key))))).toEqual(["key"]);
  expect(
    listViolatedInvariants(
      checkResponseInvariants(buildResponses(buildLog(...repeatPart(LONG_WINDOW_BUDGET.count, { from: "x" })))),
    ),
  ).toEqual([]);
  expect(
    listViolatedInvariants(
      checkResponseInvariants(buildResponses(buildLog(...repeatPart(LONG_WINDOW_BUDGET.count + 1, { from: "x" })))),
    ),
  ).toEqual(["budget"]);
});

test("detects a response whose event is missing or different, and a lost result", () => {
  const events = buildLog({}, {});
  const observed = buildResponses(events);
  expect(listViolatedInvariants(checkRecordInvariants(observed, events))).toEqual([]);
  expect(listViolatedInvariants(checkRecordInvariants(observed, events.slice(0, 1)))).toEqual(["record"]);
  expect(listViolatedInvariants(checkRecordInvariants(observed, buildLog({}, { outcome: "deny" })))).toEqual([
    "record",
  ]);
  const results = [{ decision: "dec_0", status: "failed", confirmed: true }];
  expect(listViolatedInvariants(checkRecordInvariants({ ...observed, results }, events))).toEqual(["record"]);
});
