import { fromScaled, getMagnitude, parseDecimal, toScaled, type Decimal } from "../decimal.ts";
import { collectRefs, joinText, omitPlaceholder } from "../entry.ts";
import type { Money, Side, StatementEntry, Transaction } from "../entry.ts";
import { GERMAN_FEE_CODES, GERMAN_RETURN_CODES } from "../german-codes.ts";
import type { Scope } from "./scopes.ts";

type Values = Scope["values"];

/** ISO 20022 bank transaction sub-family codes. */
const RETURN_SUBFAMILIES = new Set([
  "RRTN",
  "ARET",
  "AREV",
  "UPDD",
  "RPCR",
  "RCDD",
  "PRDD",
  "UPCQ",
  "CQRV",
  "XRTN",
  "UPCT",
  "XPCQ",
  "UDFT",
]);
const FEE_SUBFAMILIES = new Set(["CHRG", "FEES", "COMM", "COME", "COMI", "COMT"]);
const REF_PATHS = [
  "EndToEndId",
  "InstrId",
  "TxId",
  "UETR",
  "AcctSvcrRef",
  "ClrSysRef",
  "ChqNb",
  "Prtry/Ref",
  "PmtInfId",
  "MsgId",
].map((name) => `Refs/${name}`);
const AMOUNT_PATHS = ["Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt"];

export function findMoney(values: Values, path: string): Money | undefined {
  const text = values.get(path);
  if (text === undefined) return undefined;
  const [amount, currency = ""] = [parseDecimal(text), values.get(`${path}@Ccy`)];
  return amount !== undefined && /^[A-Z]{3}$/.test(currency) ? { amount, currency } : undefined;
}

export function findSide(values: Values): Side | undefined {
  const indicator = values.get("CdtDbtInd");
  return indicator === "DBIT" ? "debit" : indicator === "CRDT" ? "credit" : undefined;
}

export function findAccount(values: Values, path: string): string | undefined {
  return omitPlaceholder(
    values.get(`${path}/Id/IBAN`) ??
      values.get(`${path}/Id/Othr/Id`) ??
      values.get(`${path}/Id/BBAN`) ??
      values.get(`${path}/Id/PrtryAcct/Id`),
  );
}

/** Returns the sum of the charges that the amount includes, if all of them are debits in `currency`. */
export function findCharges(values: Values, currency: string): Decimal | undefined {
  const path = ["Chrgs/Rcrd/Amt", "Chrgs/Amt", "Chrgs/TtlChrgsAndTaxAmt"].find((candidate) => values.has(candidate));
  if (path === undefined || /false|0/.test(values.get("Chrgs/Rcrd/ChrgInclInd") ?? "")) return undefined;
  if (
    values
      .get(`${path}@Ccy`)
      ?.split("\n")
      .some((code) => code !== currency)
  )
    return undefined;
  const amounts = values.get(path)!.split("\n").map(parseDecimal);
  if (!amounts.every((amount) => amount !== undefined)) return undefined;
  return fromScaled(amounts.reduce((sum, amount) => sum + toScaled(amount), 0n));
}

/** Returns the GVC of a proprietary transaction code such as "NRTI+159++901", or "". */
function findGermanCode(values: Values): string {
  return /^[A-Z][A-Z\d]{3}\+(\d{3})(?:\+|$)/.exec(values.get("BkTxCd/Prtry/Cd") ?? "")?.[1] ?? "";
}

export function isReturn(values: Values): true | undefined {
  return (
    GERMAN_RETURN_CODES.has(findGermanCode(values)) ||
    RETURN_SUBFAMILIES.has(values.get("BkTxCd/Domn/Fmly/SubFmlyCd") ?? "") ||
    /^(?:true|1)$/.test(values.get("RvslInd") ?? "") ||
    undefined
  );
}

export function isFee(values: Values): true | undefined {
  return (
    FEE_SUBFAMILIES.has(values.get("BkTxCd/Domn/Fmly/SubFmlyCd") ?? "") ||
    GERMAN_FEE_CODES.has(findGermanCode(values)) ||
    undefined
  );
}

