import type { Call, Reason } from "../call.ts";
import type { Policy } from "../policy.ts";
import { hasClearance } from "../screening.ts";
import { collectLeafValues } from "./screen-payee.ts";

// Observe mode allows a tool or a variant that the policy does not list, and a payment with invalid arguments. No mapping
// reliably says which value of such a call is the payee, so each is compared with the lists. Only the matches that deny
// are looked up, which is fast.

const UNMAPPED_REF = "unmapped";
/** A longer text is neither an account nor a listed name. */
const MAX_VALUE_LENGTH = 1000;

export function isUnmappedListProblem({ code, ref }: Reason): boolean {
  return ref === UNMAPPED_REF && (code === "payee_blocked" || code === "payee_listed");
}

/** Returns a denial if an argument or a payee fact is a listed account or name. It quotes no value, which may be secret. */
export function screenUnmappedCall({ args, facts }: Call, policy: Policy): Reason[] {
  const values = [...new Set(collectLeafValues([args, facts.payee ?? null, facts.items ?? null]))].filter(
    ({ length }) => length > 0 && length <= MAX_VALUE_LENGTH,
  );
  if (values.some((value) => policy.findListedAccounts(value).length > 0)) {
    const message = "The call names an account that is on a block list. Do not pay it.";
    return [{ code: "payee_blocked", message, ref: UNMAPPED_REF }];
  }
  const { clearances } = policy.settings;
  const identifiers = new Set(clearances.length > 0 ? values.map((value) => policy.toIdentifierKey(value)) : []);
  const clearedPayees = clearances.map(({ payee }) => payee).filter((payee) => identifiers.has(payee));
  const match = values
    .values()
    .flatMap((value) => policy.findListedNames(value))
    .find(({ list, id }) => !clearedPayees.some((payee) => hasClearance(clearances, { payee, list, entry: id })));
  if (!match) return [];
  const message = `The call has the name of ${match.name}, entry ${match.id} on the list ${match.list}. Do not pay it.`;
  return [{ code: "payee_listed", message, ref: UNMAPPED_REF }];
}
