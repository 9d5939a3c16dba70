import type { Approval, Hold } from "../client/wire.ts";

/** Returns the AMOUNT and PAYEE cells of a table row. A batch shows its totals and its number of payments. */
export function formatPaymentCells({ payment, totals, items }: Approval | Hold): (string | undefined)[] {
  if (!items) return [payment?.text, payment?.payee];
  return [totals?.map(({ text }) => text).join(" + "), `(batch of ${items.length})`];
}
