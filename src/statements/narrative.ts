import { parseDecimal } from "./decimal.ts";
import { collectRefs, type Money, type Side, type Transaction } from "./entry.ts";
import { GERMAN_FEE_CODES, GERMAN_RETURN_CODES } from "./german-codes.ts";

/** The structured data that banks pack into an entry's free text. */
export type Narrative = Pick<
  Transaction,
  "refs" | "text" | "payee" | "payeeAccount" | "instructed" | "isReversal" | "returnCode" | "isFee"
> & { charges?: Money | undefined; batchSize?: number | undefined };

/** Parses a SWIFT amount such as "USD1000,50". */
function parseMoney(text: string | undefined): Money | undefined {
  const [, currency, number = ""] = /^\s*([A-Z]{3}) ?(\d+(?:[.,]\d*)?)(?![\d.,])/.exec(text ?? "") ?? [];
  const amount = parseDecimal(number);
  return currency === undefined || amount === undefined ? undefined : { amount, currency };
}

/** Pairs the `parts` of a text that was split by a pattern whose one group is the code. */
function pairCodedFields(parts: string[]): [code: string, value: string][] {
  const fields: [string, string][] = [];
  for (let index = 1; index < parts.length; index += 2) fields.push([parts[index]!, parts[index + 1]!]);
  return fields;
}

const SWIFT_CODE =
  /\/(EREF|PREF|KREF|IREF|MARF|CSID|CNTP|BENM|ORDP|NAME|ADDR|IBAN|BBAN|ACCW|BIC|REMI|RTRN|RTYP|TRTP|PURP|ULTC|ULTD|ULTB|OCMT|CHGS|EXCH|NRTX|ISDT|ID|CDTRREF|CDTRREFTP|SVCL|FX|TRCD)(?=\/)/;

/** Parses SWIFT code words, as in "/EREF/E-1/BENM//NAME/Acme/REMI/Invoice 7". The first value of a code is used. */
function parseSwiftCodes(text: string, side: Side | undefined): Narrative {
  const values = new Map<string, string>();
  const ownParty = side === "credit" ? "BENM" : "ORDP";
  let party = "";
  for (const [code, value] of pairCodedFields(text.split(SWIFT_CODE))) {
    if (/^(?:BENM|ORDP|ULT.)$/.test(code)) party = code;
    const isOtherParty = party === ownParty || party.startsWith("ULT");
    if (code !== "NAME" || !isOtherParty) values.getOrInsert(code, value.slice(1).replace(/\/$/, "").trim());
  }
  const [counterpartyAccount, , counterpartyName] = values.get("CNTP")?.split("/") ?? [];
  const returnCode = values.get("RTRN");
  return {
    refs: collectRefs(["EREF", "IREF", "KREF", "PREF"].map((code) => values.get(code))),
    text: values.has("REMI") ? `${values.get("REMI")!.replace(/^U?STRD?\/+|^USTD\/+/, "")}\n${text}` : text,
    payee: counterpartyName?.trim() || values.get("NAME"),
    payeeAccount:
      counterpartyAccount?.trim() || (values.get("IBAN") ?? values.get("BBAN") ?? values.get("ACCW")?.split(/[,/]/)[0]),
    instructed: parseMoney(values.get("OCMT")),
    charges: parseMoney(values.get("CHGS")),
    isReversal: returnCode === undefined ? undefined : true,
    returnCode,
    batchSize: Number(values.get("NRTX")) || undefined,
  };
}

const SEPA_CODE = /(EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|COAM|OAMT|IBAN|BIC|PURP)\+/;

/** Returns the values of a text such as "EREF+E-1SVWZ+Invoice 7", which German banks put in any format with no spaces. */
export function listSepaValues(text: string): string[] {
  return text.includes("+") ? pairCodedFields(text.split(SEPA_CODE)).map(([, value]) => value.trim()) : [];
}

const SUBFIELD_START = /^\s*(\d{3})?([?>~<^])[0-3]\d/;

