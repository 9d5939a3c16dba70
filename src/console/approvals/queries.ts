import type { Approval } from "../../client/wire.ts";
import type { QueryParameters } from "../api.ts";
import { POLL_INTERVAL_MS, useApi } from "../api.ts";
import { removeThousandsSeparators } from "../format.ts";

export type ListedApproval = Approval & { rejected_before: string[] };

export const FILTER_NAMES = ["agent", "principal", "tool", "reason", "currency", "min_amount", "max_amount"] as const;

/** How many of the following approvals are searched for one that the user may approve. */
const LOOKAHEAD_COUNT = 50;

/** Converts the page's URL parameters to those of `GET /v1/approvals`. */
export function toApprovalQuery(parameters: URLSearchParams): QueryParameters {
  const query: QueryParameters = { state: parameters.get("show") ?? "pending" };
  for (const name of ["q", "sort", ...FILTER_NAMES]) {
    const value = parameters.get(name);
    if (value) query[name] = name.endsWith("_amount") ? removeThousandsSeparators(value) : value;
  }
  return query;
}

export function useApprovalCount(query: QueryParameters): number | undefined {
  const options = { refetchIntervalMs: POLL_INTERVAL_MS };
  return useApi<{ total: number }>("/v1/approvals", { ...query, limit: 1 }, options).data?.total;
}

/** Lists the approvals that follow `id` in the order of `query`, even if `id` has left the list. */
export function useFollowingApprovals(query: QueryParameters, id: string | undefined): ListedApproval[] | undefined {
  const before = id && /^apr_(\d{1,15})_/.exec(id)?.[1];
  return useApi<{ items: ListedApproval[] }>(
    "/v1/approvals",
    { ...query, before, limit: LOOKAHEAD_COUNT },
    { enabled: before !== undefined, isCached: false },
  ).data?.items;
}
