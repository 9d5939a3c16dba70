import { ArrowLeft, History, MessageSquareText } from "lucide-react";
import type { ReactNode } from "react";
import { useEffect } from "react";
import { Link } from "wouter";
import type { ApprovalHistory, ApprovalPreview } from "../../app/inbox/schema.ts";
import type { ApprovalContext } from "../../audit/explain/schema.ts";
import type { Approval } from "../../client/wire.ts";
import { POLL_INTERVAL_MS, useApi } from "../api.ts";
import { addThousandsSeparators } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { Arguments, DecisionLink, Entries, LimitFacts, Reasons, RecordText } from "../ui/call.tsx";
import { Card, DescriptionList, Notice, Status } from "../ui/layout.tsx";
import { EmptyState, QueryView } from "../ui/states.tsx";
import { AGENT_COLUMN, Table } from "../ui/table.tsx";
import { RelativeTime, Money, Text, Time } from "../ui/text.tsx";
import { BatchItems } from "./batch-items.tsx";
import { ProposeClearance } from "./clearance.tsx";
import { Forecast } from "./forecast.tsx";
import { PayeeChanges, Rejections, Replacement } from "./history.tsx";
import { ApprovalHeadline, Comment, describeRequirements } from "./labels.tsx";
import { VoteBar } from "./vote.tsx";

/** These queries search the log or read fact sources, so they are polled less often than the approval. */
const CONTEXT_POLL_INTERVAL_MS = 10_000;

export function ApprovalDetail({
  id,
  backHref,
  nextHref,
}: {
  id: string;
  backHref: string;
  nextHref?: string;
}): ReactNode {
  const path = `/v1/approvals/${encodeURIComponent(id)}`;
  const query = useApi<Approval>(path, {}, { refetchIntervalMs: POLL_INTERVAL_MS });
  const state = query.data?.state;
  const isOpen = state === "pending" || state === "approved";
  const canViewContext = useRole("approver", "auditor");
  // A result from an earlier visit is not reused, because its figures would be displayed as current.
  const options = { refetchIntervalMs: isOpen ? CONTEXT_POLL_INTERVAL_MS : undefined, isCached: false };
  const context = useApi<ApprovalContext>(`${path}/context`, {}, { ...options, enabled: canViewContext });
  const preview = useApi<ApprovalPreview>(`${path}/preview`, {}, { ...options, enabled: isOpen });
  const history = useApi<ApprovalHistory>(`${path}/history`, {}, options);
  const refetchHistory = history.refetch;
  useEffect(() => void (state === "replaced" && refetchHistory()), [state, refetchHistory]);
  const limits = isOpen ? preview.data?.limits : context.data?.limits;
  return (
    <article className="stack inbox-detail" aria-label="Approval">
      <Link href={backHref} className="back">
        <ArrowLeft size={15} /> Approvals
      </Link>
      <QueryView query={query}>
        {(approval) => {
          const forecast = isOpen && <Forecast approval={approval} preview={preview} />;
          const rejections = <Rejections rejections={history.data?.rejections ?? []} />;
          return (
            <>
              <Summary approval={approval}>
                {forecast}
                {rejections}
                {history.data?.replacement && <Replacement {...history.data.replacement} />}
              </Summary>
              <QueryView query={history}>{({ payee_changes }) => <PayeeChanges changes={payee_changes} />}</QueryView>
              <div className="columns">
                <div className="stack fill">
                  <Card title="Why it was held">
                    <Reasons
                      reasons={approval.reasons}
                      renderAction={(reason) => <ProposeClearance approval={approval} reason={reason} />}
                    />
                  </Card>
                  {approval.payee !== undefined && (
                    <Card title="Payee on file" note="From the tool server or a fact source, not the agent.">
                      <Entries of={approval.payee} />
                    </Card>
                  )}
                </div>
                <Arguments args={approval.args} />
              </div>
              <BatchItems approval={approval} />
              {canViewContext ? (
                <QueryView query={context}>
                  {(loaded) => <ApprovalContextCards approval={approval} context={loaded} />}
                </QueryView>
              ) : (
                <Notice tone="plain">
                  Only approvers and auditors see the prompt, the evidence and earlier payments.
                </Notice>
              )}
              {limits && (
                <Card title="Limits" note={isOpen ? "As used now, without this call." : "As used before this call."}>
                  <LimitFacts limits={limits} horizontal />
                </Card>
              )}
              <VoteBar approval={approval} nextHref={nextHref} onOpen={() => void preview.refetch()}>
                {forecast}
                {rejections}
              </VoteBar>
            </>
          );
        }}
      </QueryView>
    </article>
  );
}

