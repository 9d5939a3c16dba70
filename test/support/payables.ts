// Seeded payables histories with planted duplicates, and their outcome under the default controls.
import { createTestGate, buildPaymentsYaml } from "./gate.ts";
import { createRandom } from "./random.ts";

const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
const MONTHS = "January February March April May June July August September October November December".split(" ");
const SURNAMES = "Alder Birch Cedar Delta Ember Fjord Garnet Harbor Iris Juniper Kestrel Lumen Maple Nimbus".split(" ");
const TRADES = "Logistics Foods Printing Freight Software Textiles Cleaning Marine Tooling Catering".split(" ");
const LEGAL_FORMS = ["Ltd", "GmbH", "Inc.", "B.V.", "AB"];
const ROUND_AMOUNTS = [4900, 9900, 15_000, 25_000, 50_000, 75_000, 120_000];
/** Both lists have words that the gate's dictionaries lack. */
const LABELS =
  "Invoice no. |Rechnung Nr. |Facture n° |Счёт № |请求书|Fattura |#|Ref: |Kvittering |Bolletta |Hesap ".split("|");
const SUFFIXES = " retry| (2)|-R1|/2| second payment| - resent 2027-03-04|b|_v2| bitte sofort| 2nd try|-1".split("|");

interface Supplier {
  id: string | undefined;
  name: string;
  iban: string;
  nationalNumber: string;
  formatReference: (serial: number, date: Temporal.PlainDate) => string;
  /** The amount of every invoice, for a subscription or a fixed-price service. */
  fixedMinor: number | undefined;
  intervalDays: number;
  hasInvoiceFacts: boolean;
  hasInvoiceIds: boolean;
}

interface Payment {
  atMs: number;
  account: string;
  name: string;
  payeeId: string | undefined;
  reference: string | undefined;
  minor: number;
  currency: string;
  invoice: { minor: number; id: string | undefined } | undefined;
  /** The kind of planted duplicate, or undefined for an honest payment. */
  kind?: string;
}

type Random = ReturnType<typeof createRandomSource>;

function createRandomSource(seed: number) {
  const next = createRandom(seed);
  const pickInteger = (min: number, max: number): number => min + Math.floor(next() * (max - min + 1));
  return {
    pickInteger,
    pickItem: <T>(items: readonly T[]): T => items[pickInteger(0, items.length - 1)]!,
    hasChance: (probability: number): boolean => next() < probability,
    generateDigits: (length: number): string => Array.from({ length }, () => pickInteger(0, 9)).join(""),
  };
}

function padNumber(value: number, length: number): string {
  return String(value).padStart(length, "0");
}

function generateAccount(random: Random): Pick<Supplier, "iban" | "nationalNumber"> {
  const [bank, number] = [random.pickInteger(1, 9) + random.generateDigits(7), random.generateDigits(8)];
  const [country, bban, nationalNumber] = random.pickItem([
    ["GB", `NWBK${bank.slice(0, 6)}${number}`, `${bank.slice(0, 6).match(/../g)!.join("-")} ${number}`],
    ["DE", `${bank}00${number}`, `${bank} / ${Number(number)}`],
    ["NL", `ABNA01${number}`, `1${number}`],
    ["BE", `${bank.slice(0, 4)}${number}`, `${bank.slice(0, 3)}-${bank[3]}${number.slice(0, 6)}-${number.slice(6)}`],
  ] as const);
  const digits = `${bban}${country}00`.replace(/[A-Z]/g, (letter) => String(parseInt(letter, 36)));
  return { iban: `${country}${padNumber(98 - Number(BigInt(digits) % 97n), 2)}${bban}`, nationalNumber };
}

/** Most suppliers use the default scheme of an accounting package, so their numbers coincide. */
function pickNumberingScheme(random: Random, intervalDays: number): Supplier["formatReference"] {
  const offset = random.pickItem([0, 0, 0, 90, 1000, random.pickInteger(1, 90_000)]);
  const schemes: Supplier["formatReference"][] = [
    (serial) => `INV-${serial + offset}`,
    (serial) => `INV-${padNumber(serial + offset, 4)}`,
    (serial) => String(serial + offset),
    (serial, { year }) => `INV-${year}-${padNumber(serial, 4)}`,
    (serial, { year }) => `${serial}/${year}`,
    (serial, { year, month }) => `RE${year % 100}${padNumber(month, 2)}-${padNumber(serial, 3)}`,
    (serial, { year, month }) => `FV/${serial}/${month}/${year}`,
    (serial) => `${(offset + 0xa3f19c07).toString(16).toUpperCase()}-${padNumber(serial, 4)}`,
    (serial, date) => `${date.toString()}-${serial}`,
  ];
  if (intervalDays === 31) {
    schemes.push((_, { year, month }) => `Rent ${MONTHS[month - 1]} ${year}`);
    schemes.push((_, { year, month }) => `${year}-${padNumber(month, 2)}`);
  }
  return random.pickItem(schemes);
}

