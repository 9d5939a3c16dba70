import type { DatabaseSync, StatementSync } from "node:sqlite";
import { parseSeqFromId, type DecisionEvent, type Event, type HoldState } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { getItemResult, listPayments } from "../../gate/payments/decision-payments.ts";
import { WardenError } from "../../shared/errors.ts";
import { resolveJsonPointer } from "../../shared/json.ts";
import { decodeFields, encodeFields } from "../../shared/record.ts";
import { normalizeIdentifier } from "../../shared/text.ts";
import { findCurrencyExponent, fromScaled } from "../../statements/decimal.ts";
import type { Money } from "../../statements/entry.ts";
import { BatchInserter } from "../../shared/spill.ts";
import { RefIndex } from "./ref-index.ts";

/** An allowed payment, or one item of an allowed batch, with its reported result. */
export interface Allow extends Money {
  /** Its position among all allows, oldest first. */
  index: number;
  id: string;
  /** For an item of a batch: its index, and the number of items. */
  batch?: [item: number, size: number] | undefined;
  atMs: number;
  agent: string;
  account: string;
  payee: string;
  /** The payee's other identifiers. */
  identifiers: string[];
  name: string;
  reference: string;
  isIncoming?: true | undefined;
  /** For a converted payment: the estimated amount in the paying account's currency. */
  funding?: Money | undefined;
  state: HoldState;
  ledgerRefs: string[];
}

/** Most results follow their decision closely, so the newest allows stay in memory and are written once. */
const MAX_BUFFERED_ALLOWS = 4096;
const MAX_TRACKED_ACCOUNTS = 10_000;

/** Spreadsheets drop the zeros that lead a number. */
export function toRefKey(ref: string): string {
  const key = normalizeIdentifier(ref);
  return key.startsWith("0") ? key.replace(/^0+(?=\d+$)/, "") : key;
}

export function toAmountKey({ amount, currency }: Money): string {
  return currency + amount;
}

const FIRST_REF_INDEX = 12;

function serializeAllow(allow: Allow): string {
  const { identifiers, batch, isIncoming, funding } = allow;
  const hasRareFields = identifiers.length > 0 || batch || isIncoming || funding;
  return encodeFields([
    allow.index,
    allow.id,
    allow.atMs,
    allow.agent,
    allow.account,
    allow.payee,
    allow.name,
    allow.amount,
    allow.currency,
    allow.reference,
    allow.state,
    hasRareFields ? JSON.stringify({ identifiers, batch, isIncoming, funding }) : "",
    ...allow.ledgerRefs,
  ]);
}

function parseAllow(record: Record<string, unknown>): Allow {
  const fields = decodeFields(record["record"] as string);
  const rare = fields[11] ? (JSON.parse(fields[11]) as Partial<Allow>) : undefined;
  return {
    index: Number(fields[0]),
    id: fields[1]!,
    batch: rare?.batch,
    atMs: Number(fields[2]),
    agent: fields[3]!,
    account: fields[4]!,
    payee: fields[5]!,
    identifiers: rare?.identifiers ?? [],
    name: fields[6]!,
    amount: fields[7]!,
    currency: fields[8]!,
    reference: fields[9]!,
    isIncoming: rare?.isIncoming,
    funding: rare?.funding,
    state: fields[10] as HoldState,
    ledgerRefs: fields.slice(FIRST_REF_INDEX),
  } satisfies Record<keyof Allow, unknown>;
}

/** The allowed payments of a log, in a temporary database. */
export class AllowStore {
  count = 0;
  /** The decimal places of each currency and asset that was paid. */
  readonly currencies = new Map<string, number>();
  /** The canonical forms of the paying accounts. */
  readonly accounts = new Set<string>();
  /** Finds allows by ledger reference, and the items of a batch by its decision id. */
  readonly refIndex: RefIndex;
  readonly #database: DatabaseSync;
  readonly #buffer = new Map<string, Allow[]>();
  readonly #bufferedIds: string[] = [];
  #bufferedCount = 0;
  #selectPayee: StatementSync | undefined;
  readonly #inserter: BatchInserter;
  readonly #update: StatementSync;
  readonly #selectByIndex: StatementSync;
  readonly #selectBySeq: StatementSync;

  constructor(database: DatabaseSync) {
    this.#database = database;
    database.exec(
      "CREATE TABLE allows (position INTEGER PRIMARY KEY, seq INTEGER, record TEXT); CREATE INDEX allows_seq ON allows (seq)",
    );
    this.#inserter = new BatchInserter(database, "allows");
    this.#update = database.prepare("UPDATE allows SET record = ? WHERE position = ?");
    this.#selectByIndex = database.prepare("SELECT record FROM allows WHERE position = ?");
    this.#selectBySeq = database.prepare("SELECT record FROM allows WHERE seq = ? ORDER BY position LIMIT ?");
    this.refIndex = new RefIndex(database);
  }

