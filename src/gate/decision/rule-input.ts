import { resolveJsonPointer, type JsonObject } from "../../shared/json.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import type { Payment } from "../call.ts";
import type { BatchInput, PaymentInput, RuleInput, Usage } from "../input.ts";
import { readFactAmount } from "../payments/amount.ts";
import { convertCurrency } from "../payments/money.ts";
import { getFact, normalizeAccount } from "../payments/read-payment.ts";
import type { Settings } from "../settings.ts";
import { getCalendar } from "./calendar.ts";
import type { PreparedCall } from "./prepare.ts";

/** Returns the account's cleared funds in the payment's currency, rounded down. */
function readClearedFunds({ currency, funding }: Payment, facts: JsonObject, settings: Settings): number | undefined {
  const cleared = readFactAmount(
    getFact(facts, "account").cleared,
    funding?.currency ?? currency,
    settings.currencies,
    "down",
  );
  return funding && cleared !== undefined
    ? convertCurrency(cleared, funding.currency, currency, settings, "down")
    : cleared;
}

function buildPaymentInput({ call, payment, policy: { settings } }: PreparedCall): PaymentInput | undefined {
  if (!payment) return undefined;
  const { minor, currency, text, account, payee, reference, exponent, direction, funding, problem } = payment;
  const invoice = getFact(call.facts, "reference");
  return {
    minor,
    currency,
    text,
    account,
    payee,
    reference,
    exponent,
    direction,
    funding,
    problem,
    identifiers: call.screening?.identifiers ?? [],
    matches: call.screening?.matches ?? [],
    cleared: direction ? undefined : readClearedFunds(payment, call.facts, settings),
    // The total is rounded like the amount, so that paying it in full does not exceed it.
    reference_total: readFactAmount(invoice.total, currency, settings.currencies, "up"),
    reference_payee: normalizeAccount(invoice.payee) || undefined,
  };
}

/** The state counts funds in flight in the account's currency, and the rules read them in the payment's currency. */
function convertFundsInFlight(usage: Usage, { payment, policy }: PreparedCall): Usage {
  if (!payment?.funding || !usage.payment) return usage;
  const inFlight = convertCurrency(
    usage.payment.in_flight,
    payment.funding.currency,
    payment.currency,
    policy.settings,
  );
  return { ...usage, payment: { ...usage.payment, in_flight: inFlight ?? Number.MAX_SAFE_INTEGER } };
}

export function buildRuleInput(
  prepared: PreparedCall,
  usage: Usage,
  approved: boolean,
  now: number,
  batch?: BatchInput,
): RuleInput {
  const { call } = prepared;
  const figures = prepared.tool?.figures ?? [];
  return {
    agent: call.agent,
    agent_class: call.agent_class,
    principal: call.principal,
    run: call.run,
    tool: prepared.tool ? call.tool : escapeNonAscii(call.tool),
    variant: prepared.variant,
    args: call.args,
    facts: call.facts,
    entitlements: call.entitlements,
    payment: buildPaymentInput(prepared),
    batch,
    claimed:
      figures.length > 0
        ? figures.map(({ arg }) => arg).filter((arg) => resolveJsonPointer(call.args, arg) !== undefined)
        : undefined,
    figures: call.figures,
    paths: prepared.paths,
    urls: prepared.urls,
    usage: convertFundsInFlight(usage, prepared),
    approved,
    calendar: getCalendar(now, prepared.policy.settings.calendar),
  };
}
