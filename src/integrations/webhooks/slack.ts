import type { Topic } from "../../gate/events.ts";
import { escapeInvisible } from "../../shared/text.ts";
import type { Message } from "./message.ts";
import { formatTotals } from "../../gate/payments/batch.ts";

const TITLES: Record<Topic, string> = {
  "approval.pending": "A call is waiting for approval",
  "approval.escalated": "A call has waited too long for approval",
  "agent.degraded": "An agent broke its budget, and its writes now need a person",
  "stop.created": "A stop is in force",
  "hold.unresolved": "An allowed call has reported no result",
  "alert.raised": "Warden has raised an alert",
};

/** Slack rejects a section longer than 3,000 characters, and escaping expands one character to at most five. */
const MAX_LINE_LENGTH = 560;
const MAX_REASONS = 8;

/** Builds the body for a Slack incoming webhook. Each agent-supplied value gets its own labeled plain-text block. */
export function createSlackPayload({ type, data }: Message, consoleUrl?: string): object {
  const { payment, stop, alert, reasons = [] } = data;
  const lines: [string, string | undefined][] = [
    ["Agent", data.agent],
    ["Acting for", data.principal],
    ["Tool", data.tool],
    ["Amount", payment?.text ?? formatTotals(data.totals ?? [])],
    ["Payments in the batch", data.item_count?.toString()],
    ["Payee", payment?.payee],
    ["Reference", payment?.reference],
    ["Stopped", stop && `${stop.kind.replace("_", " ")} ${stop.target}`],
    ["Stopped by", stop?.by],
    ["Reason", stop?.reason],
    ["Alert", alert?.message],
    ...reasons.slice(0, MAX_REASONS).map(({ message }): [string, string] => ["Reason", message]),
    ["Further reasons", reasons.length > MAX_REASONS ? String(reasons.length - MAX_REASONS) : undefined],
    ["Approvers", data.groups?.join(", ")],
    ["Expires", data.expires_at],
    ["Id", data.approval ?? stop?.id ?? data.decision ?? data.event],
  ];
  const sections = lines.flatMap(([label, value]) =>
    value ? [{ type: "section", text: createPlainText(`${label}: ${value}`) }] : [],
  );
  const page = data.approval ? `approvals/${data.approval}` : alert ? "overview" : "agents";
  const link = consoleUrl && {
    type: "mrkdwn",
    text: `<${escapeSlackText(new URL(`/console/${page}`, consoleUrl).href)}|Open Warden>`,
  };
  return {
    text: TITLES[type],
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "header", text: createPlainText(TITLES[type]) },
      ...sections,
      ...(link ? [{ type: "section", text: link }] : []),
    ],
  };
}

function createPlainText(text: string): object {
  const printable = escapeInvisible(text);
  const truncated =
    printable.length > MAX_LINE_LENGTH ? `${printable.slice(0, MAX_LINE_LENGTH).toWellFormed()}…` : printable;
  return { type: "plain_text", text: escapeSlackText(truncated), emoji: false };
}

function escapeSlackText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
