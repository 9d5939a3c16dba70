import { CircleCheck, OctagonX, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useState } from "react";
import type { Agent, Hold, Payment, Stop } from "../../client/wire.ts";
import { POLL_INTERVAL_MS, useApi, usePages } from "../api.ts";
import { addThousandsSeparators } from "../format.ts";
import { useRole } from "../shell/session.ts";
import { DecisionLink, Totals } from "../ui/call.tsx";
import { Badge, Card, Page, Status } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import type { Column } from "../ui/table.tsx";
import { AGENT_COLUMN, TwoLineCell, Table } from "../ui/table.tsx";
import { RelativeTime, LongText, Text } from "../ui/text.tsx";
import type { AgentAction } from "./action-dialog.tsx";
import { AgentActionDialog, STOP_KIND_LABELS } from "./action-dialog.tsx";
import { Budgets } from "./budgets.tsx";
import { listOpenPayments } from "./resolve-dialog.tsx";

const MAX_LISTED_VALUES = 3;

type DegradedAgent = Agent & { call?: { tool: string; principal: string; payment?: Payment } };

function describeCall({ tool, principal, payment }: NonNullable<DegradedAgent["call"]>): string {
  return `${tool} for ${principal}${payment ? `: ${payment.text} from ${payment.account} to ${payment.payee}` : ""}`;
}

/** Renders the first distinct values of `field` among the payments of `hold` that have no definite result. */
function renderPaymentValues(hold: Hold, field: "payee" | "reference" | "account"): ReactNode {
  const values = [...new Set(listOpenPayments(hold).flatMap((payment) => payment[field] ?? []))];
  return (
    values.length > 0 && (
      <>
        <Text mono>{values.slice(0, MAX_LISTED_VALUES).join(", ")}</Text>
        {values.length > MAX_LISTED_VALUES && ` and ${addThousandsSeparators(values.length - MAX_LISTED_VALUES)} more`}
      </>
    )
  );
}

export function useAllWritesStop(): Stop | undefined {
  const { data } = useApi<{ items: Stop[] }>(
    "/v1/stops",
    { kind: "all_writes", limit: 1 },
    { refetchIntervalMs: POLL_INTERVAL_MS },
  );
  return data?.items[0];
}

