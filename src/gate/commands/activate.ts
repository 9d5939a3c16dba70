import { WardenError } from "../../shared/errors.ts";
import type { Envelope, Event, PolicyBody } from "../events.ts";
import { initializeCounters } from "../budgets/counters.ts";
import type { Policy } from "../policy.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, readEntry, writeEntry } from "../state/state.ts";
import { isSamePerson } from "../people/person.ts";
import { createPersonStoppedError, findPersonStop } from "./stops.ts";
import { quoteValue } from "../../shared/text.ts";
import { buildPublicationKey, SINGLETON_KEYS } from "../state/keys.ts";
import { checkPrecisionChange } from "../payments/money.ts";

export interface ActivateCommand {
  type: "activate";
  /** For the first activation, `Context.policy` is this one too. */
  policy: Policy;
  by: string;
  reason: string;
  /** The version that must be active now, or null if none may be. If absent, the active version is not checked. */
  expected?: string | null;
  /** `policy` is the active policy with the controls of a new release, so it needs no second admin. */
  upgrade?: true;
}

/** If the result's `state` is `active`, later commands must run under the new policy. */
export function activatePolicy(
  command: ActivateCommand,
  context: Context,
): { event: Event; result: Envelope & PolicyBody } {
  const { policy, by, reason, expected, upgrade } = command;
  const { version } = policy;
  const active = readEntry(context, SINGLETON_KEYS.policy);
  const previous = active?.version ?? null;
  if (expected !== undefined && expected !== previous) {
    const message = `The active policy has changed to ${previous ?? "none"}, but this request expected ${expected === null ? "none" : quoteValue(expected)}. Review the difference, then publish again.`;
    throw new WardenError("policy_changed", message, "conflict");
  }

  checkPrecisionChange(context.policy.settings.currencies, policy.settings.currencies);

  // The active policy's setting applies, so one admin cannot turn off `second_admin` alone.
  const needsSecondAdmin = active !== undefined && !upgrade && context.policy.settings.publishing.second_admin;
  const stopId = needsSecondAdmin ? findPersonStop(context, by) : undefined;
  if (stopId !== undefined) throw createPersonStoppedError(by, stopId, "propose or confirm a policy");
  const proposal = needsSecondAdmin && active.proposal?.version === version ? active.proposal : undefined;
  // The proposal of a person who has since been stopped does not count, so this request becomes the proposal.
  const proposer = proposal && findPersonStop(context, proposal.by) === undefined ? proposal.by : undefined;
  if (proposer !== undefined && isSamePerson(context.policy.settings, proposer, by)) {
    throw new WardenError(
      "second_admin_required",
      `User ${quoteValue(by)} proposed version ${version}. Another admin must publish it.`,
      "forbidden",
    );
  }
  const state = needsSecondAdmin && proposer === undefined ? ("proposed" as const) : ("active" as const);
  const event = {
    ...createEnvelope(context, "policy"),
    state,
    version,
    previous,
    by,
    reason,
    proposed_by: proposer,
    upgrade,
  };
  applyPolicyEvent(event, policy, context);
  return { event, result: event };
}

/** Changes the state to match `event`, without checking who published it. `policy` is the version that it names. */
export function applyPolicyEvent(event: Envelope & PolicyBody, policy: Policy, context: Context): void {
  const { version, by } = event;
  const active = readEntry(context, SINGLETON_KEYS.policy);
  if (active && event.state === "proposed")
    writeEntry(context, SINGLETON_KEYS.policy, { ...active, proposal: { version, by, seq: context.seq } });
  else {
    const proposal = event.upgrade && active?.proposal;
    writeEntry(context, SINGLETON_KEYS.policy, {
      version,
      meters: initializeCounters(context, policy.settings, active),
      proposal,
    });
  }
  // Stored in the state because policy history and rollback must work while the audit store lags.
  writeEntry(context, buildPublicationKey(context.seq), event);
}
