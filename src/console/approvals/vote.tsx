import { ArrowRight, Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import { Link } from "wouter";
import type { Approval, ApprovalState } from "../../client/wire.ts";
import { sendMutation } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { TextArea, ConfirmDialog } from "../ui/form.tsx";
import { Text } from "../ui/text.tsx";
import { ApprovalHeadline, describeRequirements } from "./labels.tsx";
import { useShortcuts } from "./shortcuts.ts";

export type VoteType = "approve" | "reject";

const FINAL_STATE_MESSAGES: Record<Exclude<ApprovalState, "pending">, string> = {
  approved: "Approved. Warden checks the call again when the agent resends it.",
  used: "Approved, and the call has been released.",
  rejected: "Rejected. This call will not run.",
  expired: "Expired. It releases nothing.",
  replaced: "Replaced. It releases nothing.",
};

/** Explains the server's `cannot_approve`. Returns undefined if the user may approve. */
function describeRefusal({ state, cannot_approve, still_needed = [], escalated_to }: Approval): string | undefined {
  if (state !== "pending") return FINAL_STATE_MESSAGES[state];
  if (cannot_approve?.code === "self_approval") return "This call was made for you, so someone else must decide.";
  if (cannot_approve?.code === "already_approved")
    return `${cannot_approve.message} It still needs ${describeRequirements(still_needed, escalated_to)}.`;
  return cannot_approve && `You cannot approve this call. ${cannot_approve.message}`;
}

export function CommentField({ type }: { type: VoteType }): ReactNode {
  const hint =
    type === "approve"
      ? "Optional. It goes in the audit log."
      : "Optional. The agent is shown it, and it goes in the audit log.";
  return <TextArea label="Comment" name="comment" hint={hint} />;
}

interface VoteBarProps {
  approval: Approval;
  nextHref?: string;
  /** Called when the dialog for an approval opens. */
  onOpen: () => void;
  /** The notices that the dialog for an approval repeats. */
  children: ReactNode;
}

export function VoteBar({ approval, nextHref, onOpen, children }: VoteBarProps): ReactNode {
  const [choice, setChoice] = useState<VoteType>();
  const refusal = describeRefusal(approval);
  const [canApprove, canReject] = [!refusal, !approval.cannot_reject];
  const openApproveDialog = (): void => {
    onOpen();
    setChoice("approve");
  };
  const openRejectDialog = (): void => setChoice("reject");
  useShortcuts({ a: canApprove && openApproveDialog, r: canReject && openRejectDialog });
  if (!useRole("approver")) return null;
  const isApproving = choice === "approve";
  return (
    <div className="vote">
      <p className={refusal ? "strong" : "muted vote-hint"} role="status">
        <Text>{refusal ?? "Your decision is recorded under your name."}</Text>
      </p>
      {canReject && (
        <button type="button" className="button large" onClick={openRejectDialog}>
          <X size={16} /> Reject
        </button>
      )}
      {canApprove && (
        <button type="button" className="button primary large" onClick={openApproveDialog}>
          <Check size={16} /> Approve
        </button>
      )}
      {refusal && nextHref && (
        <Link href={nextHref} className="button large">
          Next <ArrowRight size={16} />
        </Link>
      )}
      {choice && (
        <ConfirmDialog
          title={isApproving ? "Approve this call?" : "Reject this call?"}
          submitLabel={isApproving ? "Confirm approval" : "Confirm rejection"}
          danger={!isApproving}
          onConfirm={({ comment }) => sendMutation("POST", `/v1/approvals/${approval.id}/${choice}`, { comment })}
          onClose={() => setChoice(undefined)}
        >
          <div className="inset-panel">
            <ApprovalHeadline approval={approval} status={null} />
          </div>
          {isApproving && children}
          <CommentField type={choice} />
        </ConfirmDialog>
      )}
    </div>
  );
}
