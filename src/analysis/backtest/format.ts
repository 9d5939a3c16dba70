import { escapeInvisible } from "../../shared/text.ts";
import { formatCsvRows } from "../../tabular/csv-writer.ts";
import { CHANGE_KINDS, type Difference, type DifferenceGroup, type ChangeKind, type Report } from "./report.ts";

const MAX_LISTED = 10;

const TITLES: Record<ChangeKind, string> = {
  newly_denied: "Newly denied",
  newly_reviewed: "Newly sent to review",
  newly_allowed: "Newly allowed",
};

function formatTotals({ calls, totals }: Pick<DifferenceGroup, "calls" | "totals">): string {
  return [`${calls.toLocaleString("en")} ${calls === 1 ? "call" : "calls"}`, ...totals.map(({ text }) => text)].join(
    ", ",
  );
}

function formatGroup(kind: ChangeKind, group: DifferenceGroup): string[] {
  if (group.calls === 0) return [`${TITLES[kind]}: none`];
  const reasons = group.reasons.map(({ code, calls }) => `${code} (${calls.toLocaleString("en")})`).join(", ");
  const omittedPayeeCount = group.payee_count - MAX_LISTED;
  return [
    `${TITLES[kind]}: ${formatTotals(group)}`,
    `  ${kind === "newly_allowed" ? "no longer stopped by" : "because of"} ${reasons}`,
    ...group.payees
      .slice(0, MAX_LISTED)
      .map(({ payee, name, ...sum }) => `  ${payee}${name ? ` (${name})` : ""}: ${formatTotals(sum)}`),
    ...(omittedPayeeCount > 0 ? [`  and ${omittedPayeeCount.toLocaleString("en")} other payees`] : []),
  ];
}

export function formatBacktestReport(report: Report): string {
  const { decisions, approvals, already_live } = report;
  if (decisions === 0) return "No decisions to compare.";
  const lines = [
    `Draft ${report.version}, over ${formatTotals({ calls: decisions, totals: [] })} from ${report.first_at} to ${report.last_at}`,
    "",
  ];
  if (report.difference_count === 0) lines.push("No differences.");
  else lines.push(...CHANGE_KINDS.flatMap((kind) => formatGroup(kind, report[kind])));
  if (already_live > 0) {
    lines.push(
      `Left out: ${formatTotals({ calls: already_live, totals: [] })} that an earlier version decided otherwise, and the live one decides as the draft does.`,
    );
  }
  if (approvals.added !== 0) {
    const day = approvals.busiest_day;
    const change = `${Math.abs(approvals.added_per_day)} ${approvals.added > 0 ? "more" : "fewer"} a day`;
    lines.push(
      `Approvals: ${approvals.before} → ${approvals.draft}, ${change}${day ? `; ${day.approvals} on the busiest day, ${day.date}` : ""}`,
    );
  }
  const degraded = report.degraded_agents.map(({ agent, at }) => `Agent ${agent} would be degraded at ${at}`);
  lines.push(
    ...degraded.slice(0, MAX_LISTED),
    ...(degraded.length > MAX_LISTED ? ["and others, which --json lists"] : []),
  );
  lines.push("", "Assumed:", ...report.assumptions.map((assumption) => `  ${assumption}`));
  return lines.map(escapeInvisible).join("\n");
}

const COLUMNS = "change seq id at agent principal tool recorded draft amount currency payee payee_name".split(" ");

export const CSV_HEADER = formatCsvRows([[...COLUMNS, "reasons", "messages", "uncertain"]]);

/** Formats differences as CSV rows. A cell that a spreadsheet would evaluate as a formula gets a leading apostrophe. */
export function formatDifferencesCsv(differences: Difference[]): string {
  const rows = differences.map((row) => [
    ...COLUMNS.map((column) => (row as unknown as Record<string, string | number | undefined>)[column] ?? ""),
    row.reasons.map(({ code }) => code).join(" "),
    row.reasons.map(({ message }) => message).join(" "),
    row.uncertain ? "yes" : "no",
  ]);
  return formatCsvRows(rows);
}