function Summary({ approval, children }: { approval: Approval; children: ReactNode }): ReactNode {
  const {
    payment,
    items,
    state,
    needs,
    still_needed = [],
    approvers,
    escalated_to,
    rejected_by,
    comment,
    used_by,
  } = approval;
  const account = (payment ?? items?.[0]?.payment)?.account;
  return (
    <section className="card card-body stack">
      <ApprovalHeadline approval={approval} status={<Status of={state} />} />
      <DescriptionList
        horizontal
        items={[
          ["Agent", <Text>{`${approval.agent} (${approval.agent_class})`}</Text>],
          ["Acting for", <Text>{approval.principal}</Text>],
          ["Tool", <Text>{approval.tool}</Text>],
          [payment?.direction === "in" ? "To account" : "From account", account && <Text mono>{account}</Text>],
          ["Reference", payment?.reference && <Text mono>{payment.reference}</Text>],
          ["Asked", <Time at={approval.created_at} />],
          ["Expires", (state === "pending" || state === "approved") && <RelativeTime at={approval.expires_at} />],
          ["Needs", <Text>{describeRequirements(needs, escalated_to)}</Text>],
          [
            "Still needed",
            approvers.length > 0 && still_needed.length > 0 && (
              <Text>{describeRequirements(still_needed, escalated_to)}</Text>
            ),
          ],
          ["Escalated to", escalated_to.length > 0 && <Text>{escalated_to.join(", ")}</Text>],
          ["Decision", <DecisionLink id={used_by ?? approval.decision} />],
        ]}
      />
      {approvers.map(({ by, at, comment }) => (
        <Notice key={by} tone="good">
          <strong>
            Approved by <Text>{by}</Text>
          </strong>{" "}
          <RelativeTime at={at} />
          <Comment text={comment} />
        </Notice>
      ))}
      {rejected_by && (
        <Notice tone="bad">
          <strong>
            Rejected by <Text>{rejected_by}</Text>
          </strong>
          <Comment text={comment} />
        </Notice>
      )}
      {children}
    </section>
  );
}

function ApprovalContextCards({ approval, context }: { approval: Approval; context: ApprovalContext }): ReactNode {
  const { records, recent_payments, omitted } = context;
  return (
    <>
      <Card title="Prompt and evidence" note="Warden has not checked what these texts claim.">
        <div className="stack compact">
          {records.length === 0 && (
            <EmptyState icon={MessageSquareText} title="This run recorded no prompt or evidence" />
          )}
          {records.map((record) => (
            <RecordText key={record.id} record={record} />
          ))}
          {omitted.map((text) => (
            <Notice key={text} tone="plain">
              <Text>{text}</Text>
            </Notice>
          ))}
        </div>
      </Card>
      {approval.payment && (
        <Card title="Recent payments to this payee" flush>
          {recent_payments.length === 0 ? (
            <EmptyState icon={History} title="No earlier payment to this account">
              Warden has allowed none, from any agent.
            </EmptyState>
          ) : (
            <Table
              rows={recent_payments}
              getRowKey={({ id }) => id}
              columns={[
                {
                  name: "When",
                  renderCell: ({ id, at }) => (
                    <DecisionLink id={id}>
                      <Time at={at} />
                    </DecisionLink>
                  ),
                },
                AGENT_COLUMN,
                { name: "Reference", renderCell: ({ reference }) => reference && <Text mono>{reference}</Text> },
                { name: "Result", renderCell: ({ state }) => <Status of={state} /> },
                {
                  name: "Amount",
                  kind: "numeric",
                  renderCell: ({ currency, amount }) => (
                    <Money>{`${currency} ${addThousandsSeparators(amount)}`}</Money>
                  ),
                },
              ]}
            />
          )}
        </Card>
      )}
    </>
  );
}
