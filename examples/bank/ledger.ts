import { parse } from "csv-parse/sync";
import { stringify } from "csv-stringify/sync";
import { appendFileSync, existsSync, readFileSync } from "node:fs";

const COLUMNS = ["ledger_ref", "date", "account", "payee", "amount", "currency", "invoice"] as const;
export type LedgerEntry = Record<(typeof COLUMNS)[number], string>;

/** Stores executed payments in a CSV file that `warden audit reconcile` can read without options. */
export class Ledger {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    if (!existsSync(path)) appendFileSync(path, stringify([[...COLUMNS]]));
  }

  readEntries(): LedgerEntry[] {
    return parse<LedgerEntry>(readFileSync(this.path), { columns: true });
  }

  sumSpentCents(account: string): number {
    const accountEntries = this.readEntries().filter((entry) => entry.account === account);
    return accountEntries.reduce((sum, entry) => sum + Math.round(Number(entry.amount) * 100), 0);
  }

  append(payment: Omit<LedgerEntry, "ledger_ref" | "date">): string {
    const entry = { ledger_ref: `TX-${crypto.randomUUID().slice(0, 8)}`, date: new Date().toISOString(), ...payment };
    appendFileSync(this.path, stringify([entry], { columns: COLUMNS }));
    return entry.ledger_ref;
  }
}
