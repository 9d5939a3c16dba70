import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Payment } from "../call.ts";
import type { Event, HoldState, ItemResult, ResultBody, ResultStatus } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import { sumPayments, type Total } from "../payments/batch.ts";
import { combineStates, getItemResult } from "../payments/decision-payments.ts";
import { formatMoney, getAsset } from "../payments/money.ts";
import { isOpenState, settleHold } from "../payments/settlement.ts";
import type { Settings } from "../settings.ts";
import type { HeldItem, HeldPayment, Hold, ReviewBinding, StateKey } from "../state/entries.ts";
import { buildHoldKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, readEntry, writeEntry } from "../state/state.ts";
import { isSamePerson } from "../people/person.ts";

/**
 * The id of an allowed call ends in the digest of its idempotency key, which locates the hold. If the call has no key,
 * the id ends in `r` and 8 hex digits.
 */
const KEYED_DECISION_ID = /^dec_\d{1,15}_([0-9a-f]{20})$/;
const UNKEYED_DECISION_ID = /^dec_\d{1,15}_r[0-9a-f]{8}$/;

/** A batch needs `status` or `items`. With both, `items` decides. */
export type ResultCommand = Omit<ResultBody, "repeat" | "status"> & {
  status?: ResultStatus;
  /** The index of the only item that `status` and `ledger_ref` apply to. */
  item?: number;
};

export interface RecordedResult {
  id: string;
  state: HoldState;
  ledger_ref?: string;
  items?: { state: HoldState; ledger_ref?: string }[];
}

type HoldKey = StateKey<Hold | ReviewBinding>;

export function getDecisionHoldKey(decision: string): HoldKey | undefined {
  const keyDigest = KEYED_DECISION_ID.exec(decision)?.[1];
  return keyDigest === undefined ? undefined : buildHoldKey(keyDigest);
}

/**
 * Call this before `key` is bound to a new decision. It moves the key's failed hold to an entry under its decision id,
 * because an admin may still have to correct that result.
 */
export function archiveFailedHold(context: Context, key: HoldKey): void {
  const hold = readEntry(context, key);
  if (hold?.state === "failed") writeEntry(context, buildHoldKey(hold.id), hold);
}

function findHold(context: Context, decision: string): { key: HoldKey; hold: Hold } | undefined {
  const currentKey = getDecisionHoldKey(decision);
  for (const key of currentKey === undefined ? [] : [currentKey, buildHoldKey(decision)]) {
    const hold = readEntry(context, key);
    if (hold && hold.state !== "review" && hold.id === decision) return { key, hold };
  }
  return undefined;
}

/** If an archived hold is no longer failed and its idempotency key is unused, the hold takes the key again. */
function saveHold(context: Context, key: HoldKey, hold: Hold): void {
  const currentKey = getDecisionHoldKey(hold.id) ?? key;
  if (key === currentKey || hold.state === "failed") return writeEntry(context, key, hold);
  const { state = "failed" } = readEntry(context, currentKey) ?? {};
  if (state !== "failed" && state !== "review") return writeEntry(context, key, hold);
  archiveFailedHold(context, currentKey);
  writeEntry(context, key, undefined);
  writeEntry(context, currentKey, hold);
}

function checkReporter({ surface, by }: ResultCommand, hold: Hold, settings: Settings): void {
  if (surface !== undefined && surface !== hold.surface) {
    throw new WardenError(
      "wrong_surface",
      `Only a tool server of the call's own surface may report its result. This token is for ${quoteValue(surface)}.`,
      "forbidden",
    );
  }
  if (surface === undefined && isSamePerson(settings, by, hold.agent)) {
    throw new WardenError("self_resolution", `Agent ${quoteValue(by)} cannot resolve its own hold.`, "forbidden");
  }
}

/**
 * Returns the result that `command` reports for each item of `hold`. In a batch, `status` alone applies to the items
 * with no definite result, `returned` to those that succeeded, and a correction to all.
 */
function listReportedResults(command: ResultCommand, hold: Hold): (ItemResult | null)[] {
  const { status, ledger_ref, items, correction } = command;
  if (items) {
    if (items.length === hold.items?.length) return items;
    const expected = hold.items ? `is a batch of ${hold.items.length} payments` : "is not a batch";
    throw new WardenError("invalid_request", `items has ${items.length} entries, but ${hold.id} ${expected}.`);
  }
  if (status === undefined) throw new WardenError("invalid_request", "The result needs status or items.");
  if (command.item !== undefined) {
    if (hold.items?.[command.item])
      return hold.items.map((_, index) => (index === command.item ? { status, ledger_ref } : null));
    throw new WardenError("invalid_request", `item is ${command.item}, but ${hold.id} has no such item.`);
  }
  if (!hold.items) return [{ status, ledger_ref }];
  const isAffected = ({ state }: HeldItem): boolean =>
    correction === true || (status === "returned" ? state === "succeeded" : isOpenState(state));
  const hasAffectedItem = hold.items.some(isAffected);
  // With no affected item, the report either repeats the batch's state or conflicts with it.
  return hold.items.map((item) =>
    (hasAffectedItem ? isAffected(item) : item.state === hold.state) ? { status } : null,
  );
}