/** A <TxDtls>. Its `amount` is "" if it has none in the entry's currency. */
export function parseTransaction(
  { line, values }: Scope,
  entryValues: Values,
  ownAccount: string | undefined,
): Transaction {
  const currency = entryValues.get("Amt@Ccy") ?? "";
  const side = findSide(values) ?? findSide(entryValues);
  const amounts = AMOUNT_PATHS.map((path) => findMoney(values, path));
  const returnCode = values.get("RtrInf/Rsn/Cd") ?? values.get("RtrInf/Rsn/Prtry");
  const isReversal =
    returnCode !== undefined || values.has("RtrInf/AddtlInf") || isReturn(values) || isReturn(entryValues);
  let party = findSide(entryValues) === "credit" && side !== "debit" ? "Dbtr" : "Cdtr";
  // In a return, some banks keep the roles of the original payment and others swap them.
  if (isReversal) {
    const otherParty = party === "Dbtr" ? "Cdtr" : "Dbtr";
    const [account, otherAccount] = [party, otherParty].map((role) => findAccount(values, `RltdPties/${role}Acct`));
    if (account === undefined ? otherAccount !== undefined && otherAccount !== ownAccount : account === ownAccount)
      party = otherParty;
  }
  return {
    line,
    side,
    amount: amounts.find((money) => money?.currency === currency)?.amount ?? "",
    refs: collectRefs(REF_PATHS.map((path) => values.get(path))),
    text: joinText([
      values.get("RmtInf/Ustrd"),
      values.get("RmtInf/Strd/CdtrRefInf/Ref"),
      values.get("RmtInf/Strd/RfrdDocInf/Nb"),
      values.get("RmtInf/Strd/AddtlRmtInf"),
      values.get("AddtlTxInf"),
      values.get("RtrInf/AddtlInf"),
    ]),
    payee: omitPlaceholder(values.get(`RltdPties/${party}/Nm`)) ?? values.get(`RltdPties/${party}/Agt/FinInstnId/Nm`),
    payeeAccount: findAccount(values, `RltdPties/${party}Acct`) ?? values.get(`RltdPties/${party}Acct/Prxy/Id`),
    instructed: amounts[3] ?? amounts.find((money) => money && money.currency !== currency),
    charges: findCharges(values, currency),
    isReversal: isReversal || undefined,
    returnCode,
    isFee: isFee(values),
  };
}

/**
 * Returns the parts of a batch entry, such that they add up to it. Any amount that `transactions` do not explain becomes
 * a further part. Returns undefined if they exceed the entry or lack amounts, in which case the entry stays whole.
 */
export function splitBatch(entry: StatementEntry, transactions: Transaction[]): Transaction[] | undefined {
  if (transactions.some(({ amount }) => amount === "" || amount.startsWith("-"))) return undefined;
  const total = toScaled(entry.amount);
  let [netSum, grossSum] = [0n, 0n];
  for (const { amount, side } of transactions) {
    grossSum += toScaled(amount);
    netSum += side === entry.side ? toScaled(amount) : -toScaled(amount);
  }
  // If all transactions have one side, it may be that of the original payments, as in a batch of returns.
  const isNetted = netSum === total || (grossSum !== total && new Set(transactions.map(({ side }) => side)).size > 1);
  const parts = transactions.map((transaction) => ({
    ...transaction,
    side: isNetted ? transaction.side : entry.side,
    refs: collectRefs([...transaction.refs, ...entry.refs]),
    isFee: transaction.isFee ?? entry.isFee,
  }));
  const difference = total - (isNetted ? netSum : grossSum);
  if (difference === 0n) return parts;
  if (difference < 0n && !isNetted) return undefined;
  const remainder = getMagnitude(fromScaled(difference));
  const chargesSum = transactions.reduce((sum, { charges = "0" }) => sum + toScaled(charges), 0n);
  const isCharge = remainder === entry.charges || remainder === fromScaled(chargesSum);
  const text = isCharge ? "Charges of the batch" : "The part of the batch that its transactions do not explain";
  return [
    ...parts,
    {
      line: entry.line,
      side: difference > 0n === (entry.side === "debit") ? "debit" : "credit",
      amount: remainder,
      refs: isCharge ? parts[0]!.refs : [],
      text,
      isFee: isCharge || undefined,
    },
  ];
}
