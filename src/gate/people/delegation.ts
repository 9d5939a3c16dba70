import type { Settings } from "../settings.ts";
import { isExactlySamePerson } from "./person.ts";

/** `to` may approve in the groups of `approvals.groups` that list `from`. */
export interface Delegation {
  from: string;
  to: string;
  /** The last day, in the policy's time zone, or a time with an offset. */
  until: string;
}

function computeEndMs({ until }: Delegation, timeZone: string): number {
  if (until.includes("T")) return Date.parse(until);
  return Temporal.PlainDate.from(until).add({ days: 1 }).toZonedDateTime(timeZone).epochMilliseconds;
}

/** Lists the people whose delegation to `name` is in force at `atMs`. Delegations are not transitive. */
export function listDelegators(settings: Settings, name: string, atMs: number): string[] {
  return (settings.approvals.delegations ?? [])
    .filter(({ to }) => isExactlySamePerson(settings, to, name))
    .filter((delegation) => atMs < computeEndMs(delegation, settings.calendar.time_zone))
    .map(({ from }) => from);
}

/** Lists the groups of `approvals.groups` that have `name` or one of its aliases as a member. */
export function listPolicyGroups(settings: Settings, name: string): string[] {
  return Object.entries(settings.approvals.groups)
    .filter(([, members]) => members.some((member) => isExactlySamePerson(settings, member, name)))
    .map(([group]) => group);
}