/** Parses numbered subfields, as in "166?00GUTSCHRIFT?20EREF+E-1?31DE02...?32Acme". */
function parseSubfields(text: string, businessCode: string, separator: string, side: Side | undefined): Narrative {
  const subfields = new Map<number, string>();
  let purpose = "";
  for (const part of text.split(separator).slice(1)) {
    const number = /^\d\d/.test(part) ? Number(part.slice(0, 2)) : undefined;
    if (number === undefined) purpose += separator + part;
    // A subfield of 27 characters is full, and its last word continues in the next one.
    else if ((number >= 20 && number <= 29) || (number >= 60 && number <= 65))
      purpose += part.slice(2) + (part.length < 29 ? " " : "");
    else subfields.getOrInsert(number, part.slice(2));
  }
  const purposeParts = purpose.split(SEPA_CODE);
  const sepaFields = pairCodedFields(purposeParts);
  const getSepaField = (code: string): string | undefined => sepaFields.find(([other]) => other === code)?.[1].trim();
  const swiftCodes = SWIFT_CODE.test(purpose) ? parseSwiftCodes(purpose, side) : undefined;
  const isReversal = GERMAN_RETURN_CODES.has(businessCode);
  const accountNumber = subfields.get(31)?.trim();
  const bankCode = /^\d+$/.test(accountNumber ?? "") ? /^\d{8}$/.exec(subfields.get(30)?.trim() ?? "")?.[0] : undefined;
  const nationalAccount = bankCode === undefined ? accountNumber : bankCode + accountNumber!.padStart(10, "0");
  return {
    refs: collectRefs([getSepaField("EREF"), getSepaField("KREF"), ...(swiftCodes?.refs ?? [])]),
    text: [purposeParts[0], ...sepaFields.map(([, value]) => value), subfields.get(0)]
      .map((value) => value?.trim())
      .filter(Boolean)
      .join("\n"),
    payee: `${subfields.get(32) ?? ""}${subfields.get(33) ?? ""}`.trim() || undefined,
    payeeAccount: subfields.get(38)?.replaceAll(" ", "") || nationalAccount || getSepaField("IBAN"),
    instructed: swiftCodes?.instructed,
    charges: swiftCodes?.charges,
    isReversal: isReversal || undefined,
    returnCode: isReversal ? subfields.get(34)?.trim() : undefined,
    isFee: GERMAN_FEE_CODES.has(businessCode) || undefined,
  };
}

/** Parses lines with labels, as in "EREF: E-1" and "CRNM: Acme", which US banks put in BAI2 continuation records. */
function parseLabelledLines(text: string, side: Side | undefined): Narrative {
  const getValue = (pattern: RegExp): string | undefined => pattern.exec(text)?.[1]?.trim() || undefined;
  return {
    refs: collectRefs([getValue(/^EREF:(.*)/m), getValue(/^CREF:(.*)/m)]),
    text,
    payee: getValue(side === "credit" ? /^DBNM:(.*)/m : /^CRNM:(.*)/m),
    payeeAccount: getValue(side === "credit" ? /^DACT:(.*)/m : /^CACT:(.*)/m),
    instructed: parseMoney(
      getValue(/Settled Amt:(.*)/)
        ?.replace(/,(?=\d{3})/g, "")
        .replace(/, .*/, ""),
    ),
    returnCode: getValue(/Reason: "(R\d\d)"/),
  };
}

/** SWIFT wraps a field at 65 characters, in the middle of a word if necessary. */
const WRAPPED_LINE_LENGTH = 65;

/** Extracts references, the counterparty and amounts from the lines of an entry's text, in whichever convention it uses. */
export function parseNarrative(lines: string[], side: Side | undefined): Narrative {
  const unwrapped = lines.join("");
  const subfieldStart = SUBFIELD_START.exec(unwrapped);
  if (subfieldStart) return parseSubfields(unwrapped, subfieldStart[1] ?? "", subfieldStart[2]!, side);
  if (SWIFT_CODE.test(unwrapped)) return parseSwiftCodes(unwrapped, side);
  const text = lines
    .map((line) => (line.length === WRAPPED_LINE_LENGTH && !line.endsWith(" ") ? line : `${line.trim()}\n`))
    .join("")
    .replace(/\n{2,}/g, "\n")
    .trim();
  return /^(?:EREF|CRNM|DBNM|CACT):|Settled Amt:/m.test(text) ? parseLabelledLines(text, side) : { refs: [], text };
}

/** A payer can type "/CHGS/" into the text to disguise a larger payment, so only charges of a bank's usual size count. */
const MAX_CHARGES = { majorUnits: 100, fraction: 0.01 };

function isPlausibleCharge(charges: Money, { amount }: Transaction): boolean {
  return Number(charges.amount) <= Math.max(MAX_CHARGES.majorUnits, Number(amount) * MAX_CHARGES.fraction);
}

/** Adds the fields of `narrative` that `transaction` lacks. Charges count only if they are in `currency`. */
export function mergeNarrative(transaction: Transaction, narrative: Narrative, currency: string): void {
  if (narrative.refs.length > 0) transaction.refs = collectRefs([...narrative.refs, ...transaction.refs]);
  if (narrative.text) transaction.text = transaction.text ? `${transaction.text}\n${narrative.text}` : narrative.text;
  transaction.payee ||= narrative.payee;
  transaction.payeeAccount ||= narrative.payeeAccount;
  transaction.instructed ??= narrative.instructed;
  if (narrative.charges?.currency === currency && isPlausibleCharge(narrative.charges, transaction))
    transaction.charges ??= narrative.charges.amount;
  transaction.isReversal ??= narrative.isReversal;
  transaction.returnCode ??= narrative.returnCode;
  transaction.isFee ??= narrative.isFee;
}
