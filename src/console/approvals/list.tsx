import type { ReactNode } from "react";
import { Link } from "wouter";
import { Badge, Status } from "../ui/layout.tsx";
import { RelativeTime, Text } from "../ui/text.tsx";
import { ApprovalTitle, getApprovalTitle, listAmounts, ReasonBadges } from "./labels.tsx";
import type { ListedApproval } from "./queries.ts";

/** Scrolls the row of approval `id` into view. Returns its link, or undefined if the row is not displayed. */
export function scrollToRow(id: string): HTMLElement | undefined {
  const link = document.getElementById(id);
  const container = link?.closest(".inbox-rows");
  if (!link?.checkVisibility() || !container) return undefined;
  if (getComputedStyle(container).overflowY !== "auto") link.scrollIntoView({ block: "center" });
  else {
    // `scrollIntoView` would also scroll the page, and with it the detail view.
    const [row, bounds] = [link.getBoundingClientRect(), container.getBoundingClientRect()];
    container.scrollTop += Math.min(0, row.top - bounds.top) + Math.max(0, row.bottom - bounds.bottom);
  }
  return link;
}

interface RowProps {
  approval: ListedApproval;
  href: string;
  isOpen: boolean;
  /** Absent if the user cannot vote at all. */
  checkbox?: { checked: boolean; disabled: boolean; onChange: () => void };
}

export function ApprovalRow({ approval, href, isOpen, checkbox }: RowProps): ReactNode {
  const { id, agent, principal, state, created_at, escalated_to, approvers } = approval;
  const label = ["Select", getApprovalTitle(approval), ...listAmounts(approval).map(({ text }) => text)].join(" ");
  return (
    <li>
      {checkbox && (
        <label className="checkbox">
          <input type="checkbox" aria-label={label} {...checkbox} />
        </label>
      )}
      <Link id={id} href={href} aria-current={isOpen ? "true" : undefined}>
        <ApprovalTitle approval={approval} />
        <p className="space-between muted small">
          <span className="truncate">
            <Text>{agent}</Text> for <Text>{principal}</Text>
          </span>
          <RelativeTime at={created_at} />
        </p>
        <p className="row compact">
          {state !== "pending" && <Status of={state} />}
          {state === "pending" && escalated_to.length > 0 && <Badge tone="warn">Escalated</Badge>}
          {state === "pending" && approvers.length > 0 && <Badge tone="info">Partly approved</Badge>}
          <ReasonBadges approval={approval} />
        </p>
      </Link>
    </li>
  );
}