function isSameResult({ status, ledger_ref }: ItemResult, item: HeldItem): boolean {
  return status === item.state && (ledger_ref === undefined || ledger_ref === item.ledger_ref);
}

/** Throws unless a report, as opposed to a correction, may change `item` to `result`. */
function checkTransition(item: HeldItem, { status }: ItemResult, subject: string): void {
  const { state, ledger_ref } = item;
  const addsLedgerRef = status === state && ledger_ref === undefined;
  if (addsLedgerRef || (status === "returned" ? state === "succeeded" : isOpenState(state))) return;
  const description = ledger_ref === undefined ? state : `${state} under ledger reference ${ledger_ref}`;
  const message = isOpenState(state)
    ? `${subject} has not been reported as succeeded, so it cannot be returned. Report succeeded first, or failed.`
    : `${subject} was already reported as ${description}. Only an admin's correction can change that.`;
  throw new WardenError("result_conflict", message, "conflict");
}

function listItemResults(hold: Hold, event: ResultBody): (ItemResult | undefined)[] {
  return (hold.items ?? [hold]).map((item, index) => {
    const result = getItemResult(event, index);
    // The batch's ledger reference does not replace an item's own.
    const hasOwnLedgerRef = event.items?.[index]?.ledger_ref !== undefined;
    return result && hold.items && !hasOwnLedgerRef
      ? { ...result, ledger_ref: item.ledger_ref ?? result.ledger_ref }
      : result;
  });
}

/** Records a tool server's report, or an admin's resolution or correction. */
export function recordResult(command: ResultCommand, context: Context): { event: Event; result: RecordedResult } {
  const { decision, correction, statement, by, surface, reason } = command;
  const ledger_ref = command.item === undefined ? command.ledger_ref : undefined;
  const createEvent = (status: ResultStatus, items?: ResultBody["items"], repeat?: true): Event & ResultBody => {
    const envelope = createEnvelope(context, "result");
    return { ...envelope, decision, status, ledger_ref, items, correction, statement, by, surface, reason, repeat };
  };
  const isEarlierDecision = (parseSeqFromId(decision) ?? Infinity) < context.seq;
  if (surface !== undefined && command.status && isEarlierDecision && UNKEYED_DECISION_ID.test(decision))
    return { event: createEvent(command.status), result: { id: decision, state: command.status, ledger_ref } };

  const found = findHold(context, decision);
  if (!found) {
    throw new WardenError(
      "decision_not_found",
      `No decision with the outcome "allow" has the id ${quoteValue(decision)}. Report results only for allowed calls.`,
      "not_found",
    );
  }
  const { key, hold } = found;
  checkReporter(command, hold, context.policy.settings);
  const reported = listReportedResults(command, hold);
  let isRepeat = ledger_ref === undefined || ledger_ref === hold.ledger_ref;
  for (const [index, item] of (hold.items ?? [hold]).entries()) {
    const result = reported[index];
    if (!result || isSameResult(result, item)) continue;
    isRepeat = false;
    if (!correction) checkTransition(item, result, hold.items ? `Item ${index} of this batch` : "This call");
  }
  const statuses = reported.flatMap((result) => result?.status ?? []);
  if (statuses.length === 0) throw new WardenError("invalid_request", "items must have an entry that is not null.");

  const event = createEvent(combineStates(statuses), hold.items && reported, isRepeat || undefined);
  const settled = isRepeat ? hold : settleHold(context, hold, listItemResults(hold, event), ledger_ref);
  if (!isRepeat) saveHold(context, key, settled);
  const items = settled.items?.map((item) => ({ state: item.state, ledger_ref: item.ledger_ref }));
  return { event, result: { id: decision, state: settled.state, ledger_ref: settled.ledger_ref, items } };
}

/** Changes the hold to match a recorded result, without checking who reported it. */
export function applyResult(event: ResultBody, context: Context): void {
  const found = event.repeat ? undefined : findHold(context, event.decision);
  if (!found) return;
  saveHold(context, found.key, settleHold(context, found.hold, listItemResults(found.hold, event), event.ledger_ref));
}

export function toPayment({ minor, currency, account, payee }: HeldPayment, { currencies }: Settings): Payment {
  const exponent = getAsset(currency, currencies)?.precision;
  return { minor, currency, text: formatMoney(minor, currency, exponent), account, payee, exponent };
}

/** Returns the payment of a hold or, for a batch, the totals of the items that have no definite result. */
export function describeOpenPayments(
  { payment, items }: Hold,
  settings: Settings,
): { payment?: Payment; totals?: Total[] } {
  if (!items) return { payment: payment && toPayment(payment, settings) };
  const openItems = items.flatMap((item) =>
    item.payment && isOpenState(item.state) ? { payment: toPayment(item.payment, settings) } : [],
  );
  return { totals: sumPayments(openItems) };
}

/** Marks a hold as unresolved if its result is overdue. The hold is not released. */
export function runHoldTimer(context: Context, decision: string): Event | undefined {
  const { key, hold } = findHold(context, decision) ?? {};
  if (key === undefined || hold?.due === undefined || hold.due > context.now) return undefined;
  writeEntry(context, key, { ...hold, due: undefined });
  return {
    ...createEnvelope(context, "unresolved"),
    decision,
    agent: hold.agent,
    tool: hold.tool,
    ...describeOpenPayments(hold, context.policy.settings),
  };
}
