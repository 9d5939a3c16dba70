import { hash } from "node:crypto";
import type { Finding } from "../../analysis/reconcile/schema.ts";
import type { Dependencies } from "../dependencies.ts";
import type { KeyedFinding, StoredReport } from "./reports.ts";

const MAX_ALERTS_PER_UPLOAD = 1000;
const ALERT_BATCH_LENGTH = 50;

/** Gives each finding a key that does not depend on its file or line, so that an overlapping upload repeats no alert. */
export function addFindingKeys(findings: Finding[]): KeyedFinding[] {
  const occurrenceCounts = new Map<string, number>();
  return findings.map((finding) => {
    const { kind, message, row, decision } = finding;
    const rowIdentity = row && [row.account, row.date, row.amount, row.currency, row.reference, row.payee];
    const identity = JSON.stringify([
      kind,
      decision?.id,
      decision?.item,
      rowIdentity ?? (decision ? null : message.replace(/^.*?, line \d+: /, "")),
    ]);
    // Two equal rows of one statement are two findings.
    const occurrence = (occurrenceCounts.get(identity) ?? 0) + 1;
    occurrenceCounts.set(identity, occurrence);
    return { ...finding, key: `statement:${hash("sha256", `${identity}${occurrence}`).slice(0, 32)}` };
  });
}

/** The message has no text from the file, because a statement may contain card numbers and the log is permanent. */
function formatAlertMessage({ kind, row, decision }: Finding, reportId: number): string {
  const money = row ?? decision;
  const details = [row && `line ${row.line}`, money && `${money.currency} ${money.amount}`, decision?.id].filter(
    Boolean,
  );
  return `Statement report ${reportId} has the finding ${kind}${details.length > 0 ? `: ${details.join(", ")}` : ""}.`;
}

/** Raises an alert for each finding that has had none, and returns their number. */
export async function raiseAlerts(
  { journal }: Dependencies<"journal">,
  report: StoredReport,
  findings: KeyedFinding[],
): Promise<number> {
  const raiseAlert = (key: string, message: string): Promise<unknown> =>
    journal.submit({ type: "alert", kind: "reconciliation", key, message });
  let [alertCount, offset] = [0, 0];
  for (; offset < findings.length && alertCount < MAX_ALERTS_PER_UPLOAD; offset += ALERT_BATCH_LENGTH) {
    const batch = findings.slice(offset, offset + ALERT_BATCH_LENGTH);
    const events = await Promise.all(
      batch.map((finding) => raiseAlert(finding.key, formatAlertMessage(finding, report.id))),
    );
    alertCount += events.filter(Boolean).length;
  }
  const remainingCount = report.finding_count - Math.min(offset, findings.length);
  if (remainingCount === 0) return alertCount;
  const summaryAlert = await raiseAlert(
    `statement:${report.files[0]!.sha256}`,
    `Statement report ${report.id} has ${remainingCount} more findings, which raised no alerts.`,
  );
  return alertCount + (summaryAlert ? 1 : 0);
}
