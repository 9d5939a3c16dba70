import type { Call } from "../call.ts";
import type { Settings } from "../settings.ts";
import type { HeldPayment } from "../state/entries.ts";
import { toCanonicalAccount } from "./account.ts";
import { getFact, normalizeValue } from "./read-payment.ts";

type RecurringPayment = NonNullable<Settings["recurring"]>[number];

const indexes = new WeakMap<RecurringPayment[], Map<number, RecurringPayment[]>>();

/** Returns the interval after which `payment` is no longer a duplicate, if the policy lists it by account or payee id. */
export function findRecurrenceMs({ recurring }: Settings, payment: HeldPayment, { facts }: Call): number | undefined {
  if (!recurring) return undefined;
  const index = indexes.getOrInsertComputed(recurring, () => Map.groupBy(recurring, ({ minor }) => minor));
  const payeeId = normalizeValue(getFact(facts, "payee").id);
  return index
    .get(payment.minor)
    ?.find(
      ({ payee, currency }) =>
        currency === payment.currency &&
        (toCanonicalAccount(payee) === toCanonicalAccount(payment.payee) || normalizeValue(payee) === payeeId),
    )?.every.ms;
}
