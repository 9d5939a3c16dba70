// The seeded calls that every benchmark target receives, and the policy that decides them.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { parseDocument } from "yaml";
import { formatList, type ListEntry } from "../../src/screening/index.ts";
import { readSources } from "../../src/screening/publishers/index.ts";
import { createRandom } from "../../test/support/random.ts";
import { createPolicyDirectory } from "../../test/support/scratch.ts";
import { ROOT } from "../../test/support/root.ts";
import { UNIQUE_PLACEHOLDER } from "./load.ts";

const SEED = 20_270_102;
const CALL_COUNT = 40_000;
const PAYEE_COUNT = 10_000;
const TRADES = ["Logistics", "Engineering", "Foods", "Consulting", "Printing", "Freight", "Software", "Textiles"];
const LEGAL_FORMS = ["Ltd", "GmbH", "Inc", "SA", "BV"];

export interface Data {
  ofac: ListEntry[];
  people: { full_name: string; last_name: string }[];
}

export async function readData(directory: string): Promise<Data> {
  const { entries } = await readSources(["sdn.csv", "alt.csv"].map((file) => join(directory, "sanctions", file)));
  return { ofac: entries, people: parse(readFileSync(join(directory, "names/unlisted.csv")), { columns: true }) };
}

/**
 * The shipped policy with every control on. Its limits are raised, since at these rates they would turn nearly every
 * call into a cheap denial within seconds.
 */
export function writeBenchPolicy(list: ListEntry[], packageRoot = ROOT): string {
  const policy = parseDocument(readFileSync(join(packageRoot, "rego/policy.yaml"), "utf8"));
  for (const tool of ["invoices.read", "transfers.create"])
    policy.setIn(["tools", tool, "calls_per_minute"], 10_000_000);
  policy.setIn(["tools", "transfers.create", "approval_above"], ["USD 1000000000.00"]);
  policy.setIn(
    ["tools", "transfers.create", "budgets"],
    [{ per: ["agent"], window: "1h", count: 100_000_000, value: ["USD 100000000000.00"] }],
  );
  policy.set("runs", { max_calls: 100_000_000, max_denials: 100_000_000 });
  const directory = createPolicyDirectory(policy.toString());
  mkdirSync(join(directory, "lists"));
  writeFileSync(join(directory, "lists/ofac.csv"), formatList(list));
  return directory;
}

export interface BenchCall {
  agent: string;
  /** Default: one run for each agent. */
  run?: string;
  body: { tool: string; args: Record<string, string>; idempotency_key?: string; attempt?: string; facts?: any };
}

type Picker = <T>(items: T[]) => T;

function createPicker(random: () => number): Picker {
  return (items) => items[Math.floor(random() * items.length)]!;
}

function generateCompanyName(people: Data["people"], pickRandom: Picker): string {
  return `${pickRandom(people).last_name} ${pickRandom(people).last_name} ${pickRandom(TRADES)} ${pickRandom(LEGAL_FORMS)}`;
}

/** Payees follow Zipf's law, and one payment in a hundred is to a listed name. */
export function generateWorkload({ ofac, people }: Data, { agents = 1000, payments = 0.5 } = {}): BenchCall[] {
  const random = createRandom(SEED);
  const pickRandom = createPicker(random);
  const names = Array.from({ length: PAYEE_COUNT }, (_, n) =>
    n % 5 === 4 ? pickRandom(people).full_name : generateCompanyName(people, pickRandom),
  );
  const listed = ofac.filter(({ name }) => name !== "");
  return Array.from({ length: CALL_COUNT }, (_, n) => {
    const agent = `agent-${Math.floor(random() * agents)}`;
    if (random() >= payments)
      return { agent, body: { tool: "invoices.read", args: { id: `INV-${UNIQUE_PLACEHOLDER}` } } };
    const blocked = random() < 0.01;
    const payee = blocked ? PAYEE_COUNT + n : Math.floor(PAYEE_COUNT ** random()) - 1;
    const [to, amount] = [`DE89370400${440_500_000_000 + payee}`, (5 + random() * 900).toFixed(2)];
    const args = {
      from: `ops-${n % 8}`,
      to,
      amount,
      currency: "USD",
      invoice: `INV-${UNIQUE_PLACEHOLDER}`,
      memo: "Monthly supplies",
    };
    const facts = {
      account: { currency: "USD", cleared: "90000000000.00" },
      payee: { exists: true, name: blocked ? pickRandom(listed).name : names[payee] },
      reference: { payee: to, total: amount },
    };
    return {
      agent,
      body: {
        tool: "transfers.create",
        args,
        idempotency_key: `pay-${UNIQUE_PLACEHOLDER}`,
        attempt: `try-${UNIQUE_PLACEHOLDER}`,
        facts,
      },
    };
  });
}

/** Returns the calls that are the first to use an agent or a payee name. They are enough to warm both caches. */
export function selectFirstUses(calls: BenchCall[]): BenchCall[] {
  const seenValues = new Set<string | undefined>();
  return calls.filter(({ agent, body }) => seenValues.size < seenValues.add(agent).add(body.facts?.payee.name).size);
}

/** Gives each of `calls` a new run, and so a new credential. Each payment gets a new payee name and account. */
export function replaceWithUnseen({ people }: Data, calls: BenchCall[]): BenchCall[] {
  const pickRandom = createPicker(createRandom(SEED + 1));
  const seenNames = new Set(calls.map(({ body }) => body.facts?.payee.name));
  return calls.map(({ agent, body }, index) => {
    const run = `unseen-${index}`;
    if (!body.facts) return { agent, run, body };
    let name: string;
    do name = generateCompanyName(people, pickRandom);
    while (seenNames.has(name));
    seenNames.add(name);
    const to = `DE89370400${440_600_000_000 + index}`;
    const facts = { ...body.facts, payee: { exists: true, name }, reference: { ...body.facts.reference, payee: to } };
    return { agent, run, body: { ...body, args: { ...body.args, to }, facts } };
  });
}
