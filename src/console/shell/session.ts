import { createContext, use } from "react";
import type { ConsoleRole, Person, SessionResponse } from "../../http/console/wire.ts";
import { queryClient, sendRequest, SESSION_QUERY_KEY } from "../api.ts";

export const SESSION_PATH = "/console/auth/session";

export const PersonContext = createContext<Person>({ subject: "", roles: [], groups: [] });

export function usePerson(): Person {
  return use(PersonContext);
}

export function hasAnyRole({ roles }: Person, acceptedRoles: readonly ConsoleRole[]): boolean {
  return acceptedRoles.some((role) => roles.includes(role));
}

/** Controls only what is rendered. The API enforces roles on every request. */
export function useRole(...acceptedRoles: ConsoleRole[]): boolean {
  return hasAnyRole(usePerson(), acceptedRoles);
}

export function getSignInCode(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("code");
}

async function fetchSession(): Promise<SessionResponse> {
  const response = await sendRequest<SessionResponse>("GET", SESSION_PATH);
  const cachedResponse = queryClient.getQueryData<SessionResponse>(SESSION_QUERY_KEY);
  if (response.session?.csrf !== cachedResponse?.session?.csrf) queryClient.removeQueries({ queryKey: ["api"] });
  return response;
}

/** Exchanges the one-time code in the URL fragment for a session. Without a code, fetches the existing session. */
export async function loadSession(): Promise<SessionResponse> {
  const code = getSignInCode();
  if (code === null) return fetchSession();
  history.replaceState(null, "", location.pathname + location.search);
  return sendRequest<SessionResponse>("POST", SESSION_PATH, { code }).catch(async (error: Error) => ({
    ...(await fetchSession()),
    refused: error.message,
  }));
}
