import type { DatabaseSync } from "node:sqlite";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { compareReferences, parseReference } from "../../gate/payments/reference.ts";
import { fromScaled, toScaled } from "../../statements/decimal.ts";
import { listSepaValues } from "../../statements/narrative.ts";
import type { BookingTime } from "../../statements/time.ts";
import { toAmountKey, toRefKey, type Allow, type AllowStore } from "./allows.ts";
import { getNamePrefix, getNetAmount } from "./compare.ts";
import type { Row } from "./entries.ts";
import { KeyFilter, KeyIndex, type KeyQuery } from "./key-index.ts";
import type { RefIndex } from "./ref-index.ts";
import type { MatchMethod } from "./schema.ts";

export interface Tolerance {
  /** How long after its allow a payment may be booked. */
  windowMs: number;
  /** How long before its allow it may be dated, if its time zone is unknown. */
  earlyMs: number;
}

/** Which allows a search yields: those that no row has executed, or all. */
export type Usage = "unused" | "all";

export const DECISION_ID = /dec_\d{1,15}_[a-z0-9]{1,20}/gi;
const WORD_SEPARATOR = /[\s,;:()]+/;
const CLOCK_SKEW_MS = 300_000;
/** A shorter word of free text could equal a ledger reference by chance. */
const DISTINCTIVE_WORD = /^(?:.{6}|(?=.*\d)(?=.*[a-z]).{4})/i;
/** Bounds the work for one row. A row that matches none of this many allows becomes a finding. */
const MAX_CANDIDATES = 5000;

/** No allow from this time on can have released a row with this booking time. */
export function getLatestAllowMs({ toMs, hasOffset }: BookingTime, { earlyMs }: Tolerance): number {
  return toMs + (hasOffset ? 0 : earlyMs) + CLOCK_SKEW_MS;
}

/** Several searches in a row ask for the words of the same row. */
let lastWords: { row: Row; words: string[] } | undefined;

function listWords(row: Row): string[] {
  if (lastWords?.row !== row) lastWords = { row, words: extractWords(row) };
  return lastWords.words;
}

function extractWords({ text, refs }: Row): string[] {
  const lines = text === "" ? refs : [...text.split("\n"), ...refs, ...listSepaValues(text)];
  const words = new Set(lines);
  for (const line of lines)
    if (WORD_SEPARATOR.test(line)) for (const word of line.split(WORD_SEPARATOR)) words.add(word);
  if (text.includes("/")) for (const word of text.split(/[\s/]+/)) words.add(word);
  words.delete("");
  return [...words];
}

function listAmountKeys(row: Row): string[] {
  const keys = [toAmountKey(row)];
  if (row.charges) keys.push(row.currency + getNetAmount(row));
  if (row.instructed && row.instructed.currency !== row.currency) keys.push(toAmountKey(row.instructed));
  return keys;
}

/** An IBAN and its national forms end in the same characters. */
function toAccountKey(account: string): string {
  return `account ${toCanonicalAccount(account).slice(-6).replace(/^0+/, "")}`;
}

function toInvoiceKey(reference: string): string {
  const digits = reference.replace(/[^1-9]+/g, "");
  return `invoice ${digits || reference.toUpperCase().replace(/[^\p{L}]/gu, "")}`;
}

/** Whether the row quotes the allow's invoice. A bare number is no quotation of "INV-7". */
export function mentionsInvoice(row: Row, allow: Allow): boolean {
  if (allow.reference === "") return false;
  const key = toInvoiceKey(allow.reference);
  return listWords(row).some((word) => {
    if (toInvoiceKey(word) !== key) return false;
    if (word === allow.reference) return true;
    const isBareNumber = /^\d{1,3}$/.test(word) && !/^\d+$/.test(allow.reference);
    return !isBareNumber && compareReferences(parseReference(word), parseReference(allow.reference)) === "same";
  });
}

/** Finds the allows that a row may belong to. The caller compares amounts and payees. */
export class CandidateFinder {
  readonly #allows: AllowStore;
  readonly #tolerance: Tolerance;
  readonly #isUsed: (allowIndex: number) => boolean;
  readonly #index: KeyIndex;
  /** The amounts and invoices of the rows that no reference matched. Only allows that have one are indexed. */
  readonly #requestedKeys = new KeyFilter();
  #hasRequests = false;

  constructor(
    database: DatabaseSync,
    allows: AllowStore,
    tolerance: Tolerance,
    isUsed: (allowIndex: number) => boolean,
  ) {
    this.#allows = allows;
    this.#tolerance = tolerance;
    this.#isUsed = isUsed;
    this.#index = new KeyIndex(database, "secondary_keys");
  }

