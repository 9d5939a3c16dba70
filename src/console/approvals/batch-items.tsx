import type { ReactNode } from "react";
import type { Approval } from "../../client/wire.ts";
import { formatCode, getPayeeName } from "../format.ts";
import { Badge, Card } from "../ui/layout.tsx";
import { BatchTable, TwoLineCell } from "../ui/table.tsx";
import { Money, Text } from "../ui/text.tsx";

/** Lists the payments of a batch. Those that have a reason come first, so that a long batch cannot hide them. */
export function BatchItems({ approval: { items, reasons } }: { approval: Approval }): ReactNode {
  if (!items) return null;
  const reasonsByItem = Map.groupBy(reasons, ({ item }) => item);
  const rows = items
    .map((item, index) => ({ ...item, index }))
    .sort((left, right) => Number(reasonsByItem.has(right.index)) - Number(reasonsByItem.has(left.index)));
  return (
    <Card
      title="Payments in this batch"
      note="One approval releases all of them. Items with a reason come first."
      flush
    >
      <BatchTable
        rows={rows}
        columns={[
          {
            name: "Payee",
            renderCell: ({ payment, payee }) => (
              <TwoLineCell secondary={<Text mono>{payment.payee}</Text>}>
                <Text>{getPayeeName(payee) ?? ""}</Text>
              </TwoLineCell>
            ),
          },
          {
            name: "Reference",
            renderCell: ({ payment }) => payment.reference && <Text mono>{payment.reference}</Text>,
          },
          {
            name: "Reasons",
            renderCell: ({ index }) =>
              reasonsByItem.get(index)?.map(({ code }, reasonIndex) => (
                <Badge key={reasonIndex} tone="warn">
                  <Text>{formatCode(code)}</Text>
                </Badge>
              )),
          },
          { name: "Amount", kind: "numeric", renderCell: ({ payment }) => <Money>{payment.text}</Money> },
        ]}
      />
    </Card>
  );
}
