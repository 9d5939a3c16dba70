import type { ReactNode } from "react";
import type { Approval } from "../../client/wire.ts";
import { formatCode, formatCount, getPayeeName } from "../format.ts";
import { Headline, Totals } from "../ui/call.tsx";
import { Badge } from "../ui/layout.tsx";
import { Text } from "../ui/text.tsx";
import type { ListedApproval } from "./queries.ts";

/** Returns text such as "2 approvers of treasury, and 1 approver of legal". Escalation adds groups to every rule. */
export function describeRequirements(requirements: Approval["needs"], escalatedGroups: string[]): string {
  return requirements
    .map(({ count, groups }) => {
      const eligibleGroups = [...new Set([...groups, ...escalatedGroups])];
      return formatCount(count, "approver") + (groups.length > 0 ? ` of ${eligibleGroups.join(" or ")}` : "");
    })
    .join(", and ");
}

/** Lists the payment of `approval`, or the totals of its batch. */
export function listAmounts({ payment, totals }: Approval): NonNullable<Approval["totals"]> {
  return totals ?? (payment ? [payment] : []);
}

export function getApprovalTitle({ payment, payee, items, tool }: Approval): string {
  return items ? `Batch of ${formatCount(items.length, "payment")}` : (getPayeeName(payee) ?? payment?.payee ?? tool);
}

export function ApprovalTitle({ approval }: { approval: Approval }): ReactNode {
  return (
    <p className="space-between strong">
      <span className="truncate">
        <Text>{getApprovalTitle(approval)}</Text>
      </span>
      <span>
        <Totals totals={listAmounts(approval)} />
      </span>
    </p>
  );
}

export function ReasonBadges({ approval }: { approval: ListedApproval }): ReactNode {
  return (
    <>
      {approval.rejected_before.length > 0 && <Badge tone="bad">Rejected before</Badge>}
      {[...new Set(approval.reasons.map(({ code }) => code))].map((code) => (
        <Badge key={code}>
          <Text>{formatCode(code)}</Text>
        </Badge>
      ))}
    </>
  );
}

export function ApprovalHeadline({ approval, status }: { approval: Approval; status: ReactNode }): ReactNode {
  const { tool, payment, payee, items, totals = [] } = approval;
  const batch = items && { totals, itemCount: items.length };
  return <Headline tool={tool} payment={payment} payee={getPayeeName(payee)} batch={batch} status={status} />;
}

export function Comment({ text }: { text: string | undefined }): ReactNode {
  return (
    text && (
      <>
        : “<Text>{text}</Text>”
      </>
    )
  );
}
