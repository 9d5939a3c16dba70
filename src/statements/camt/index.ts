import { quoteValue } from "../../shared/text.ts";
import { getMagnitude, negateDecimal, parseDecimal } from "../decimal.ts";
import { collectRefs, createStatementError, joinText } from "../entry.ts";
import type { Balance, Money, ReadContext, Side, StatementEntry, Transaction } from "../entry.ts";
import { mergeNarrative, parseNarrative } from "../narrative.ts";
import { parseStatus } from "../status.ts";
import { parseIsoTime } from "../time.ts";
import { readScopes, type Scope } from "./scopes.ts";
import {
  findAccount,
  findCharges,
  findMoney,
  findSide,
  isFee,
  isReturn,
  parseTransaction,
  splitBatch,
} from "./transaction.ts";

const MAX_TRANSACTIONS_PER_ENTRY = 100_000;

class CamtReader {
  statementCount = 0;
  readonly #context: ReadContext;
  #transactions: Transaction[] = [];
  /** The first and the last balance of each type in the current statement. */
  #balances = new Map<string, { first: Balance; last: Balance }>();
  #ownAccount: string | undefined;

  constructor(context: ReadContext) {
    this.#context = context;
  }

  #createError(line: number, problem: string): Error {
    return createStatementError(this.#context.file, line, problem);
  }

  addScope(scope: Scope, parent: Scope | undefined): void {
    if (scope.kind === "statement") return this.#endStatement(scope);
    if (scope.kind !== "transaction") this.#ownAccount ??= findAccount(parent!.values, "Acct");
    if (scope.kind === "balance") return this.#addBalance(scope);
    if (scope.kind === "entry") return this.#addEntry(scope);
    if (
      this.#transactions.push(parseTransaction(scope, parent!.values, this.#ownAccount)) > MAX_TRANSACTIONS_PER_ENTRY
    ) {
      throw this.#createError(scope.line, `an entry has more than ${MAX_TRANSACTIONS_PER_ENTRY} transactions.`);
    }
  }

