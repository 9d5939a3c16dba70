import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { toDecimal } from "../../gate/payments/money.ts";
import type { Clause } from "../../audit-store/indexes/lookup.ts";
import { isCall } from "../../audit-store/indexes/terms.ts";
import type { AuditView } from "../query/view.ts";
import { describeLimits } from "./limits.ts";
import { loadRunRecords } from "./records.ts";
import type { ApprovalContext } from "./schema.ts";
import { findFollowingEvents, getLatestResult, type ExplanationSources } from "./explain-decision.ts";
import { listPayments, type DecisionPayment } from "../../gate/payments/decision-payments.ts";

const RECENT_PAYMENTS = 10;

async function findRecentPayments(view: AuditView, payee: string): Promise<ApprovalContext["recent_payments"]> {
  const account = toCanonicalAccount(payee);
  const clauses: Clause[] = [
    { field: "payee", values: [...new Set([payee, account])] },
    { field: "outcome", values: ["allow"] },
    { field: "type", values: ["decision"] },
  ];
  const isToPayee = ({ payment }: DecisionPayment): boolean => toCanonicalAccount(payment.payee) === account;
  // The `payee` index also matches names, and a name can imitate another payee's account, so compare the account.
  const events = await view.find(
    { clauses, newestFirst: true, where: (event) => isCall(event) && listPayments(event).some(isToPayee) },
    RECENT_PAYMENTS,
  );
  const allows = events as DecisionEvent[];
  const results = await findFollowingEvents(view, allows, ["result"]);
  const payments = allows.flatMap((allow) =>
    listPayments(allow)
      .filter(isToPayee)
      .map((entry) => ({ allow, ...entry })),
  );
  return payments
    .slice(0, RECENT_PAYMENTS)
    .map(({ allow: { id, at, agent, principal, tool, approval }, payment, item }) => {
      const { minor, currency, exponent, reference = null } = payment;
      return {
        id,
        at,
        agent,
        principal,
        tool,
        amount: toDecimal(minor, currency, exponent),
        currency,
        reference,
        approved: approval !== undefined,
        ...getLatestResult(id, results, item),
      };
    });
}

/** Returns the context that an approver needs for one call. It exposes no other part of the log. */
export async function loadApprovalContext(sources: ExplanationSources, approval: string): Promise<ApprovalContext> {
  const { view } = sources;
  const call = await view.getEventById(approval);
  if (!call || !isCall(call) || call.approval?.id !== approval) {
    const quotedId = escapeInvisible(JSON.stringify(approval.slice(0, 100)));
    throw new WardenError("approval_not_found", `There is no approval with the id ${quotedId}.`, "not_found");
  }
  const [{ records, omitted }, recent_payments, settings] = await Promise.all([
    loadRunRecords(view, sources.texts, call, { artifacts: false }),
    call.payment ? findRecentPayments(view, call.payment.payee) : [],
    sources.loadSettings(call.policy_version),
  ]);
  return {
    approval,
    decision: call.id,
    run: call.run,
    limits: describeLimits(call, settings),
    records,
    recent_payments,
    omitted,
  };
}
