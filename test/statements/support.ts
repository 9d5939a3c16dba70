import { reconcileStatements, type ReconcileOptions } from "../../src/analysis/reconcile/reconcile.ts";
import type { Finding } from "../../src/analysis/reconcile/schema.ts";
import { writeWorkbookRows } from "./workbook-writer.ts";

/** A debit or credit that the writers below can express in every format. */
export interface Booking {
  date: string;
  /** In euro cents. Negative for a debit. */
  minor: number;
  ref: string;
  bankRef: string;
  name: string;
  account: string;
  text: string;
  kind?: "return" | "fee";
  /** It changes the balance, but a table has no row for it. */
  isOmitted?: boolean;
}

export interface StatementHeader {
  sequence: number;
  date: string;
  openingMinor: number;
  closingMinor: number;
}

const OWN_ACCOUNT = "DE89370400440532013000";
const formatMinor = (minor: number) => (Math.abs(minor) / 100).toFixed(2);
const toCompactDate = (date: string) => date.replaceAll("-", "");

function* writeCamt(header: StatementHeader, bookings: Iterable<Booking>) {
  const formatAmount = (minor: number) =>
    `<Amt Ccy="EUR">${formatMinor(minor)}</Amt><CdtDbtInd>${minor < 0 ? "DBIT" : "CRDT"}</CdtDbtInd>`;
  const formatBalance = (type: string, minor: number) =>
    `<Bal><Tp><CdOrPrtry><Cd>${type}</Cd></CdOrPrtry></Tp>${formatAmount(minor)}<Dt><Dt>${header.date}</Dt></Dt></Bal>`;
  yield `<?xml version="1.0"?>\n<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt>\n<Stmt><Id>S${header.sequence}</Id><ElctrncSeqNb>${header.sequence}</ElctrncSeqNb><Acct><Id><IBAN>${OWN_ACCOUNT}</IBAN></Id></Acct>${formatBalance("OPBD", header.openingMinor)}${formatBalance("CLBD", header.closingMinor)}\n`;
  for (const { date, minor, ref, bankRef, name, account, text, kind } of bookings) {
    const role = minor < 0 ? "Cdtr" : "Dbtr";
    const code = kind
      ? `<BkTxCd><Domn><Fmly><SubFmlyCd>${kind === "fee" ? "CHRG" : "RRTN"}</SubFmlyCd></Fmly></Domn></BkTxCd>`
      : "";
    yield `<Ntry>${formatAmount(minor)}<Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>${date}</Dt></BookgDt><AcctSvcrRef>${bankRef}</AcctSvcrRef>${code}<NtryDtls><TxDtls><Refs><EndToEndId>${ref || "NOTPROVIDED"}</EndToEndId></Refs><RltdPties><${role}><Pty><Nm>${name}</Nm></Pty></${role}><${role}Acct><Id><IBAN>${account}</IBAN></Id></${role}Acct></RltdPties><RmtInf><Ustrd>${text}</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>\n`;
  }
  yield "</Stmt></BkToCstmrStmt></Document>\n";
}

function* writeMt940(header: StatementHeader, bookings: Iterable<Booking>) {
  const formatBalance = (minor: number) =>
    `${minor < 0 ? "D" : "C"}${toCompactDate(header.date).slice(2)}EUR${formatMinor(minor).replace(".", ",")}`;
  yield `:20:S${header.sequence}\r\n:25:${OWN_ACCOUNT}\r\n:28C:${header.sequence}/1\r\n:60F:${formatBalance(header.openingMinor)}\r\n`;
  for (const { date, minor, ref, bankRef, name, account, text, kind } of bookings) {
    const narrative = `116?00SEPA?20EREF+${ref || "NOTPROVIDED"}?21SVWZ+${text}?31${account}?32${name}`;
    yield `:61:${toCompactDate(date).slice(2)}${kind === "return" ? "RD" : minor < 0 ? "D" : "C"}${formatMinor(minor).replace(".", ",")}N${kind === "fee" ? "CHG" : "TRF"}NONREF//${bankRef}\r\n:86:${narrative.match(/.{1,65}/g)!.join("\r\n")}\r\n`;
  }
  yield `:62F:${formatBalance(header.closingMinor)}\r\n-\r\n`;
}