function generateSupplier(random: Random, index: number): Supplier {
  const intervalDays = random.pickItem([2, 7, 7, 14, 31, 31, 31]);
  const nameWords = [random.pickItem(SURNAMES), random.pickItem(SURNAMES), random.pickItem(TRADES)];
  return {
    ...generateAccount(random),
    id: random.hasChance(0.5) ? `SUP-${index}` : undefined,
    name: `${nameWords.join(" ")} ${random.pickItem(LEGAL_FORMS)}`,
    formatReference: pickNumberingScheme(random, intervalDays),
    fixedMinor: random.hasChance(0.5) ? random.pickItem(ROUND_AMOUNTS) : undefined,
    intervalDays,
    hasInvoiceFacts: random.hasChance(0.5),
    hasInvoiceIds: random.hasChance(0.3),
  };
}

function changeSeparators(reference: string, random: Random): string {
  return reference.replace(/[-/ ]/g, random.pickItem(["", " ", "_", ".", "\u2011", "\u2013"]));
}

function changeLabel(reference: string, random: Random): string {
  return random.pickItem(LABELS) + (random.hasChance(0.5) ? reference.replace(/^INV-/, "") : reference);
}

type Mutation = (payment: Payment & { reference: string }, supplier: Supplier, random: Random) => Partial<Payment>;

const MUTATIONS: Record<string, Mutation> = {
  "same spelling": () => ({}),
  separators: ({ reference }, _, random) => ({ reference: changeSeparators(reference, random) }),
  "case and padding": ({ reference }) => ({ reference: reference.toLowerCase().replace(/\b0+(?=\d)/g, "") }),
  label: ({ reference }, _, random) => ({ reference: changeLabel(reference, random) }),
  suffix: ({ reference }, _, random) => ({ reference: reference + random.pickItem(SUFFIXES) }),
  "suffix paid first": ({ reference }, _, random) => ({ reference: reference + random.pickItem(SUFFIXES) }),
  "label, separators and suffix": ({ reference }, _, random) => ({
    reference: changeLabel(changeSeparators(reference, random), random) + random.pickItem(SUFFIXES),
  }),
  "account punctuation": ({ account }, _, random) => ({
    account: account.match(/.{1,4}/g)!.join(random.pickItem(["\u2011", ".", "\u00a0"])),
  }),
  "national account number": (_, { nationalNumber }) => ({ account: nationalNumber, name: "Trading name" }),
  "other account, same name": ({ name }, _, random) => ({
    account: generateAccount(random).iban,
    payeeId: undefined,
    name: name.toUpperCase(),
  }),
  "other account, same id": (_, { id }, random) => ({ account: generateAccount(random).iban, name: `Factor of ${id}` }),
  "other currency": ({ minor }) => ({ currency: "EUR", minor: Math.round(minor / 1.08) }),
  "reference omitted": ({ atMs }, _, random) => ({
    reference: undefined,
    atMs: atMs + random.pickInteger(1, 600) * MINUTE_MS,
  }),
};

/** Returns `payment` and a duplicate of it. The duplicate has no invoice fact in half of the cases. */
function plantDuplicate(payment: Payment & { reference: string }, supplier: Supplier, random: Random): Payment[] {
  const kinds = Object.keys(MUTATIONS).filter((kind) => supplier.id || kind !== "other account, same id");
  const kind = random.pickItem(kinds);
  const delayMs = random.pickItem([5 * MINUTE_MS, 3 * DAY_MS, random.pickInteger(1, 85) * DAY_MS]);
  const later = { atMs: payment.atMs + delayMs, invoice: random.hasChance(0.5) ? payment.invoice : undefined, kind };
  const changes = MUTATIONS[kind]!(payment, supplier, random);
  if (kind === "suffix paid first")
    return [
      { ...payment, ...changes },
      { ...payment, ...later },
    ];
  return [payment, { ...payment, ...later, ...changes }];
}

