import type { UseInfiniteQueryResult, UseQueryResult } from "@tanstack/react-query";
import { QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import type { Problem } from "../client/wire.ts";
import type { SessionResponse } from "../http/console/wire.ts";

const TIMEOUT_MS = 30_000;
const UPLOAD_TIMEOUT_MS = 30 * 60_000;
const IDLE_THRESHOLD_MS = 60_000;
export const POLL_INTERVAL_MS = 3000;
export const SESSION_QUERY_KEY = ["session"];

export type QueryParameters = Record<string, string | number | boolean | undefined>;

export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export const queryClient = new QueryClient({
  // Errors are shown without retries. Mutations fail while offline and are never queued for later.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

let lastInputAtMs = Date.now();
for (const type of ["pointerdown", "keydown", "wheel"]) {
  addEventListener(type, () => (lastInputAtMs = Date.now()), { passive: true, capture: true });
}

/** Clears the session and all cached API responses, so that the next user cannot see them. */
export function clearSession(refusalMessage?: string): void {
  queryClient.setQueryData<SessionResponse>(SESSION_QUERY_KEY, (previous) => ({
    sso: previous?.sso ?? false,
    session: null,
    refused: refusalMessage,
  }));
  queryClient.removeQueries({ queryKey: ["api"] });
}

export async function sendRequest<T>(
  method: string,
  path: string,
  body?: unknown,
  query: QueryParameters = {},
): Promise<T> {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  const headers: Record<string, string> = {};
  if (Date.now() - lastInputAtMs > IDLE_THRESHOLD_MS) headers["Warden-Idle"] = "1";
  if (method !== "GET") {
    headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
    headers["Warden-CSRF"] = queryClient.getQueryData<SessionResponse>(SESSION_QUERY_KEY)?.session?.csrf ?? "";
  }
  const signal = AbortSignal.timeout(body instanceof Blob ? UPLOAD_TIMEOUT_MS : TIMEOUT_MS);
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(url, { method, headers, body: content, signal }).catch(() => {
    const retryWarning =
      method === "GET" ? "" : " If it got the request, it may have acted: look before you try again.";
    throw new ApiError("unreachable", `Warden did not answer.${retryWarning}`);
  });
  if (response.ok) {
    return (await (response.headers.get("Content-Type")?.includes("json") ? response.json() : response.text())) as T;
  }
  const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
  if (response.status === 401 && path.startsWith("/v1/")) clearSession("Your session has ended. Sign in again.");
  throw new ApiError(problem.code ?? "bad_answer", problem.detail ?? `Warden answered ${response.status}.`);
}

/** Sends a mutation, then invalidates all API queries. It does so on failure too, which often indicates stale data. */
export async function sendMutation<T>(method: string, path: string, body?: unknown): Promise<T> {
  try {
    return await sendRequest<T>(method, path, body);
  } finally {
    void queryClient.invalidateQueries({ queryKey: ["api"] });
  }
}

interface QueryOptions {
  refetchIntervalMs?: number;
  enabled?: boolean;
  /** If false, the result is discarded as soon as no component uses it. */
  isCached?: boolean;
  /** An error `code` that means the resource does not exist. The query then resolves to null. */
  notFoundCode?: string;
}

export function useApi<T>(
  path: string,
  query: QueryParameters = {},
  { refetchIntervalMs, enabled, notFoundCode, isCached = true }: QueryOptions = {},
): UseQueryResult<T> {
  return useQuery({
    queryKey: ["api", path, query],
    queryFn: () =>
      sendRequest<T>("GET", path, undefined, query).catch((error: ApiError) => {
        if (notFoundCode !== undefined && error.code === notFoundCode) return null as T;
        throw error;
      }),
    refetchInterval: refetchIntervalMs,
    enabled,
    ...(!isCached && { gcTime: 0 }),
  });
}

type Cursor = string | number | undefined;
export type Pages<T> = UseInfiniteQueryResult<T[]>;

/** Queries a paginated list. `options.cursor` is the query parameter that receives the previous page's `next`. */
export function usePages<T>(
  path: string,
  query: QueryParameters = {},
  options: QueryOptions & { cursor?: string } = {},
): Pages<T> {
  const { refetchIntervalMs, enabled, cursor = "before" } = options;
  return useInfiniteQuery({
    queryKey: ["api", path, query, "pages"],
    queryFn: ({ pageParam }) =>
      sendRequest<{ items: T[]; next: Cursor | null }>("GET", path, undefined, { ...query, [cursor]: pageParam }),
    initialPageParam: undefined as Cursor,
    getNextPageParam: ({ next }) => next,
    select: ({ pages }) => pages.flatMap(({ items }) => items),
    refetchInterval: refetchIntervalMs,
    enabled,
  });
}
