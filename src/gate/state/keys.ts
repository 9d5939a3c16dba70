import { computeShortDigest } from "../../shared/json.ts";
import type { Revocations } from "../commands/revocations.ts";
import type { ClearanceProposal } from "../screening.ts";
import type {
  Account,
  ActivePolicy,
  Agent,
  Approval,
  StateEntry,
  HeldPayment,
  Hold,
  StateKey,
  Payee,
  PayeeName,
  PolicyHistoryEntry,
  Invoices,
  Run,
  SettledPayments,
  Stop,
  Stops,
  StoredRecord,
  DuplicateCandidates,
  ReviewBinding,
} from "./entries.ts";

// Every state key is built and parsed here. The text of a key is a stored format: a change needs a migration.

/** The first character of each type of key. */
export const KEY_PREFIX = {
  activePolicy: "P",
  revocations: "R",
  activeStops: "S",
  agent: "a",
  account: "b",
  callWindow: "c",
  settledPayments: "d",
  record: "e",
  reference: "f",
  publication: "h",
  hold: "k",
  alert: "l",
  windowPage: "p",
  clearanceProposal: "q",
  run: "r",
  stop: "s",
  duplicateCandidates: "t",
  approval: "v",
  budgetWindow: "w",
  payee: "y",
  /** Used only by backtests and shadow runs. The gate never reads or writes these keys. */
  simulation: "~",
} as const;

export const HOLD_PREFIX: string = KEY_PREFIX.hold;

/** The keys of the entries that exist at most once. */
export const SINGLETON_KEYS = {
  policy: KEY_PREFIX.activePolicy as StateKey<ActivePolicy>,
  stops: KEY_PREFIX.activeStops as StateKey<Stops>,
  revocations: KEY_PREFIX.revocations as StateKey<Revocations>,
};

const MAX_KEY_PART_LENGTH = 128;
/** Budget reports read the names of agents and principals from the keys, so these are kept whole. */
const MAX_BUDGET_SUBJECT_LENGTH = 256;

/** Replaces a long `text` with its digest, so that a key stays within the size limit of a database index. */
export function shortenKeyPart(text: string, maxLength: number = MAX_KEY_PART_LENGTH): string {
  return text.length > maxLength ? `#${computeShortDigest(text)}` : text;
}

export function buildPublicationKey(seq: number): StateKey<PolicyHistoryEntry> {
  return `${KEY_PREFIX.publication}${seq}`;
}

export function parsePublicationSeq(key: string): number {
  return Number(key.slice(KEY_PREFIX.publication.length));
}

export function buildStopKey(id: string): StateKey<Stop> {
  return KEY_PREFIX.stop + id;
}

export function buildHoldKey(keyDigest: string): StateKey<Hold | ReviewBinding> {
  return KEY_PREFIX.hold + keyDigest;
}

export function buildApprovalKey(id: string): StateKey<Approval> {
  return KEY_PREFIX.approval + id;
}

export function buildAgentKey(agent: string): StateKey<Agent> {
  return KEY_PREFIX.agent + shortenKeyPart(agent);
}

export function buildRunKey(run: string): StateKey<Run> {
  return KEY_PREFIX.run + shortenKeyPart(run);
}

export function buildRecordKey(id: string): StateKey<StoredRecord> {
  return KEY_PREFIX.record + id;
}

export function buildClearanceKey(id: string): StateKey<ClearanceProposal & StateEntry> {
  return KEY_PREFIX.clearanceProposal + id;
}

export function buildAlertKey(alertKey: string): StateKey<StateEntry> {
  return KEY_PREFIX.alert + computeShortDigest(alertKey);
}

export function buildAccountKey(currency: string, account: string): StateKey<Account> {
  return `${KEY_PREFIX.account}${currency}\t${shortenKeyPart(account)}`;
}

export function buildSettledPaymentsKey(currency: string, account: string): StateKey<SettledPayments> {
  return `${KEY_PREFIX.settledPayments}${currency}\t${shortenKeyPart(account)}`;
}

/** Uses `payeeId` from the facts if it is not empty, and otherwise the canonical account that is paid. */
export function buildPayeeKey(payeeId: string, account: string): StateKey<Payee> {
  return KEY_PREFIX.payee + shortenKeyPart(payeeId ? `\t${payeeId}` : account);
}

export function buildPayeeNameKey(name: string): StateKey<PayeeName> {
  return `${KEY_PREFIX.payee}\t\t${shortenKeyPart(name)}`;
}

/** `scope` is the account, name or invoice id within which references with this `signature` are compared. */
export function buildInvoicesKey(scope: string, signature: string): StateKey<Invoices> {
  return KEY_PREFIX.reference + shortenKeyPart(`${scope}\t${signature}`);
}

/** Groups the payments of one amount within `scope`. */
export function buildDuplicateCandidatesKey(
  { currency, minor }: HeldPayment,
  scope: string,
): StateKey<DuplicateCandidates> {
  return `${KEY_PREFIX.duplicateCandidates}${currency}\t${minor}\t${shortenKeyPart(scope)}`;
}

export function buildCallWindowKey(agent: string, tool: string): string {
  return KEY_PREFIX.callWindow + shortenKeyPart(`${agent}\t${tool}`);
}

export function buildWindowPageKey(windowKey: string, pageIndex: number): string {
  return `${KEY_PREFIX.windowPage}${windowKey}\t${pageIndex}`;
}

/** `subjects` has one value for each of the counter's dimensions. With fewer values, the result is a key prefix. */
export function buildBudgetWindowKey(counterId: string, subjects: readonly string[]): string {
  return subjects.reduce(
    (key, subject) => `${key}\t${shortenKeyPart(subject, MAX_BUDGET_SUBJECT_LENGTH)}`,
    KEY_PREFIX.budgetWindow + counterId,
  );
}

export function parseBudgetWindowKey(key: string): { counterId: string; subjects: string[] } {
  const [counterId = "", ...subjects] = key.slice(KEY_PREFIX.budgetWindow.length).split("\t");
  return { counterId, subjects };
}
