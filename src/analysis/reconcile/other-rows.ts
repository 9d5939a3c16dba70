import { mentionsReturn } from "../../statements/csv/codes.ts";
import { DAY_MS } from "../../shared/duration.ts";
import type { Allow } from "./allows.ts";
import { compareAmount, comparePayee } from "./compare.ts";
import type { Row } from "./entries.ts";
import { isConsistent, isExactMatch, type MatchContext } from "./match.ts";
import { FLAGS } from "./outcomes.ts";

/** How long after its allow a payment with no reference is recognized when it comes back. */
const RETURN_WINDOW_MS = 90 * DAY_MS;

function isMarkedAsReturn(row: Row): boolean {
  return row.isReversal === true || mentionsReturn(row.text);
}

/** Whether a credit matches an outgoing allow that no debit executed, as the payments of a cash book do. */
export function resemblesPayment(row: Row, { finder }: MatchContext): boolean {
  const isOutgoing = (allow: Allow): boolean => !allow.isIncoming && allow.state !== "returned";
  if (isMarkedAsReturn(row)) return false;
  return (
    finder.findNamed(row, "unused", "any").some(({ allow }) => isOutgoing(allow)) ||
    (finder.mayHaveCandidates(row) &&
      finder.findByPayee(row, "unused").some((allow) => isOutgoing(allow) && isExactMatch(row, allow)))
  );
}

/** Records a credit as an allowed incoming payment or as the return of an outgoing one. Returns false if it is neither. */
export function matchCredit(row: Row, { finder, outcomes }: MatchContext): boolean {
  const isExecuted = (allow: Allow): boolean => outcomes.hasFlag(allow.index, FLAGS.executed);
  const isOpenReceipt = (allow: Allow): boolean => allow.isIncoming === true && !isExecuted(allow);
  const isReturnable = (allow: Allow): boolean => !allow.isIncoming && !outcomes.hasFlag(allow.index, FLAGS.returned);
  const hasSameAmount = (allow: Allow): boolean => compareAmount(row, allow) === "same";
  const named = finder
    .findNamed(row, "all", "any")
    .map(({ allow }) => allow)
    .toArray();
  const hasCandidates = finder.mayHaveCandidates(row);
  const receipt =
    named.find((allow) => isOpenReceipt(allow) && hasSameAmount(allow)) ??
    (hasCandidates
      ? finder.findByPayee(row, "unused").find((allow) => isOpenReceipt(allow) && isExactMatch(row, allow))
      : undefined);
  if (receipt) return (outcomes.recordReceipt(row, receipt), true);

  const returnable = named.filter(isReturnable);
  const equal = returnable.filter(hasSameAmount);
  const consistent = equal.length > 1 ? equal.filter((allow) => comparePayee(row, allow) === "same") : equal;
  if (returnable.length > 0) {
    const allow = consistent[0] ?? equal[0] ?? returnable[0]!;
    // Anyone can send money with a payment's reference, so an unmarked credit must also come from the payee.
    const isProven =
      consistent.length === 1 &&
      (row.isReversal === true ||
        (isConsistent(row, allow) &&
          (isMarkedAsReturn(row) || (isExecuted(allow) && comparePayee(row, allow) === "same"))));
    return (outcomes.recordReturn(row, allow, isProven), true);
  }
  if (!hasCandidates || !isMarkedAsReturn(row)) return false;
  const invoiced = finder
    .findByInvoice(row, "same", "all", RETURN_WINDOW_MS)
    .filter((allow) => isReturnable(allow) && isConsistent(row, allow))
    .toArray();
  const similar =
    invoiced.length > 0
      ? invoiced
      : finder
          .findByPayee(row, "all", RETURN_WINDOW_MS)
          .filter((allow) => isReturnable(allow) && isExactMatch(row, allow))
          .toArray();
  const latest = similar.findLast(isExecuted) ?? similar.at(-1);
  if (latest)
    outcomes.recordReturn(row, latest, row.isReversal === true && similar.every(({ index }) => index === latest.index));
  return latest !== undefined;
}

/** Pairs a pending debit with its allow. The booked row, if there is one, is the execution. */
export function matchPending(row: Row, { finder, outcomes }: MatchContext): void {
  const isAvailable = (allow: Allow): boolean => !allow.isIncoming && !outcomes.hasFlag(allow.index, FLAGS.pending);
  const allow =
    finder
      .findNamed(row, "all", "any")
      .find((candidate) => isAvailable(candidate.allow) && isConsistent(row, candidate.allow))?.allow ??
    finder.findByPayee(row, "all").find((candidate) => isAvailable(candidate) && isExactMatch(row, candidate));
  outcomes.recordPending(row, allow);
}