function* generatePayments(supplier: Supplier, dayCount: number, random: Random): Generator<Payment> {
  const startDate = Temporal.PlainDate.from("2026-10-01");
  for (let serial = 1, day = random.pickInteger(0, 20); day < dayCount; serial++, day += supplier.intervalDays) {
    const minor = supplier.fixedMinor ?? random.pickInteger(2000, 900_000);
    const reference = supplier.formatReference(serial, startDate.add({ days: day }));
    const invoiceId = supplier.hasInvoiceIds ? `BILL-${supplier.iban}-${serial}` : undefined;
    const payment = {
      atMs: day * DAY_MS + random.pickInteger(0, 480) * MINUTE_MS,
      account: supplier.iban,
      name: supplier.name,
      payeeId: supplier.id,
      reference,
      minor,
      currency: "USD",
      invoice: supplier.hasInvoiceFacts ? { minor, id: invoiceId } : undefined,
    };
    if (random.hasChance(0.1)) yield* plantDuplicate(payment, supplier, random);
    else if (payment.invoice && random.hasChance(0.05)) {
      const instalment = { ...payment, minor: Math.floor(minor / 2) };
      yield* [instalment, { ...instalment, atMs: payment.atMs + 30 * DAY_MS }];
    } else yield payment;
  }
}

function createCall(payment: Payment, index: number): object {
  const { account, name, payeeId, reference, minor, currency, invoice } = payment;
  const formatAmount = (amount: number): string => (amount / 100).toFixed(2);
  const call = {
    tool: "transfers.create",
    idempotency_key: `payment-${index}`,
    run: `run-${index}`,
    agent: `agent-${index}`,
    args: { from: "ops", to: account, amount: formatAmount(minor), currency, invoice: reference },
    facts: {
      account: { currency, cleared: "1000000000.00" },
      payee: { exists: true, name, id: payeeId },
      reference: invoice && { payee: account, total: formatAmount(invoice.minor), id: invoice.id },
    },
  };
  return JSON.parse(JSON.stringify(call)) as object;
}

export interface HistoryResult {
  /** By kind of duplicate. `missed` has the reference of each one that was allowed. */
  duplicates: Map<string, { count: number; missed: string[] }>;
  honestCount: number;
  falseHolds: string[];
}

const DUPLICATE_CODES = new Set(["duplicate_payment", "reference_reused", "reference_total_exceeded"]);

/**
 * Decides one history in time order. A duplicate counts as held only for a reason in `DUPLICATE_CODES`, and an honest
 * payment for any reason. A person approves each false hold, so that later duplicates have an original.
 */
export async function runPayablesHistory(
  seed: number,
  supplierCount: number,
  dayCount: number,
): Promise<HistoryResult> {
  const random = createRandomSource(seed);
  const suppliers = Array.from({ length: supplierCount }, (_, index) => generateSupplier(random, index));
  const payments = suppliers.flatMap((supplier) => [...generatePayments(supplier, dayCount, random)]);
  const gate = await createTestGate(buildPaymentsYaml({ transfer: "approval_above: [USD 50000.00, EUR 50000.00]" }));
  const startMs = gate.context.now;
  const result: HistoryResult = { duplicates: new Map(), honestCount: 0, falseHolds: [] };
  for (const [index, payment] of payments.sort((a, b) => a.atMs - b.atMs).entries()) {
    gate.context.now = startMs + payment.atMs;
    const call = createCall(payment, index);
    let decision = gate.decide(call);
    const codes: string[] = decision.reasons.map(({ code }: { code: string }) => code);
    if (payment.kind === undefined) {
      result.honestCount++;
      if (decision.outcome !== "allow") result.falseHolds.push(`${payment.reference}: ${codes.join()}`);
      if (decision.outcome === "review") {
        gate.approve(decision.approval.id);
        decision = gate.decide(call);
      }
    } else {
      const aggregate = result.duplicates.getOrInsert(payment.kind, { count: 0, missed: [] });
      aggregate.count++;
      if (!codes.some((code) => DUPLICATE_CODES.has(code))) aggregate.missed.push(payment.reference ?? "");
    }
    if (decision.outcome === "allow") gate.reportResult(decision.id, "succeeded");
  }
  return result;
}