function* writeBai2(header: StatementHeader, bookings: Iterable<Booking>) {
  let total = header.openingMinor + header.closingMinor;
  const date = toCompactDate(header.date).slice(2);
  yield `01,BANK,US,${date},2359,${header.sequence},,,2/\n02,US,BANK,1,${date},,EUR,2/\n03,${OWN_ACCOUNT},EUR,010,${header.openingMinor},,,015,${header.closingMinor},,/\n`;
  let recordCount = 2;
  for (const { minor, ref, bankRef, name, account, text, kind } of bookings) {
    total += Math.abs(minor);
    recordCount += 3;
    const role = minor < 0 ? ["CRNM", "CACT"] : ["DBNM", "DACT"];
    yield `16,${kind === "fee" ? 698 : kind === "return" ? 266 : minor < 0 ? 495 : 195},${Math.abs(minor)},Z,${bankRef},${ref},${text}\n88,${role[0]}: ${name}\n88,${role[1]}: ${account}\n`;
  }
  yield `49,${total},${recordCount}/\n98,${total},1,${recordCount + 2}/\n99,${total},1,${recordCount + 4}/\n`;
}

function* writeOfx(header: StatementHeader, bookings: Iterable<Booking>) {
  const day = toCompactDate(header.date);
  yield `OFXHEADER:100\nDATA:OFXSGML\nVERSION:102\n\n<OFX><BANKMSGSRSV1><STMTTRNRS><STMTRS><CURDEF>EUR<BANKACCTFROM><ACCTID>${OWN_ACCOUNT}</BANKACCTFROM><BANKTRANLIST><DTSTART>${day}<DTEND>${day}\n`;
  for (const { date, minor, ref, bankRef, name, account, text, kind } of bookings) {
    yield `<STMTTRN><TRNTYPE>${kind === "fee" ? "FEE" : "XFER"}<DTPOSTED>${toCompactDate(date)}<TRNAMT>${minor < 0 ? "-" : ""}${formatMinor(minor)}<FITID>${bankRef}<REFNUM>${ref}<NAME>${name}<BANKACCTTO><ACCTID>${account}</BANKACCTTO><MEMO>${text}</STMTTRN>\n`;
  }
  yield "</BANKTRANLIST></STMTRS></STMTTRNRS></BANKMSGSRSV1></OFX>\n";
}

function* listTableRows({ openingMinor }: StatementHeader, bookings: Iterable<Booking>) {
  yield "Buchungstag;Umsatzart;Transaktions-ID;Referenz;Empfänger;Gegenkonto;Verwendungszweck;Betrag;Soll/Haben;Währung;Saldo".split(
    ";",
  );
  let balanceMinor = openingMinor;
  for (const { date, minor, ref, bankRef, name, account, text, kind, isOmitted } of bookings) {
    const type = kind === "fee" ? "Entgelt" : kind === "return" ? "Retoure" : "Zahlung";
    balanceMinor += minor;
    if (isOmitted) continue;
    yield [
      new Date(date),
      type,
      bankRef,
      ref,
      name,
      account,
      text,
      Math.abs(minor) / 100,
      minor < 0 ? "S" : "H",
      "EUR",
      balanceMinor / 100,
    ];
  }
}

function* writeCsv(header: StatementHeader, bookings: Iterable<Booking>) {
  const formatCell = (cell: string | number | Date) => {
    if (cell instanceof Date) return cell.toISOString().slice(0, 10).split("-").reverse().join(".");
    return typeof cell === "number" ? cell.toFixed(2).replace(".", ",") : cell;
  };
  for (const row of listTableRows(header, bookings)) yield `${row.map(formatCell).join(";")}\n`;
}