export function AgentsPage(): ReactNode {
  const isAdmin = useRole("admin");
  const [pendingAction, setPendingAction] = useState<AgentAction>();
  const allWritesStop = useAllWritesStop();
  const stops = usePages<Stop>("/v1/stops", { limit: 10 }, { refetchIntervalMs: POLL_INTERVAL_MS });
  const degradedAgents = usePages<DegradedAgent>("/v1/agents", { limit: 5 }, { refetchIntervalMs: POLL_INTERVAL_MS });
  const holds = usePages<Hold>("/v1/holds", { state: "unresolved", limit: 5 }, { refetchIntervalMs: POLL_INTERVAL_MS });
  const createActionColumn = <T,>(label: string, createAction: (row: T) => AgentAction): Column<T> | false =>
    isAdmin && {
      name: "Action",
      kind: "action",
      renderCell: (row) => (
        <button type="button" className="button" onClick={() => setPendingAction(createAction(row))}>
          {label}
        </button>
      ),
    };
  const actions = isAdmin && (
    <>
      <button type="button" className="button" onClick={() => setPendingAction({ type: "stop" })}>
        New stop
      </button>
      {allWritesStop ? (
        <button
          type="button"
          className="button primary"
          onClick={() => setPendingAction({ type: "lift", stop: allWritesStop })}
        >
          Resume writes
        </button>
      ) : (
        <button type="button" className="button danger" onClick={() => setPendingAction({ type: "stop_all" })}>
          <OctagonX size={15} /> Stop all writes
        </button>
      )}
    </>
  );

  return (
    <Page title="Agents" subtitle="What agents have used, and what is holding them back." actions={actions}>
      <Card title="Stops" note="Every call that a stop covers is denied, on all replicas." flush>
        <PaginatedList pages={stops} empty={<EmptyState icon={ShieldCheck} title="No stop is in force" />}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ id }) => id}
              columns={[
                {
                  name: "Covers",
                  renderCell: ({ kind, target }) =>
                    kind === "all_writes" ? (
                      <Badge tone="bad">All writes</Badge>
                    ) : (
                      <TwoLineCell secondary={STOP_KIND_LABELS[kind]}>
                        <Text>{target}</Text>
                      </TwoLineCell>
                    ),
                },
                { name: "Reason", renderCell: ({ reason }) => <LongText>{reason}</LongText> },
                { name: "By", renderCell: ({ by }) => <Text>{by}</Text> },
                { name: "Since", kind: "fit", renderCell: ({ at }) => <RelativeTime at={at} /> },
                createActionColumn("Lift", (stop: Stop) => ({ type: "lift", stop })),
              ]}
            />
          )}
        </PaginatedList>
      </Card>
      <Card
        title="Degraded agents"
        note="They went over a budget. Their writes go to a person until they are restored."
        flush
      >
        <PaginatedList pages={degradedAgents} empty={<EmptyState icon={CircleCheck} title="No agent is degraded" />}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ agent }) => agent}
              columns={[
                {
                  name: "Agent",
                  kind: "fit",
                  renderCell: ({ agent, pending }) => (
                    <TwoLineCell secondary={pending > 0 && `${pending} waiting`}>
                      <Text>{agent}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "Cause",
                  renderCell: ({ degraded, call }) => (
                    <TwoLineCell secondary={call && <Text>{describeCall(call)}</Text>}>
                      <Text>{degraded?.reason ?? ""}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "Since",
                  kind: "fit",
                  renderCell: ({ degraded }) =>
                    degraded && (
                      <DecisionLink id={degraded.decision}>
                        <RelativeTime at={degraded.at} />
                      </DecisionLink>
                    ),
                },
                createActionColumn("Restore", ({ agent }: DegradedAgent) => ({ type: "restore", agent })),
              ]}
            />
          )}
        </PaginatedList>
      </Card>
      <Card
        title="Unresolved holds"
        note="Allowed calls with no definite result. They stay held until someone checks the ledger."
        flush
      >
        <PaginatedList pages={holds} empty={<EmptyState icon={CircleCheck} title="No hold is unresolved" />}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ id }) => id}
              columns={[
                {
                  name: "Decision",
                  renderCell: ({ id, at }) => (
                    <TwoLineCell secondary={<RelativeTime at={at} />}>
                      <DecisionLink id={id} />
                    </TwoLineCell>
                  ),
                },
                AGENT_COLUMN,
                {
                  name: "Call",
                  renderCell: (hold) => (
                    <TwoLineCell secondary={renderPaymentValues(hold, "payee")}>
                      <Text>{hold.tool}</Text>
                    </TwoLineCell>
                  ),
                },
                { name: "Invoice", renderCell: (hold) => renderPaymentValues(hold, "reference") },
                { name: "Account", renderCell: (hold) => renderPaymentValues(hold, "account") },
                {
                  name: "Result",
                  renderCell: ({ state }) =>
                    state === "unknown" ? <Status of={state} /> : <Badge tone="warn">Overdue</Badge>,
                },
                {
                  name: "Amount",
                  kind: "numeric",
                  renderCell: ({ payment, totals }) => <Totals totals={totals ?? (payment ? [payment] : [])} />,
                },
                createActionColumn("Resolve", (hold: Hold) => ({ type: "resolve", hold })),
              ]}
            />
          )}
        </PaginatedList>
      </Card>
      <Budgets onStop={isAdmin ? (agent) => setPendingAction({ type: "stop", agent }) : undefined} />
      {pendingAction && <AgentActionDialog action={pendingAction} onClose={() => setPendingAction(undefined)} />}
    </Page>
  );
}
