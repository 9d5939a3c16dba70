import { Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { useSearchParams } from "wouter";
import type { ResultChange } from "../../audit/query/result-changes.ts";
import { usePages } from "../api.ts";
import { formatCount, sumAmounts } from "../format.ts";
import { DecisionLink, Totals } from "../ui/call.tsx";
import { Card, Page, Status, Tabs } from "../ui/layout.tsx";
import { EmptyState, PaginatedList } from "../ui/states.tsx";
import { Table, TwoLineCell } from "../ui/table.tsx";
import { LongText, Text, Time } from "../ui/text.tsx";
import { ResultActions } from "./result-actions.tsx";

const TABS = [
  { href: "/returns", name: "All" },
  { href: "/returns?type=return", name: "Returns" },
  { href: "/returns?type=correction", name: "Corrections" },
];

/** A tool server's report for a batch can have other results beside its returns. */
function listChangedPayments({ event, payments }: ResultChange): ResultChange["payments"] {
  return payments.filter(({ status }) => event.correction ?? status === "returned");
}

function describePayee(change: ResultChange): string {
  const payments = listChangedPayments(change);
  if (payments.length !== 1) return payments.length === 0 ? change.tool : formatCount(payments.length, "payment");
  const { item, payment } = payments[0]!;
  return item === undefined ? payment.payee : `${payment.payee} (item ${item})`;
}

export function ReturnsPage(): ReactNode {
  const type = useSearchParams()[0].get("type") ?? undefined;
  const pages = usePages<ResultChange>("/v1/audit/returns", { type });
  return (
    <Page
      title="Returns and corrections"
      subtitle="Money that came back, and results that an admin replaced."
      actions={<ResultActions />}
    >
      <Tabs label="Kind" current={type ? `/returns?type=${type}` : "/returns"} tabs={TABS} />
      <Card title="Newest first" flush>
        <PaginatedList pages={pages} empty={<EmptyState icon={Undo2} title="None has been recorded" />}>
          {(changes) => (
            <Table
              rows={changes}
              getRowKey={({ event }) => event.id}
              columns={[
                { name: "When", kind: "fit", renderCell: ({ event }) => <Time at={event.at} /> },
                {
                  name: "Change",
                  kind: "fit",
                  renderCell: ({ event }) =>
                    event.correction ? (
                      <>
                        Corrected to <Status of={event.status} />
                      </>
                    ) : (
                      <Status of="returned" />
                    ),
                },
                {
                  name: "Payee",
                  renderCell: (change) => (
                    <TwoLineCell secondary={<DecisionLink id={change.event.decision} />}>
                      <Text>{describePayee(change)}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "By",
                  renderCell: ({ event: { by, reason } }) => (
                    <TwoLineCell secondary={reason && <LongText>{reason}</LongText>}>
                      <Text>{by}</Text>
                    </TwoLineCell>
                  ),
                },
                {
                  name: "Amount",
                  kind: "numeric",
                  renderCell: (change) => (
                    <Totals totals={sumAmounts(listChangedPayments(change).map(({ payment }) => payment))} />
                  ),
                },
              ]}
            />
          )}
        </PaginatedList>
      </Card>
    </Page>
  );
}
