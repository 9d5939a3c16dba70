import type { ReactNode } from "react";
import type { Explanation } from "../../audit/explain/schema.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { getPayeeName, sumAmounts } from "../format.ts";
import { Badge, Card, Status } from "../ui/layout.tsx";
import { BatchTable, TwoLineCell } from "../ui/table.tsx";
import { Money, Text } from "../ui/text.tsx";

export function summarizeBatch({
  items,
}: DecisionEvent): { totals: { text: string }[]; itemCount: number } | undefined {
  const validPayments = items?.flatMap(({ payment }) => (payment.problem === undefined ? payment : []));
  return items && { totals: sumAmounts(validPayments ?? []), itemCount: items.length };
}

/** The outcome of `decision`, with the one that enforcement would have given in observe mode. */
export function Verdict({ decision: { outcome, observed } }: { decision: DecisionEvent }): ReactNode {
  return (
    <>
      <Status of={outcome} />{" "}
      {observed && <Badge tone="warn">{observed.outcome === "deny" ? "Would deny" : "Would hold"}</Badge>}
    </>
  );
}

/** Lists the payments of a batch with their results. */
export function BatchResults({ explanation: { decision, result } }: { explanation: Explanation }): ReactNode {
  if (!decision.items) return null;
  const itemFacts = Object(decision.facts.items) as ({ payee?: unknown } | null)[];
  const rows = decision.items.map(({ payment }, index) => ({ payment, index, ...result?.items?.[index] }));
  return (
    <Card title="Payments in this batch" flush>
      <BatchTable
        rows={rows}
        columns={[
          {
            name: "Payee",
            renderCell: ({ payment, index }) => (
              <TwoLineCell secondary={<Text mono>{payment.payee}</Text>}>
                <Text>{getPayeeName(itemFacts[index]?.payee) ?? ""}</Text>
              </TwoLineCell>
            ),
          },
          {
            name: "Reference",
            renderCell: ({ payment }) => payment.reference && <Text mono>{payment.reference}</Text>,
          },
          {
            name: "Result",
            renderCell: ({ state, ledger_ref }) =>
              state && (
                <TwoLineCell secondary={ledger_ref && <Text mono>{ledger_ref}</Text>}>
                  <Status of={state} />
                </TwoLineCell>
              ),
          },
          { name: "Amount", kind: "numeric", renderCell: ({ payment }) => <Money>{payment.text}</Money> },
        ]}
      />
    </Card>
  );
}
