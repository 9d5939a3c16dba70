import type { ReactNode } from "react";
import { useEffect, useRef, useState } from "react";
import type { VoteResult } from "../../app/inbox/schema.ts";
import { sendMutation } from "../api.ts";
import { addThousandsSeparators, formatCount, sumAmounts } from "../format.ts";
import { Totals } from "../ui/call.tsx";
import { ConfirmDialog } from "../ui/form.tsx";
import { Badge, Notice, Status } from "../ui/layout.tsx";
import { Text } from "../ui/text.tsx";
import { ApprovalTitle, listAmounts, ReasonBadges } from "./labels.tsx";
import type { ListedApproval } from "./queries.ts";
import { CommentField, type VoteType } from "./vote.tsx";

/** The API's limit for one request. */
const MAX_BULK_VOTES = 500;

/** The approvals are a snapshot, so that a refresh cannot change the items or the total that the user confirms. */
interface BulkVote {
  type: VoteType;
  approvals: ListedApproval[];
  /** The selected approvals on which the user may not cast this vote. */
  skippedCount: number;
}

export function isSelectable({ state, cannot_reject }: ListedApproval): boolean {
  return state === "pending" && !cannot_reject;
}

function Total({ approvals }: { approvals: ListedApproval[] }): ReactNode {
  const amounts = approvals.flatMap(listAmounts);
  return amounts.length > 0 ? <Totals totals={sumAmounts(amounts)} /> : "No payments";
}

function ItemList({
  label,
  approvals,
  renderNote,
}: {
  label: string;
  approvals: ListedApproval[];
  renderNote: (approval: ListedApproval) => ReactNode;
}): ReactNode {
  return (
    <ul className="bulk-items" tabIndex={0} aria-label={label}>
      {approvals.map((approval) => (
        <li key={approval.id}>
          <ApprovalTitle approval={approval} />
          <p className="row compact small">{renderNote(approval)}</p>
        </li>
      ))}
    </ul>
  );
}

function BulkDialog({
  vote: { type, approvals, skippedCount },
  onResults,
  onClose,
}: {
  vote: BulkVote;
  onResults: (results: VoteResult[]) => void;
  onClose: () => void;
}): ReactNode {
  const label = `${type === "approve" ? "Approve" : "Reject"} ${formatCount(approvals.length, "call")}`;
  const rejectedCount = approvals.filter(({ rejected_before }) => rejected_before.length > 0).length;
  return (
    <ConfirmDialog
      title={`${label}?`}
      submitLabel={label}
      danger={type === "reject"}
      isSubmitDisabled={approvals.length === 0}
      onConfirm={async ({ comment }) => {
        const body = { approvals: approvals.map(({ id }) => id), comment };
        onResults((await sendMutation<{ results: VoteResult[] }>("POST", `/v1/approvals/${type}`, body)).results);
      }}
      onClose={onClose}
    >
      <div className="inset-panel">
        <p className="muted small">Total</p>
        <p className="metric-value">
          <Total approvals={approvals} />
        </p>
      </div>
      {skippedCount > 0 && (
        <Notice tone="plain">
          This leaves out {formatCount(skippedCount, "call")} that you cannot {type}.
        </Notice>
      )}
      {type === "approve" && rejectedCount > 0 && (
        <Notice tone="warn">A matching payment was rejected before for {formatCount(rejectedCount, "call")}.</Notice>
      )}
      <ItemList label="Selected calls" approvals={approvals} renderNote={(item) => <ReasonBadges approval={item} />} />
      <p className="muted small">
        Each vote is recorded separately.
        {type === "approve" &&
          " Warden checks each call again when its agent resends it, so a stop or a budget can still deny it."}
      </p>
      <CommentField type={type} />
    </ConfirmDialog>
  );
}

function ResultDialog({
  approvals,
  results,
  onClose,
}: {
  approvals: ListedApproval[];
  results: VoteResult[];
  onClose: () => void;
}): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const resultsById = new Map(results.map((result) => [result.approval, result]));
  const { failed = [], recorded = [] } = Object.groupBy(approvals, ({ id }) =>
    resultsById.get(id)?.state ? "recorded" : "failed",
  );
  const renderResult = ({ id }: ListedApproval): ReactNode => {
    const { state, error } = resultsById.get(id) ?? {};
    if (state === "pending") return <Badge tone="warn">Recorded. It needs another approver</Badge>;
    return state ? (
      <Status of={state} />
    ) : (
      <span className="error-text">
        <Text>{error?.message ?? ""}</Text>
      </span>
    );
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-label="Results">
      <form method="dialog" className="stack">
        <h2>
          {addThousandsSeparators(recorded.length)} of {formatCount(approvals.length, "vote")} recorded
        </h2>
        <p>
          Total recorded: <Total approvals={recorded} />
        </p>
        <ItemList label="Result of each call" approvals={[...failed, ...recorded]} renderNote={renderResult} />
        <div className="row end">
          <button className="button primary">Close</button>
        </div>
      </form>
    </dialog>
  );
}

interface SelectionBarProps {
  /** The loaded approvals on which the user may vote. */
  selectable: ListedApproval[];
  selected: ListedApproval[];
  onSelect: (approvals: ListedApproval[]) => void;
}

export function SelectionBar({ selectable, selected, onSelect }: SelectionBarProps): ReactNode {
  const [vote, setVote] = useState<BulkVote>();
  const [report, setReport] = useState<{ approvals: ListedApproval[]; results: VoteResult[] }>();
  const startVote = (type: VoteType): void => {
    const approvals = selected.filter((approval) => !approval[`cannot_${type}`]);
    setVote({ type, approvals, skippedCount: selected.length - approvals.length });
  };
  const isOverLimit = selected.length > MAX_BULK_VOTES;
  return (
    <>
      {selectable.length > 0 && (
        <div className="row selection-bar">
          <label className="checkbox">
            <input
              type="checkbox"
              checked={selected.length === selectable.length}
              onChange={({ target }) => onSelect(target.checked ? selectable : [])}
            />
            Select all {addThousandsSeparators(selectable.length)} shown
          </label>
          {selected.length > 0 && (
            <>
              <p className="strong" role="status">
                {addThousandsSeparators(selected.length)} selected: <Total approvals={selected} />
                {isOverLimit && `. Select at most ${MAX_BULK_VOTES}.`}
              </p>
              <div className="row">
                <button type="button" className="button" disabled={isOverLimit} onClick={() => startVote("reject")}>
                  Reject selected
                </button>
                <button
                  type="button"
                  className="button primary"
                  disabled={isOverLimit}
                  onClick={() => startVote("approve")}
                >
                  Approve selected
                </button>
              </div>
            </>
          )}
        </div>
      )}
      {vote && (
        <BulkDialog
          vote={vote}
          onResults={(results) => {
            setReport({ approvals: vote.approvals, results });
            onSelect([]);
          }}
          onClose={() => setVote(undefined)}
        />
      )}
      {report && !vote && <ResultDialog {...report} onClose={() => setReport(undefined)} />}
    </>
  );
}