function writeXlsx(header: StatementHeader, bookings: Iterable<Booking>) {
  return writeWorkbookRows(listTableRows(header, bookings));
}

type TextWriter = (header: StatementHeader, bookings: Iterable<Booking>) => Generator<string>;

/** Returns a writer for a related format, which applies `replacements` to each text of `write`. */
function deriveWriter(write: TextWriter, ...replacements: [RegExp, string][]): TextWriter {
  return function* (header, bookings) {
    for (const text of write(header, bookings))
      yield replacements.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
  };
}

export const WRITERS = {
  camt: writeCamt,
  mt940: writeMt940,
  bai2: writeBai2,
  ofx: writeOfx,
  csv: writeCsv,
  xlsx: writeXlsx,
  camt052: deriveWriter(
    writeCamt,
    [/camt\.053/, "camt.052"],
    [/BkToCstmrStmt/, "BkToCstmrAcctRpt"],
    [/\bStmt>/, "Rpt>"],
  ),
  camt054: deriveWriter(
    writeCamt,
    [/camt\.053\.001\.08/, "camt.054.001.02"],
    [/BkToCstmrStmt/, "BkToCstmrDbtCdtNtfctn"],
    [/\bStmt>/, "Ntfctn>"],
    [/<Bal>.*<\/Bal>|<\/?Pty>/g, ""],
    [/<Sts><Cd>BOOK<\/Cd>/, "<Sts>BOOK"],
  ),
  mt942: deriveWriter(writeMt940, [/:60F:.(\d{6}).*/, ":34F:EUR0,\r\n:13D:$12359+0100"], [/:62F:.*\r\n/, ""]),
  ofx2: deriveWriter(
    writeOfx,
    [/^OFXHEADER[^<]*/, '<?xml version="1.0"?>\n<?OFX OFXHEADER="200" VERSION="220"?>\n'],
    [/<(CURDEF|ACCTID|DT[A-Z]+|TRNTYPE|TRNAMT|FITID|REFNUM|NAME|MEMO)>([^<\n]*)/g, "<$1>$2</$1>"],
  ),
};

/** Reconciles the files at `paths`, and returns the whole report. */
export async function reconcileFiles(paths: string[], events: Iterable<any>, options: Partial<ReconcileOptions> = {}) {
  using report = await reconcileStatements(
    paths.map((path) => ({ path, name: path.split("/").at(-1)! })),
    events,
    { windowDays: 5, ...options },
  );
  const findings = report
    .listFindingTexts()
    .map((text): Finding => JSON.parse(text))
    .toArray();
  return { ...report.summary, findings, skipped: [...report.skippedRows], resolutions: [...report.resolutions] };
}

/** Returns the decision event of an allowed payment, followed by its result unless `state` is "in_flight". */
export function toEvents(allow: any): any[] {
  const {
    id,
    atMs,
    agent = "a",
    account = "OPS",
    payee,
    name,
    minor,
    currency = "EUR",
    reference,
    funding,
    direction,
  } = allow;
  const payment = { minor, currency, account, payee, reference, funding, direction };
  const decision = {
    type: "decision",
    outcome: "allow",
    id,
    at: new Date(atMs).toISOString(),
    agent,
    payment,
    facts: { payee: { name } },
  };
  const result = {
    type: "result",
    decision: id,
    status: allow.state ?? "succeeded",
    ledger_ref: allow.ledgerRefs?.[0],
  };
  return allow.state === "in_flight" ? [decision] : [decision, result];
}

/** Returns the bytes of a file that a writer yields. */
export function joinBytes(chunks: Iterable<string | Uint8Array>): Buffer {
  return Buffer.concat(Array.from(chunks, (chunk) => Buffer.from(chunk)));
}
