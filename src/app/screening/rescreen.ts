import { LRUCache } from "lru-cache";
import type { DecisionEvent, Event } from "../../gate/events.ts";
import { toIdentifierKey } from "../../gate/payments/account.ts";
import type { Json } from "../../shared/json.ts";
import { TimeSlicer } from "../../shared/time-slicer.ts";
import type { ListMatch, PayeeCheck } from "./list-check.ts";
import { listLoggedPayees, type LoggedPayee } from "./logged-payees.ts";

const MAX_CACHE_BYTES = 32 << 20;

/** A payee in the log that the lists would stop, although they did not when it was screened. */
export interface NewlyListedPayee {
  /** The identifier key of the account. */
  payee: string;
  name: string;
  outcome: "deny" | "review";
  matches: ListMatch[];
  /** The numbers of payments that were decided, and allowed, without these matches. */
  decision_count: number;
  allow_count: number;
  last_decision: string;
  last_at: string;
}

export interface RescreeningReport {
  payment_count: number;
  payees: NewlyListedPayee[];
}

/** Finds the argument whose identifier key is `key`. Its spacing, which the recorded payee lacks, affects matching. */
function findOriginalSpelling(value: Json | undefined, key: string): string | undefined {
  if (typeof value === "string") return toIdentifierKey(value) === key ? value : undefined;
  if (typeof value !== "object" || value === null) return undefined;
  return Object.values(value)
    .values()
    .map((child) => findOriginalSpelling(child, key))
    .find((spelling) => spelling !== undefined);
}

/** Whether `match` already denied or held the payment, or an approver had accepted it. */
function wasReported(match: ListMatch, { screening }: LoggedPayee, event: DecisionEvent): boolean {
  const { list, id, exact, account } = match;
  const code = account ? "payee_blocked" : exact ? "payee_listed" : "payee_near_match";
  const reasons = [...event.reasons, ...(event.standing?.approval?.reasons ?? [])];
  if (reasons.some((reason) => reason.code === code && reason.ref === `${list}:${id}`)) return true;
  // A call that is refused before the rules run has its matches but not their reasons.
  return (
    event.outcome === "deny" &&
    !account &&
    screening.matches.some((recorded) => recorded.list === list && recorded.id === id && recorded.exact === exact)
  );
}

/** Screens the payees of `events` again with `checkPayee`. It awaits `pause` every few milliseconds. */
export async function rescreenPayees(
  events: AsyncIterable<Event>,
  checkPayee: PayeeCheck,
  pause?: () => Promise<void>,
): Promise<RescreeningReport> {
  const slicer = new TimeSlicer();
  const cache = new LRUCache<string, ListMatch[]>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: (matches, key) => 100 + 2 * key.length + 200 * matches.length,
  });
  const findings = new Map<string, NewlyListedPayee>();
  const endSlice = async (): Promise<void> => {
    await pause?.();
    await slicer.yieldToEventLoop();
  };
  let paymentCount = 0;
  for await (const event of events) {
    if (slicer.shouldYield()) await endSlice();
    if (event.type !== "decision" || event.outcome === "duplicate") continue;
    for (const payee of listLoggedPayees(event)) {
      paymentCount++;
      const { key, account, name, fact } = payee;
      const cacheKey = `${key}\n${JSON.stringify(fact)}`;
      let matches = cache.get(cacheKey);
      if (!matches) {
        cache.set(cacheKey, (matches = checkPayee(findOriginalSpelling(event.args, key) ?? account, fact)));
        if (slicer.isSliceExpired()) await endSlice();
      }
      const newMatches = matches.filter((match) => !wasReported(match, payee, event));
      if (newMatches.length === 0) continue;
      const previous = findings.get(`${key}\n${name}`);
      const allMatches = [
        ...new Map(
          [...(previous?.matches ?? []), ...newMatches].map((match) => [`${match.list}\n${match.id}`, match]),
        ).values(),
      ];
      findings.set(`${key}\n${name}`, {
        payee: key,
        name,
        outcome: allMatches.some(({ exact }) => exact) ? "deny" : "review",
        matches: allMatches,
        decision_count: (previous?.decision_count ?? 0) + 1,
        allow_count: (previous?.allow_count ?? 0) + Number(event.outcome === "allow"),
        last_decision: event.id,
        last_at: event.at,
      });
    }
  }
  return { payment_count: paymentCount, payees: [...findings.values()] };
}
