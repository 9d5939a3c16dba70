import type { ReactNode } from "react";
import { useState } from "react";
import type { PolicySummary } from "../../policy/summary.ts";
import { sendMutation } from "../api.ts";
import { shortenVersion } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { ConfirmDialog, ReasonField } from "../ui/form.tsx";
import { Notice } from "../ui/layout.tsx";
import { Text } from "../ui/text.tsx";
import { PolicyDiff, useVersionDiff } from "./history.tsx";

/** Announces the version that waits for a second admin. Any admin may withdraw it, and another than its author confirms. */
export function Proposal({ policy: { proposal, version: live, caller } }: { policy: PolicySummary }): ReactNode {
  // The version is kept with the action, so that a newer proposal cannot replace the one in an open dialog.
  const [action, setAction] = useState<{ type: "confirm" | "withdraw"; version: string }>();
  const isAdmin = useRole("admin");
  const diff = useVersionDiff(action?.version, live);
  const isConfirming = action?.type === "confirm";
  const buttons = isAdmin && proposal && (
    <span className="row compact">
      <button
        type="button"
        className="button"
        onClick={() => setAction({ type: "withdraw", version: proposal.version })}
      >
        Withdraw
      </button>
      {proposal.by !== caller && (
        <button
          type="button"
          className="button"
          onClick={() => setAction({ type: "confirm", version: proposal.version })}
        >
          Review
        </button>
      )}
    </span>
  );
  return (
    <>
      {proposal && (
        <Notice tone="info" action={buttons}>
          <Text>{proposal.by}</Text> has proposed version{" "}
          <span className="mono">{shortenVersion(proposal.version)}</span>. It waits for a second admin.
        </Notice>
      )}
      {action && (
        <ConfirmDialog
          title={`${isConfirming ? "Publish" : "Withdraw"} ${shortenVersion(action.version)}?`}
          submitLabel={isConfirming ? "Publish" : "Withdraw the proposal"}
          isSubmitDisabled={isConfirming && !diff.data}
          onClose={() => setAction(undefined)}
          onConfirm={({ reason }) =>
            sendMutation("POST", `/v1/policy/${action.type}`, { version: action.version, reason })
          }
        >
          {!isConfirming && <p className="muted">These changes will not be made. The live policy stays as it is.</p>}
          <div className="inset-panel">
            <PolicyDiff version={action.version} live={live} />
          </div>
          <ReasonField />
        </ConfirmDialog>
      )}
    </>
  );
}