  /** Announces, before `buildIndex`, that `row` will be searched for by something other than a reference. */
  requestIndexing(row: Row): void {
    if (this.#allows.count === 0) return;
    this.#hasRequests = true;
    for (const key of listAmountKeys(row)) this.#requestedKeys.add(key);
    for (const word of listWords(row)) this.#requestedKeys.add(toInvoiceKey(word));
  }

  buildIndex(): void {
    let batchTotal = 0n;
    for (const allow of this.#hasRequests ? this.#allows : []) {
      const amountKey = toAmountKey(allow);
      const addKey = (key: string, amount = amountKey): void => this.#index.add(key, amount, allow.atMs, allow.index);
      const invoiceKey = allow.reference && toInvoiceKey(allow.reference);
      if (invoiceKey && this.#requestedKeys.has(invoiceKey)) addKey(invoiceKey);
      if (this.#requestedKeys.has(amountKey)) {
        addKey(amountKey);
        for (const key of new Set([allow.payee, ...allow.identifiers].map(toAccountKey))) addKey(key);
        if (allow.name) addKey(`name ${getNamePrefix(allow.name)}`);
      }
      if (!allow.batch) continue;
      batchTotal = (allow.batch[0] === 0 ? 0n : batchTotal) + (allow.state === "failed" ? 0n : toScaled(allow.amount));
      const totalKey = allow.currency + fromScaled(batchTotal);
      if (allow.batch[0] === allow.batch[1] - 1) addKey(`batch ${totalKey}`, totalKey);
    }
    this.#index.build();
  }

  /** Returns false if no search other than by reference can find an allow for `row`. */
  mayHaveCandidates(row: Row): boolean {
    if (!this.#hasRequests) return false;
    return (
      listAmountKeys(row).some((key) => this.#index.mayHave(key) || this.#index.mayHave(`batch ${key}`)) ||
      listWords(row).some((word) => this.#index.mayHave(toInvoiceKey(word)))
    );
  }

  *#search(index: KeyIndex | RefIndex, queries: KeyQuery[], usage: Usage): Generator<Allow> {
    for (const query of queries) {
      let count = 0;
      for (const allowIndex of usage === "all" ? index.findAll(query) : index.findUnused(query, this.#isUsed)) {
        if (++count > MAX_CANDIDATES) break;
        const allow = this.#allows.get(allowIndex);
        // The index of references does not filter all of its results by amount.
        if (index === this.#index || query.amountKey === undefined || query.amountKey === toAmountKey(allow))
          yield allow;
      }
    }
  }

  /** Yields the allows whose decision id or ledger reference the row has, most specific reference first. */
  *findNamed(
    row: Row,
    usage: Usage,
    amounts: "same" | "any",
  ): Generator<{ allow: Allow; method: MatchMethod; key: string }> {
    if (this.#allows.count === 0) return;
    const { refIndex } = this.#allows;
    const searchIndex = (key: string): Generator<Allow> =>
      this.#search(
        refIndex,
        amounts === "same" ? listAmountKeys(row).map((amountKey) => ({ key, amountKey })) : [{ key }],
        usage,
      );
    for (const text of `${row.refs.join("\n")}\n${row.text}`.match(DECISION_ID) ?? []) {
      const key = text.toLowerCase();
      const [first] = this.#allows.findByDecision(key, 1);
      for (const allow of first?.batch ? searchIndex(toRefKey(key)) : first ? [first] : []) {
        if (allow.id === key && (usage === "all" || !this.#isUsed(allow.index)))
          yield { allow, method: "decision_id", key };
      }
    }
    for (const listRefs of [
      (): string[] => row.refs,
      (): string[] => listWords(row).filter((word) => DISTINCTIVE_WORD.test(word) && !row.refs.includes(word)),
    ]) {
      for (const ref of listRefs()) {
        const key = toRefKey(ref);
        if (!refIndex.mayHave(key)) continue;
        for (const allow of searchIndex(key))
          if (allow.ledgerRefs.some((ledgerRef) => toRefKey(ledgerRef) === key))
            yield { allow, method: "ledger_ref", key };
      }
    }
  }

  #createQueries(
    row: Row,
    keys: string[],
    amountKeys: (string | undefined)[],
    windowMs = this.#tolerance.windowMs,
  ): KeyQuery[] {
    const range = row.time && { fromMs: row.time.fromMs - windowMs, toMs: getLatestAllowMs(row.time, this.#tolerance) };
    return keys
      .filter((key) => this.#index.mayHave(key))
      .flatMap((key) => amountKeys.map((amountKey) => ({ key, amountKey, ...range })));
  }

  /** Yields the allows in the row's time window whose invoice it quotes. */
  findByInvoice(row: Row, amounts: "same" | "any", usage: Usage = "unused", windowMs?: number): IteratorObject<Allow> {
    const keys = [...new Set(listWords(row).map(toInvoiceKey))];
    const queries = this.#createQueries(row, keys, amounts === "same" ? listAmountKeys(row) : [undefined], windowMs);
    return this.#search(this.#index, queries, usage).filter((allow) => mentionsInvoice(row, allow));
  }

  /** Yields the allows in the row's time window that have its amount and, if it has one, a similar payee. */
  findByPayee(row: Row, usage: Usage, windowMs?: number): Generator<Allow> {
    const payee = row.isPayeeAccountAmbiguous ? row.payee : (row.payeeAccount ?? row.payee);
    if (!payee) return this.findByAmount(row, usage, windowMs);
    const keys = [toAccountKey(payee), ...(row.payee ? [`name ${getNamePrefix(row.payee)}`] : [])];
    return this.#search(this.#index, this.#createQueries(row, keys, listAmountKeys(row), windowMs), usage);
  }

  findByAmount(row: Row, usage: Usage, windowMs?: number): Generator<Allow> {
    return this.#search(
      this.#index,
      listAmountKeys(row).flatMap((key) => this.#createQueries(row, [key], [key], windowMs)),
      usage,
    );
  }

  /** Yields the last item of each batch in the row's time window whose total is the row's amount. */
  findByBatchTotal(row: Row): Generator<Allow> {
    return this.#search(
      this.#index,
      listAmountKeys(row).flatMap((key) => this.#createQueries(row, [`batch ${key}`], [key])),
      "unused",
    );
  }
}
