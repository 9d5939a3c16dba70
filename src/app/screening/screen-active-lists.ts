import { loadLists } from "../../policy/bundle/lists.ts";
import type { Dependencies } from "../dependencies.ts";
import { evaluatePayee, toPayeeFact, type ListEvaluation, type PayeeQuery } from "./evaluate-lists.ts";

export interface ScreeningResult extends Pick<ListEvaluation, "outcome" | "matches"> {
  /** The entry that lists the account, as "list:id". */
  blocked: string | null;
  policy_version: string;
}

/** Screens `payee` against the lists and clearances of the active policy. */
export async function screenAgainstActiveLists(
  { journal, bundles }: Dependencies<"journal" | "bundles">,
  payee: PayeeQuery,
): Promise<ScreeningResult> {
  const policy = await journal.readActivePolicy();
  const { blocked: accounts } = await loadLists(await bundles.fetch(policy.version));
  const { clearances } = policy.settings;
  const { outcome, matches, listedKeys } = evaluatePayee(payee.account, toPayeeFact(payee), {
    screener: policy,
    accounts,
    clearances,
  });
  const blocked = listedKeys.map((key) => accounts.get(key))[0] ?? null;
  return { outcome, matches, blocked, policy_version: policy.version };
}
