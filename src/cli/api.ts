import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { resolve } from "node:path";
import type { Page, Problem } from "../client/wire.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { toErrorKind } from "../http/status.ts";
import type { Role } from "../identity/claims.ts";
import type { Config } from "../server/config.ts";
import { readConfig, formatServerUrl } from "../server/config.ts";

export interface ApiRequest {
  /** The role of the token that is issued locally when WARDEN_TOKEN is unset. */
  role: Role;
  query?: Record<string, string | number | boolean | undefined>;
  /** A `Uint8Array` is sent unchanged. Any other value is sent as JSON. */
  body?: unknown;
}

interface LocalCaller {
  subject?: string;
  surface?: string | undefined;
  variable?: string;
}

/**
 * Signs a token with the local keys. Anyone who can read the keys can issue any token, so `subject` defaults to the
 * operating system user. `variable` names the environment variable that could supply a token instead.
 */
export async function issueLocalToken(
  { WARDEN_HOME, WARDEN_URL }: Config,
  role: Role,
  { subject = userInfo().username, surface, variable = "WARDEN_TOKEN" }: LocalCaller = {},
): Promise<string> {
  const [{ issueToken }, { Keys }, { getKeyFilePath }] = await Promise.all([
    import("../identity/issue.ts"),
    import("../keys/keys.ts"),
    import("../keys/key-file.ts"),
  ]);
  if (!existsSync(getKeyFilePath(WARDEN_HOME))) {
    const advice = WARDEN_URL
      ? `Set ${variable}, or WARDEN_HOME.`
      : `Start the service with "warden serve", or set WARDEN_HOME, or WARDEN_URL and ${variable}.`;
    throw new WardenError("no_keys", `There are no keys in ${resolve(WARDEN_HOME)}. ${advice}`);
  }
  return issueToken(new Keys(getKeyFilePath(WARDEN_HOME)), { subject, roles: [role], surface, ttlS: 600 });
}

export function getServiceUrl(config: Config = readConfig()): string {
  return (config.WARDEN_URL ?? formatServerUrl(config.WARDEN_HOST, config.WARDEN_PORT)).replace(/\/+$/, "");
}

/** Returns the raw response, for text and streams. Throws a problem document as a `WardenError`. */
export async function fetchApi(
  method: string,
  path: string,
  { role, query = {}, body }: ApiRequest,
): Promise<Response> {
  const config = readConfig();
  const url = new URL(getServiceUrl(config) + path);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  const token = config.WARDEN_TOKEN ?? (await issueLocalToken(config, role));
  const isBinary = body instanceof Uint8Array;
  const response = await fetch(url, {
    method,
    headers: {
      authorization: `Bearer ${token}`,
      "content-type": isBinary ? "application/octet-stream" : "application/json",
    },
    body: isBinary ? body : JSON.stringify(body),
    redirect: "error",
  }).catch((error: Error) => {
    throw new WardenError(
      "unreachable",
      `Cannot reach Warden at ${url.origin}: ${getErrorMessage(error.cause ?? error)}. Is it running?`,
      "unavailable",
    );
  });
  if (response.ok) return response;
  const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
  throw new WardenError(
    problem.code ?? "bad_answer",
    problem.detail ?? `${url.origin} responded with status ${response.status}.`,
    toErrorKind(response.status),
  );
}

export async function callApi<T>(method: string, path: string, request: ApiRequest): Promise<T> {
  return (await (await fetchApi(method, path, request)).json()) as T;
}

/** Fetches up to `maxItems` items of a paginated list. */
export async function fetchListItems<T>(path: string, request: ApiRequest, maxItems: number): Promise<Page<T>> {
  const page: Page<T> = { items: [], next: null };
  do {
    const query = {
      ...request.query,
      limit: Math.min(500, maxItems - page.items.length),
      before: page.next ?? undefined,
    };
    const { items, next } = await callApi<Page<T>>("GET", path, { ...request, query });
    page.items.push(...items);
    page.next = next;
  } while (page.next !== null && page.items.length < maxItems);
  return page;
}
