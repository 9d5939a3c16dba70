import { getOwnProperty, toCanonicalJson, type Json } from "../../shared/json.ts";
import type { PreparedCall } from "../decision/prepare.ts";
import type { ApproverRule, Settings } from "../settings.ts";
import type { Approval } from "../state/entries.ts";
import { combineTotals, sumPayments } from "./batch.ts";
import { getFact } from "./read-payment.ts";

/** The fields of an approval that show its payments to the approver. */
export type DisplayedPayments = Pick<Approval, "variant" | "payment" | "payee" | "items" | "totals">;

/** Returns the payee facts without `as_of`, which changes on every read even if the payee does not. */
function getDisplayedPayee({ call }: PreparedCall): Json {
  return { ...getFact(call.facts, "payee"), as_of: undefined };
}

export function getDisplayedPayments(prepared: PreparedCall): DisplayedPayments {
  const { variant, payment } = prepared;
  const items = prepared.items?.map((item) => ({ payment: item.payment!, payee: getDisplayedPayee(item) }));
  return items
    ? { variant, items, totals: sumPayments(items) }
    : { variant, payment, payee: payment && getDisplayedPayee(prepared) };
}

function getIdentity({ payment, payee }: Pick<DisplayedPayments, "payment" | "payee">): string {
  return toCanonicalJson([payment?.currency, payment?.account, payment?.payee, payment?.reference, payee]);
}

/**
 * Whether the payments of `prepared` are those that the approver saw. A mapping can read facts, so equal arguments do
 * not imply equal payments. An amount may have decreased, as a quoted price can.
 */
export function coversPayments(approval: DisplayedPayments, prepared: PreparedCall): boolean {
  const displayed = getDisplayedPayments(prepared);
  const [approved, requested] = [approval.items ?? [approval], displayed.items ?? [displayed]];
  return (
    approved.length === requested.length &&
    requested.every((item, index) => {
      const approvedItem = approved[index] ?? {};
      return (
        getIdentity(item) === getIdentity(approvedItem) &&
        (item.payment?.minor ?? 0) <= (approvedItem.payment?.minor ?? 0)
      );
    })
  );
}

/**
 * Lists the approver rules that apply to a call. `above` is compared with the payment, or with the total of a batch.
 * If the call's variant has been removed from the policy, the rules of its tool apply.
 */
export function listApproverRules(
  settings: Settings,
  { tool, variant = tool, payment, totals }: Pick<Approval, "tool" | "variant" | "payment" | "totals">,
): ApproverRule[] {
  const amounts = totals ? combineTotals(totals, settings) : payment && [payment];
  const { approvers = [] } = getOwnProperty(settings.tools, variant) ?? getOwnProperty(settings.tools, tool) ?? {};
  return approvers.filter(
    ({ above }) =>
      !above ||
      !amounts ||
      amounts.some(({ minor, currency }) => minor > (getOwnProperty(above, currency)?.minor ?? -Infinity)),
  );
}
