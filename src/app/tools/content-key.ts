// A key that is derived from a call's content cannot tell a resend from the same call made again next month. Such a key
// therefore starts a chain: once a call's resend window has ended, its successor has a key derived from its decision id.
import type { Call, Identity } from "../../gate/call.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import { findRecurrenceMs } from "../../gate/payments/recurring.ts";
import type { Settings } from "../../gate/settings.ts";
import type { Hold } from "../../gate/state/entries.ts";
import { readEntry, type Context } from "../../gate/state/state.ts";
import { computeShortDigest } from "../../shared/json.ts";
import { buildCall } from "../calls/build-call.ts";
import type { Dependencies } from "../dependencies.ts";

/** Enough for a daily call over the default retention of keys. */
const MAX_CHAIN_LENGTH = 1000;

/** The period in which the policy treats every identical payment as a duplicate. */
function getResendWindowMs({ payment }: Hold, call: Call, settings: Settings): number {
  const { window, window_without_reference } = settings.controls.duplicate;
  return (payment && findRecurrenceMs(settings, payment, call)) ?? Math.min(window.ms, window_without_reference.ms);
}

/** A hold with no definite result is never superseded, however old it is. */
function isSuperseded(hold: Hold, call: Call, { now, policy }: Context): boolean {
  if (hold.state === "returned") return true;
  return hold.state === "succeeded" && now - hold.at >= getResendWindowMs(hold, call, policy.settings);
}

/** Returns the first key in the chain of `contentKey` that is unused, or whose call has not been superseded. */
export async function resolveContentKey(
  { journal, authenticator }: Dependencies<"journal" | "authenticator">,
  identity: Identity,
  contentKey: string,
): Promise<{ idempotency_key: string }> {
  let key = contentKey;
  for (let length = 1; length < MAX_CHAIN_LENGTH; length++) {
    const request = { identity, caller: "", tool: "", args: {}, facts: {}, idempotency_key: key };
    const call = buildCall(request, { facts: {} }, journal.policy, authenticator.keys.computeKeyedHash);
    const { holdKey } = prepareCall(call, journal.policy);
    const supersededId = await journal.read((context) => {
      const hold = readEntry(context, holdKey);
      if (!hold || hold.state === "review") return undefined;
      return isSuperseded(hold, call, context) ? hold.id : undefined;
    });
    if (supersededId === undefined) break;
    key = `${contentKey}-${computeShortDigest(supersededId)}`;
  }
  return { idempotency_key: key };
}
