import type { ReactNode } from "react";
import { useState } from "react";
import type { Approval, Reason } from "../../client/wire.ts";
import { sendMutation } from "../api.ts";
import { useRole } from "../shell/session.ts";
import { ConfirmDialog, ReasonField } from "../ui/form.tsx";
import { Notice } from "../ui/layout.tsx";
import { LongText } from "../ui/text.tsx";

/** For a `payee_near_match` reason, offers to propose that the match is false. */
export function ProposeClearance({ approval, reason }: { approval: Approval; reason: Reason }): ReactNode {
  const [isDialogOpen, setIsDialogOpen] = useState(false);
  const [isProposed, setIsProposed] = useState(false);
  if (!useRole("approver", "admin") || reason.code !== "payee_near_match") return null;
  const { ref, item, message } = reason;
  return (
    <>
      {isProposed ? (
        <Notice tone="good">Clearance proposed. It takes effect when an admin publishes it.</Notice>
      ) : (
        <button type="button" className="link" onClick={() => setIsDialogOpen(true)}>
          Propose a clearance
        </button>
      )}
      {isDialogOpen && (
        <ConfirmDialog
          title="Is this match false?"
          submitLabel="Propose the clearance"
          onConfirm={async (values) => {
            await sendMutation("POST", "/v1/clearances", { approval: approval.id, ref, item, reason: values.reason });
            setIsProposed(true);
          }}
          onClose={() => setIsDialogOpen(false)}
        >
          <div className="inset-panel">
            <LongText>{message}</LongText>
          </div>
          <p>
            Once an admin publishes the clearance, this list entry no longer holds payments to this payee. This call
            still needs its approval.
          </p>
          <ReasonField />
        </ConfirmDialog>
      )}
    </>
  );
}
