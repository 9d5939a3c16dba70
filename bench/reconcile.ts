// Measures `warden audit reconcile` on a statement in each format, against a log with one allow for each entry.
// Usage: node bench/reconcile.ts [ENTRY_COUNT] [FORMAT...]
import { createWriteStream, mkdirSync, mkdtempDisposableSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { toEvents, WRITERS, type Booking } from "../test/statements/support.ts";
import { joinChunks } from "../test/statements/workbook-writer.ts";
import { runCli } from "../test/support/cli.ts";
import { measureCommand, reportResult } from "./support/command.ts";

const TARGETS = { seconds: 60, mb: 300 };
/** The other keys of `WRITERS` share their readers with these. */
const DEFAULT_FORMATS = ["camt", "mt940", "bai2", "ofx", "csv", "xlsx"];
const entryCount = Number(process.argv[2] ?? 1_000_000);
const formats = (process.argv.length > 3 ? process.argv.slice(3) : DEFAULT_FORMATS) as (keyof typeof WRITERS)[];
const DATE = "2026-03-20";
/** One entry in this many has no decision, and one in ten has no reference. */
const FAULT_INTERVAL = 1000;

function* generateBookings(): Generator<Booking & { index: number }> {
  for (let index = 0; index < entryCount; index++) {
    const payee = { name: `Supplier ${index % 5000} Ltd`, account: `NL00BANK${7_000_000_000 + (index % 5000)}` };
    yield {
      index,
      date: DATE,
      minor: -(1000 + ((index * 7919) % 900_001)),
      ref: index % 10 ? `E2E-${index}` : "",
      bankRef: `B${index}`,
      text: `INV-${index}`,
      ...payee,
    };
  }
}

function* generateEventLines(): Generator<string> {
  let seq = 0;
  for (const { index, minor, ref, name, account, text } of generateBookings()) {
    if (index % FAULT_INTERVAL === 0) continue;
    const allow = {
      id: `dec_${seq}_abc`,
      atMs: Date.parse(`${DATE}T01:00Z`) + index,
      payee: account,
      name,
      minor: -minor,
      reference: text,
      ledgerRefs: ref ? [ref] : [],
    };
    for (const event of toEvents(allow)) yield `${JSON.stringify({ v: 1, seq: seq++, ...event })}\n`;
  }
}

using directory = mkdtempDisposableSync(join(tmpdir(), "warden-bench-"));
const pack = join(directory.path, "pack");
mkdirSync(pack);
await pipeline(joinChunks(generateEventLines()), createWriteStream(join(pack, "events.jsonl")));
const header = {
  sequence: 1,
  date: DATE,
  openingMinor: 0,
  closingMinor: generateBookings().reduce((sum, { minor }) => sum + minor, 0),
};
for (const format of formats) {
  const path = join(directory.path, format);
  const bookings = generateBookings();
  const chunks = format === "xlsx" ? WRITERS.xlsx(header, bookings) : joinChunks(WRITERS[format](header, bookings));
  await pipeline(chunks, createWriteStream(path));
  const { output, seconds, cpuS, mb } = await measureCommand(
    (args, env) => runCli(args, { env }),
    ["audit", "reconcile", path, "--pack", pack],
  );
  const isCorrect = output.findings.length === Math.ceil(entryCount / FAULT_INTERVAL);
  const summary = `${seconds.toFixed(1)} s, ${cpuS.toFixed(1)} CPU s, ${mb.toFixed(0)} MB, ${output.findings.length} findings`;
  reportResult(`${format}, ${entryCount} entries`, summary, isCorrect && seconds < TARGETS.seconds && mb < TARGETS.mb);
  rmSync(path);
}
