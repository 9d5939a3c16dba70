import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import { useSearchParams } from "wouter";
import type { FindingCount } from "../../app/statements/review-schema.ts";
import { sendMutation, useApi, usePages } from "../api.ts";
import { addThousandsSeparators, formatCode, formatCount, formatTime } from "../format.ts";
import { ResultActions } from "../returns/result-actions.tsx";
import { DecisionLink } from "../ui/call.tsx";
import { ConfirmDialog, TextArea } from "../ui/form.tsx";
import { Badge, Card, DescriptionList } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { LongText, Text } from "../ui/text.tsx";
import type { ReviewedFinding } from "./wire.ts";

function describePayment({ currency, amount, payee }: { currency: string; amount: string; payee: string }): string {
  return `${currency} ${addThousandsSeparators(amount)}, ${payee}`;
}

function FindingItem({ finding, onReview }: { finding: ReviewedFinding; onReview: () => void }): ReactNode {
  const { kind, message, row, decision, review } = finding;
  const isReviewed = review?.state === "reviewed";
  return (
    <li className="stack compact">
      <p className="row compact">
        <Badge tone={isReviewed ? "plain" : "bad"}>{formatCode(kind)}</Badge>
        {isReviewed && <Badge tone="good">Reviewed</Badge>}
      </p>
      <LongText>{message}</LongText>
      <DescriptionList
        horizontal
        items={[
          [`Statement, line ${row?.line}`, row && <Text>{`${describePayment(row)}, ${row.date}`}</Text>],
          ["Bank reference", row?.reference && <Text mono>{row.reference}</Text>],
          [
            "Allowed",
            decision && <Text>{`${describePayment(decision)}, then ${decision.state.replace("_", " ")}`}</Text>,
          ],
          [
            decision?.item === undefined ? "Decision" : `Item ${decision.item} of`,
            decision && <DecisionLink id={decision.id} />,
          ],
        ]}
      />
      {review && (
        <p className="inset-panel">
          <LongText>{`${review.by}, ${formatTime(review.at, "minute")}: ${review.note}`}</LongText>
        </p>
      )}
      <div className="row">
        <button type="button" className="button" onClick={onReview}>
          {isReviewed ? "Open again" : "Mark as reviewed"}
        </button>
        {decision && <ResultActions decision={decision.id} item={decision.item} canReturn={kind === "returned"} />}
      </div>
    </li>
  );
}

export function FindingsCard({ reportPath }: { reportPath: string }): ReactNode {
  const [params, setParams] = useSearchParams();
  const [kind, state] = [params.get("kind") ?? "", params.get("state") ?? "open"];
  const pages = usePages<ReviewedFinding>(`${reportPath}/findings`, { kind, state: state === "all" ? "" : state });
  const counts = useApi<{ items: FindingCount[] }>(`${reportPath}/counts`).data?.items;
  const [selected, setSelected] = useState<ReviewedFinding>();
  const isReopening = selected?.review?.state === "reviewed";
  const sumCounts = (field: "count" | "open"): number => counts?.reduce((sum, entry) => sum + entry[field], 0) ?? 0;
  const filters = (
    <div className="row">
      <select aria-label="Kind" value={kind} onChange={({ target }) => setParams({ kind: target.value, state })}>
        <option value="">All kinds</option>
        {counts?.map((entry) => (
          <option key={entry.kind} value={entry.kind}>{`${formatCode(entry.kind)} (${entry.count})`}</option>
        ))}
      </select>
      <select aria-label="State" value={state} onChange={({ target }) => setParams({ kind, state: target.value })}>
        {["open", "reviewed", "all"].map((value) => (
          <option key={value} value={value}>
            {formatCode(value)}
          </option>
        ))}
      </select>
    </div>
  );
  const emptyTitle = counts?.length === 0 ? "The statement agrees with the log" : "No finding matches these filters";
  return (
    <Card
      title="Findings"
      note={
        counts && `${addThousandsSeparators(sumCounts("open"))} open of ${formatCount(sumCounts("count"), "finding")}.`
      }
      actions={filters}
      flush
    >
      <PaginatedList pages={pages} empty={<EmptyState icon={CircleCheck} title={emptyTitle} />}>
        {(findings) => (
          <ul className="findings">
            {findings.map((finding) => (
              <FindingItem key={finding.key} finding={finding} onReview={() => setSelected(finding)} />
            ))}
          </ul>
        )}
      </PaginatedList>
      {selected && (
        <ConfirmDialog
          title={isReopening ? "Open this finding again?" : "Mark this finding as reviewed?"}
          submitLabel="Save"
          onClose={() => setSelected(undefined)}
          onConfirm={({ note }) =>
            sendMutation("POST", `${reportPath}/findings/${encodeURIComponent(selected.key)}/review`, {
              state: isReopening ? "open" : "reviewed",
              note,
            })
          }
        >
          <p className="inset-panel">
            <LongText>{selected.message}</LongText>
          </p>
          <TextArea
            label="Note"
            name="note"
            required
            hint="It is kept under your name, and applies to later uploads that have this finding."
          />
        </ConfirmDialog>
      )}
    </Card>
  );
}
