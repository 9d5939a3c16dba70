import type { ReactNode } from "react";
import { useState } from "react";
import type { Event } from "../../gate/events.ts";
import { sendMutation, useApi } from "../api.ts";
import { summarizeBatch } from "../decisions/payments.tsx";
import { Headline } from "../ui/call.tsx";
import type { FormValues } from "../ui/form.tsx";
import { ConfirmDialog, Input, ReasonField, Select } from "../ui/form.tsx";
import { ErrorNotice } from "../ui/states.tsx";

export interface ResultAction {
  /** A correction replaces a wrong result. A return follows a success. */
  type: "return" | "correction";
  decision?: string;
  /** The index in a batch. */
  item?: number;
}

const STATUS_OPTIONS: [string, string][] = [
  ["", "Choose…"],
  ["succeeded", "It succeeded"],
  ["failed", "It failed"],
  ["returned", "It was returned"],
  ["unknown", "It is unknown"],
];

export function ResultDialog({ action, onClose }: { action: ResultAction; onClose: () => void }): ReactNode {
  const isReturn = action.type === "return";
  const [id, setId] = useState(action.decision ?? "");
  const [item, setItem] = useState(String(action.item ?? ""));
  const { data, error } = useApi<{ event: Event }>(`/v1/audit/events/${id}`, {}, { enabled: /^dec_\d+_\w+$/.test(id) });
  const decision = data?.event.type === "decision" ? data.event : undefined;
  const itemPayment = item === "" ? undefined : decision?.items?.[Number(item)]?.payment;
  const submitResult = ({ status = "returned", ledger_ref, reason }: FormValues): Promise<unknown> => {
    const path = isReturn
      ? `/v1/holds/${encodeURIComponent(id)}/resolve`
      : `/v1/decisions/${encodeURIComponent(id)}/correction`;
    return sendMutation("POST", path, { status, ledger_ref, reason, item: item === "" ? undefined : Number(item) });
  };
  return (
    <ConfirmDialog
      title={isReturn ? "Record a return" : "Correct a result"}
      submitLabel={isReturn ? "Record the return" : "Correct the result"}
      onClose={onClose}
      onConfirm={submitResult}
    >
      <p className="muted">
        {isReturn
          ? "The bank sent the money back. The invoice can then be paid again under a new key. Budgets stay spent."
          : "Check the ledger first. A failure frees the budget and lets the agent make this call again."}
      </p>
      <Input
        label="Decision id"
        required
        defaultValue={id}
        onChange={({ target }) => (setId(target.value.trim()), setItem(""))}
      />
      <ErrorNotice error={error} />
      {decision && (
        <div className="inset-panel">
          <Headline
            tool={decision.tool}
            payment={itemPayment ?? decision.payment}
            batch={itemPayment ? undefined : summarizeBatch(decision)}
            status={null}
          />
        </div>
      )}
      {decision?.items && (
        <Input
          label="Item"
          type="number"
          min={0}
          max={decision.items.length - 1}
          value={item}
          onChange={({ target }) => setItem(target.value)}
          hint="Counted from 0. Leave it empty for the whole batch."
        />
      )}
      {!isReturn && (
        <div className="fields">
          <Select label="What the ledger shows" name="status" required options={STATUS_OPTIONS} />
          <Input label="Ledger reference" name="ledger_ref" maxLength={255} />
        </div>
      )}
      <ReasonField />
    </ConfirmDialog>
  );
}
