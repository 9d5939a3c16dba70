import { escapeInvisible } from "../../shared/text.ts";
import { formatEventRange, type Verdict } from "./verdict.ts";

const MAX_LISTED_FAULTS = 10;

const formatCount = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

export function formatVerdict(verdict: Verdict): string[] {
  const { ok, source, proven, matching, checkpoint, period, repeats, outside, faults, fault_count } = verdict;
  const lines = [ok ? `The ${source} verifies.` : `The ${source} FAILS verification.`];
  if (faults[0]) lines.push(`First fault: ${faults[0].message}`);
  if (proven.events === 0) lines.push("Proven: no unbroken run of events from the start.");
  else {
    const range = formatEventRange(proven.first, proven.end).toLowerCase();
    lines.push(`Proven: ${range}, complete and as signed, up to ${proven.until}.`);
  }
  if (matching > proven.events)
    lines.push(`Also as signed: ${formatCount(matching - proven.events, "event")} after that.`);
  if (period) {
    const bounds = `${period.from ?? "the log's start"} to ${period.to ?? "the checkpoint"}`;
    lines.push(`This pack is only PART of the log: the period from ${bounds}, and the event on each side of it.`);
  }
  if (checkpoint) lines.push(`Checkpoint: ${formatCount(checkpoint.size, "event")}, signed by ${checkpoint.key}.`);
  if (repeats > 0) lines.push(`Repeated, which is harmless: ${formatCount(repeats, "message")}.`);
  const matchingCheckpoints = outside.filter(({ agrees }) => agrees);
  if (matchingCheckpoints.length > 0) {
    const newestSize = matchingCheckpoints.reduce((maxSize, { size }) => Math.max(maxSize, size), 0);
    lines.push(
      `Agrees with ${formatCount(matchingCheckpoints.length, "outside checkpoint")}, the newest at ${formatCount(newestSize, "event")}.`,
    );
  }
  if (ok && outside.length === 0) {
    lines.push("Not ruled out: a cut tail, or a rewrite by the key's holder. Give --checkpoint for those.");
  }
  if (fault_count > 1) {
    lines.push("", "Other faults:", ...faults.slice(1, MAX_LISTED_FAULTS).map(({ message }) => `  ${message}`));
    if (fault_count > MAX_LISTED_FAULTS)
      lines.push(`  and ${(fault_count - MAX_LISTED_FAULTS).toLocaleString("en-US")} more`);
  }
  return lines.map(escapeInvisible);
}
