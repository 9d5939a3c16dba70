import { suggestPolicy } from "../../analysis/suggest/draft.ts";
import { Traffic } from "../../analysis/suggest/traffic.ts";
import { isCall } from "../../audit-store/indexes/terms.ts";
import type { Period } from "../../audit/query/time.ts";
import type { Event } from "../../gate/events.ts";
import type { PolicySource } from "../../policy/bundle/index.ts";
import { WardenError } from "../../shared/errors.ts";

/** Drafts a least-privilege policy.yaml from `live` and the calls of `period`. */
export async function suggestPolicyFromLog(
  live: PolicySource,
  events: AsyncIterable<Event> | Iterable<Event>,
  { fromMs = -Infinity, toMs = Infinity }: Period,
): Promise<{ yaml: string; notes: string[]; calls: number }> {
  const traffic = new Traffic(live.settings);
  for await (const event of events) {
    const atMs = Date.parse(event.at);
    if (atMs >= toMs) break;
    if (atMs >= fromMs && isCall(event)) traffic.addDecision(event);
  }
  if (traffic.callCount === 0) {
    throw new WardenError(
      "no_calls",
      "The period has no allowed or reviewed call to suggest a policy from.",
      "not_found",
    );
  }
  return { ...suggestPolicy(live.yaml, live.settings, traffic), calls: traffic.callCount };
}
