import type { ReactNode } from "react";
import { useState } from "react";
import type { Hold, Payment } from "../../client/wire.ts";
import { sendMutation } from "../api.ts";
import { formatCount } from "../format.ts";
import { Headline } from "../ui/call.tsx";
import { ConfirmDialog, Input, ReasonField, Select } from "../ui/form.tsx";
import { Money, Text } from "../ui/text.tsx";

const STATUS_OPTIONS: [string, string][] = [
  ["", "Choose…"],
  ["succeeded", "It succeeded"],
  ["failed", "It failed"],
];

/** Lists the payments of `hold` that have no definite result. `index` is the position in a batch. */
export function listOpenPayments({ payment, items }: Hold): (Payment & { index: number })[] {
  return (items ?? [{ payment }]).flatMap((item, index) => (item.payment ? { ...item.payment, index } : []));
}

function describeItem({ index, reference, payee }: Payment & { index: number }): string {
  return `Item ${index}: ${[reference, payee].filter(Boolean).join(", ")}`;
}

export function ResolveDialog({ hold, onClose }: { hold: Hold; onClose: () => void }): ReactNode {
  const { id, tool, payment, items, totals = [], ledger_ref } = hold;
  const openPayments = listOpenPayments(hold);
  const [selectedIndex, setSelectedIndex] = useState("");
  const selected = openPayments.find(({ index }) => String(index) === selectedIndex);
  return (
    <ConfirmDialog
      title="Resolve this hold"
      submitLabel="Resolve the hold"
      onClose={onClose}
      onConfirm={(body) => sendMutation("POST", `/v1/holds/${id}/resolve`, { ...body, item: selected?.index })}
    >
      <div className="inset-panel">
        <Headline
          tool={tool}
          payment={selected ?? payment}
          batch={items && !selected ? { totals, itemCount: items.length } : undefined}
          status={null}
        />
      </div>
      {items && (
        <>
          <ul className="bulk-items" tabIndex={0} aria-label="Payments with no result">
            {openPayments.map((item) => (
              <li key={item.index} className="space-between">
                <Text>{describeItem(item)}</Text> <Money>{item.text}</Money>
              </li>
            ))}
          </ul>
          <Select
            label="Applies to"
            value={selectedIndex}
            onChange={({ target }) => setSelectedIndex(target.value)}
            options={[
              ["", `${formatCount(openPayments.length, "payment")} with no result`],
              ...openPayments.map(({ index }): [string, string] => [String(index), `Only item ${index}`]),
            ]}
          />
        </>
      )}
      <p className="muted">
        Check the ledger first. A failure frees the budget and lets the agent make this call again.
      </p>
      <div className="fields">
        <Select label="What the ledger shows" name="status" required options={STATUS_OPTIONS} />
        <Input label="Ledger reference" name="ledger_ref" maxLength={255} defaultValue={ledger_ref} />
      </div>
      <ReasonField />
    </ConfirmDialog>
  );
}