  /** Each result must follow its decision in `events`. */
  async load(events: AsyncIterable<Event> | Iterable<Event>, onProgress?: (eventCount: number) => void): Promise<void> {
    let eventCount = 0;
    for await (const event of events) {
      if (++eventCount % 4096 === 0) onProgress?.(eventCount);
      // A resend repeats an earlier allow, so it is not another payment.
      if (event.type === "decision" && event.outcome === "allow") this.#addDecision(event);
      if (event.type !== "result" || event.repeat) continue;
      const buffered = this.#buffer.get(event.decision);
      for (const allow of buffered ?? this.findByDecision(event.decision)) {
        const result = getItemResult(event, allow.batch?.[0]);
        if (!result) continue;
        allow.state = result.status;
        for (const ref of [event.ledger_ref, result.ledger_ref]) {
          if (ref === undefined || allow.ledgerRefs.includes(ref)) continue;
          allow.ledgerRefs.push(ref);
          this.refIndex.add(toRefKey(ref), toAmountKey(allow), allow.atMs, allow.index);
        }
        if (!buffered) this.#update.run(serializeAllow(allow), allow.index);
      }
    }
    this.#flush();
    this.refIndex.build();
  }

  /** Writes the older half of the buffer, or all of it. */
  #flush(decisionCount = this.#bufferedIds.length): void {
    for (const id of this.#bufferedIds.splice(0, decisionCount)) {
      const allows = this.#buffer.get(id) ?? [];
      for (const allow of allows) this.#inserter.addRow(allow.index, parseSeqFromId(id) ?? -1, serializeAllow(allow));
      this.#bufferedCount -= allows.length;
      this.#buffer.delete(id);
    }
    this.#inserter.flush();
  }

  #toMoney(minor: number, currency: string, exponent: number | undefined): Money {
    return {
      amount: fromScaled(minor, this.currencies.getOrInsert(currency, exponent ?? findCurrencyExponent(currency) ?? 0)),
      currency,
    };
  }

  #addDecision(event: DecisionEvent): void {
    const payments = listPayments(event);
    if (payments.length === 0) return;
    const atMs = Date.parse(event.at);
    const allows = payments.map(({ payment, facts, screening, item }): Allow => {
      const { minor, currency, account, payee, reference = "", funding } = payment;
      if (!Number.isSafeInteger(minor) || [currency, account, payee].some((field) => typeof field !== "string")) {
        const message = `Event ${event.seq} is damaged: its payment has an invalid field. Run \`warden audit verify\`.`;
        throw new WardenError("pack_damaged", message, "unprocessable");
      }
      const name = resolveJsonPointer(facts["payee"], "/name");
      const allow: Allow = {
        index: this.count++,
        id: event.id,
        batch: item === undefined ? undefined : [item, payments.length],
        atMs,
        agent: event.agent,
        account,
        payee,
        identifiers: screening?.identifiers.filter((identifier) => identifier !== "" && identifier !== payee) ?? [],
        name: typeof name === "string" ? name : "",
        amount: this.#toMoney(minor, currency, payment.exponent).amount,
        currency,
        reference,
        isIncoming: payment.direction === "in" || undefined,
        funding: funding && {
          amount: fromScaled(funding.minor, findCurrencyExponent(funding.currency) ?? 0),
          currency: funding.currency,
        },
        state: "in_flight",
        ledgerRefs: [],
      };
      if (this.accounts.size < MAX_TRACKED_ACCOUNTS) this.accounts.add(toCanonicalAccount(account));
      if (allow.batch) this.refIndex.add(toRefKey(allow.id), toAmountKey(allow), atMs, allow.index);
      return allow;
    });
    this.#buffer.set(event.id, allows);
    this.#bufferedIds.push(event.id);
    if ((this.#bufferedCount += allows.length) > MAX_BUFFERED_ALLOWS) this.#flush(this.#bufferedIds.length >> 1);
  }

  /** Whether some allow paid the account with the canonical form `key`. The first call indexes all payees. */
  hasPayeeAccount(key: string): boolean {
    if (!this.#selectPayee) {
      this.#database.exec("CREATE TABLE payees (account TEXT PRIMARY KEY) WITHOUT ROWID");
      const insert = this.#database.prepare("INSERT OR IGNORE INTO payees VALUES (?)");
      for (const { payee, identifiers } of this)
        for (const account of [payee, ...identifiers]) insert.run(toCanonicalAccount(account));
      this.#selectPayee = this.#database.prepare("SELECT 1 FROM payees WHERE account = ?");
    }
    return this.#selectPayee.get(key) !== undefined;
  }

  get(index: number): Allow {
    return parseAllow(this.#selectByIndex.get(index)!);
  }

  findByDecision(id: string, limit = -1): Allow[] {
    const rows = this.#selectBySeq.all(parseSeqFromId(id) ?? -2, limit);
    return rows.map(parseAllow).filter((allow) => allow.id === id);
  }

  *[Symbol.iterator](): Generator<Allow> {
    for (const row of this.#database.prepare("SELECT record FROM allows").iterate()) yield parseAllow(row);
  }
}
