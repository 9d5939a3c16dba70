import { hash, randomUUID } from "node:crypto";
import { mayBeSensitive, redactText } from "../src/gate/redaction/redactor.ts";

// Prints the CPU time of the scan that every call runs, and of redacting the worst texts of 1 MB.

function measureCpuUs(runCount: number, run: () => unknown): number {
  run();
  const start = process.cpuUsage();
  for (let index = 0; index < runCount; index++) run();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / runCount;
}

const plainCall = {
  args: { from: "ops", to: "GB29NWBK60161331926819", amount: "420.00", currency: "USD", invoice: "INV-2027-0042" },
  facts: { account: { currency: "USD", cleared: "100000.00" }, payee: { exists: true, name: "Acme Supplies Ltd" } },
  key: randomUUID(),
};
const computeHash = (text: string): string => hash("sha256", text);
console.log(`plain call: ${measureCpuUs(500_000, () => mayBeSensitive(plainCall)).toFixed(2)} µs`);

for (const unit of [
  "4111 1111 1111 1111 ",
  "4 ",
  "4000 ",
  "4",
  "a.eyJb. x ",
  "a.eyJ",
  "-----BEGIN ",
  "api_key=",
  "word ",
]) {
  const text = unit.repeat(1_000_000 / unit.length);
  const cpuMs = measureCpuUs(2, () => redactText(text, computeHash)) / 1000;
  console.log(`1 MB of ${JSON.stringify(unit)}: ${cpuMs.toFixed(0)} ms`);
}