  #parseAmount({ name, line, values }: Scope): Money & { side: Side } {
    const [money, side] = [findMoney(values, "Amt"), findSide(values)];
    // The schema forbids a sign, but some banks add a redundant one to debits.
    if (!money || (money.amount.startsWith("-") && side !== "debit")) {
      const found = `${values.get("Amt@Ccy") ?? ""} ${values.get("Amt") ?? ""}`.trim();
      throw this.#createError(
        line,
        `the <Amt> of <${name}> is ${quoteValue(found)}, not a currency and an unsigned amount such as EUR 1250.00.`,
      );
    }
    if (!side)
      throw this.#createError(
        line,
        `the <CdtDbtInd> of <${name}> is ${quoteValue(values.get("CdtDbtInd") ?? "")}, not DBIT or CRDT.`,
      );
    return { amount: getMagnitude(money.amount), currency: money.currency, side };
  }

  #parseDay(text: string | undefined): number | undefined {
    return parseIsoTime(text ?? "", this.#context.zone)?.day;
  }

  #addBalance(scope: Scope): void {
    const { values } = scope;
    const type = values.get("Tp/CdOrPrtry/Cd") ?? values.get("Tp/Cd") ?? "";
    if (!["OPBD", "PRCD", "CLBD", "ITBD"].includes(type)) return;
    const { amount, currency, side } = this.#parseAmount(scope);
    const day = this.#parseDay(values.get("Dt/Dt") ?? values.get("Dt/DtTm"));
    const balance = { amount: side === "debit" ? negateDecimal(amount) : amount, currency, day };
    this.#balances.getOrInsert(type, { first: balance, last: balance }).last = balance;
  }

  #addEntry(scope: Scope): void {
    const { line, values } = scope;
    const { sink, zone } = this.#context;
    const transactions = this.#transactions;
    this.#transactions = [];
    const { amount, currency, side } = this.#parseAmount(scope);
    const statusText = values.get("Sts") ?? values.get("Sts/Cd") ?? values.get("Sts/Prtry") ?? "";
    const status = parseStatus(statusText);
    if (status === "not_executed") return sink.skipRow(line, `its status is ${statusText.toLowerCase()}`);
    const date =
      values.get("BookgDt/Dt") ??
      values.get("BookgDt/DtTm") ??
      values.get("ValDt/Dt") ??
      values.get("ValDt/DtTm") ??
      "";
    const time = date === "" ? undefined : parseIsoTime(date, zone);
    if (date !== "" && !time)
      throw this.#createError(line, `the entry's date ${quoteValue(date)} is not a date such as 2026-03-31.`);
    const [bankRef] = collectRefs([values.get("AcctSvcrRef")]);
    const batchRefs = [values.get("NtryDtls/Btch/PmtInfId"), values.get("NtryDtls/Btch/MsgId")].flatMap(
      (refs) => refs?.split("\n") ?? [],
    );
    const entry: StatementEntry = {
      line,
      side,
      amount,
      currency,
      date,
      time,
      refs: collectRefs([bankRef, values.get("NtryRef"), ...batchRefs]),
      bankRef,
      text: "",
      status: status === "booked" ? undefined : status === "pending" ? status : "unrecognized",
      instructed: findMoney(values, "AmtDtls/InstdAmt/Amt"),
      charges: findCharges(values, currency),
      isReversal: isReturn(values),
      isFee: isFee(values),
      batchSize:
        Number(values.get("NtryDtls/Btch/NbOfTxs")) || (transactions.length > 1 ? transactions.length : undefined),
    };
    const [first] = transactions;
    const additionalText = values.get("AddtlNtryInf");
    if (first && transactions.length === 1 && ((entry.batchSize ?? 1) === 1 || first.amount === amount)) {
      Object.assign(entry, {
        refs: collectRefs([...first.refs, ...entry.refs]),
        text: first.text,
        payee: first.payee,
        payeeAccount: first.payeeAccount,
        instructed: first.instructed ?? entry.instructed,
        charges: first.charges ?? entry.charges,
        isReversal: first.isReversal,
        returnCode: first.returnCode,
        isFee: first.isFee ?? entry.isFee,
      } satisfies Partial<StatementEntry>);
    } else if (first) {
      entry.transactions = splitBatch(entry, transactions);
    }
    if (entry.payeeAccount || entry.transactions) entry.text = joinText([entry.text, additionalText]);
    else if (additionalText)
      mergeNarrative(entry, parseNarrative([additionalText.replace(/\s+/g, " ")], side), currency);
    sink.addEntry(entry);
  }

  #endStatement({ name, line, values }: Scope): void {
    const interim = this.#balances.get("ITBD");
    // The pages of a long statement open and close with interim balances.
    const opening = (this.#balances.get("OPBD") ?? this.#balances.get("PRCD"))?.first;
    const closing = this.#balances.get("CLBD")?.last;
    const hasTwoInterimBalances = interim !== undefined && interim.first !== interim.last;
    const parseTotal = (path: string): string | undefined => parseDecimal(values.get(`TxsSummry/${path}/Sum`) ?? "");
    this.#context.sink.endStatement({
      format: "camt",
      line,
      id: values.get("Id"),
      account: findAccount(values, "Acct"),
      isInterim: name !== "Stmt",
      sequence: Number(values.get("ElctrncSeqNb") ?? values.get("LglSeqNb")) || undefined,
      page: Number(values.get(`${name}Pgntn/PgNb`)) || undefined,
      opening: opening ?? (closing || hasTwoInterimBalances ? interim?.first : undefined),
      closing: closing ?? (name === "Stmt" || hasTwoInterimBalances ? interim?.last : undefined),
      fromDay: this.#parseDay(values.get("FrToDt/FrDtTm")),
      toDay: this.#parseDay(values.get("FrToDt/ToDtTm")) ?? closing?.day,
      controlTotals: { debit: parseTotal("TtlDbtNtries"), credit: parseTotal("TtlCdtNtries") },
    });
    this.#balances = new Map();
    this.#ownAccount = undefined;
    this.statementCount++;
  }
}

/** Reads ISO 20022 camt.052 reports, camt.053 statements and camt.054 notifications, in any version and envelope. */
export async function readCamt(chunks: AsyncIterable<string>, context: ReadContext): Promise<void> {
  const reader = new CamtReader(context);
  const lastLine = await readScopes(chunks, context.file, (scope, parent) => reader.addScope(scope, parent));
  if (reader.statementCount === 0)
    throw createStatementError(context.file, lastLine, "the XML contains no <Stmt>, <Rpt> or <Ntfctn>.");
}
