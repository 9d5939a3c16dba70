import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { ApprovalPreview } from "../../app/inbox/schema.ts";
import type { Approval } from "../../client/wire.ts";
import { formatCount } from "../format.ts";
import { Notice } from "../ui/layout.tsx";
import { Loading } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";

const MAX_LISTED_REASONS = 5;

const CONSEQUENCES: Record<ApprovalPreview["outcome"], string> = {
  allow: "this call would be allowed now.",
  deny: "this call would be denied now.",
  review: "this call would need a new approval.",
  duplicate: "this call would not run, because it has already been allowed.",
};

/** Shows the decision that the gate would make now on the approved call. */
export function Forecast({
  approval,
  preview,
}: {
  approval: Approval;
  preview: UseQueryResult<ApprovalPreview>;
}): ReactNode {
  if (preview.error) {
    return (
      <Notice tone="warn">
        Warden could not check what would happen to this call now. <Text>{preview.error.message}</Text>
      </Notice>
    );
  }
  if (!preview.data) return <Loading />;
  const { outcome, reasons, observed } = preview.data;
  const isAllowed = outcome === "allow";
  const condition = approval.state === "approved" ? "Although approved," : "Even if approved,";
  const allowedCondition = approval.state === "approved" ? "If the agent sends it again," : "Once fully approved,";
  return (
    <Notice tone={isAllowed ? "info" : "warn"}>
      {observed ? (
        <strong>Observe mode is on, so this call would be allowed now without an approval.</strong>
      ) : (
        <strong>
          {isAllowed ? allowedCondition : condition} {CONSEQUENCES[outcome]}
        </strong>
      )}
      {reasons.slice(0, MAX_LISTED_REASONS).map(({ message }, index) => (
        <p key={index}>
          <Text>{message}</Text>
        </p>
      ))}
      {reasons.length > MAX_LISTED_REASONS && (
        <p>And {formatCount(reasons.length - MAX_LISTED_REASONS, "more reason")}.</p>
      )}
    </Notice>
  );
}
