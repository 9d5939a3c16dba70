import { decodeFields, encodeFields } from "../../shared/record.ts";
import type { Side, StatementEntry } from "../../statements/entry.ts";
import type { Row, StoredStatement } from "./entries.ts";

const FIRST_REF_INDEX = 17;
const NO_RARE_FIELDS: Partial<StatementEntry> = {};

export function encodeEntry(entry: StatementEntry): string {
  const { time, instructed, exchange, charges, returnCode, status, batchSize, transactions } = entry;
  const hasRareFields = instructed ?? exchange ?? charges ?? returnCode ?? status ?? batchSize ?? transactions;
  return encodeFields([
    entry.line,
    entry.side,
    entry.amount,
    entry.currency,
    entry.date,
    time?.day,
    time?.fromMs,
    time && time.toMs - time.fromMs,
    entry.text,
    entry.payee,
    entry.payeeAccount,
    entry.bankRef,
    entry.account,
    entry.balance,
    entry.sheet,
    (time?.hasOffset ? 1 : 0) |
      (entry.isPayeeAccountAmbiguous ? 2 : 0) |
      (entry.isReversal ? 4 : 0) |
      (entry.isFee ? 8 : 0) |
      (entry.isSideAssumed ? 16 : 0),
    hasRareFields === undefined
      ? ""
      : JSON.stringify({ instructed, exchange, charges, returnCode, status, batchSize, transactions }),
    ...entry.refs,
  ]);
}

/** Every row gets all fields in one order, so that V8 sees a single object shape in the matcher. */
export function decodeRow(record: string, statement: StoredStatement): Row {
  const fields = decodeFields(record);
  const flags = Number(fields[15]);
  const hasFlag = (flag: number): true | undefined => (flags & flag) !== 0 || undefined;
  const fromMs = Number(fields[6]);
  const rare = fields[16] ? (JSON.parse(fields[16]) as Partial<StatementEntry>) : NO_RARE_FIELDS;
  return {
    line: Number(fields[0]),
    side: (fields[1] || undefined) as Side | undefined,
    amount: fields[2]!,
    currency: fields[3]!,
    date: fields[4]!,
    time: fields[5]
      ? { day: Number(fields[5]), fromMs, toMs: fromMs + Number(fields[7]), hasOffset: hasFlag(1) }
      : undefined,
    text: fields[8]!,
    payee: fields[9] || undefined,
    payeeAccount: fields[10] || undefined,
    bankRef: fields[11] || undefined,
    account: fields[12] || statement.account,
    balance: fields[13] || undefined,
    sheet: fields[14] || undefined,
    isPayeeAccountAmbiguous: hasFlag(2),
    isReversal: hasFlag(4),
    isFee: hasFlag(8),
    isSideAssumed: hasFlag(16),
    instructed: rare.instructed,
    exchange: rare.exchange,
    charges: rare.charges,
    returnCode: rare.returnCode,
    status: rare.status,
    batchSize: rare.batchSize,
    transactions: rare.transactions,
    refs: fields.slice(FIRST_REF_INDEX),
    statementIndex: statement.index,
    fileIndex: statement.fileIndex,
  } satisfies Record<keyof Row, unknown>;
}
