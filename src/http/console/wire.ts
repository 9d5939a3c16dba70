// The types that the console pages and the sign-in routes exchange.

/** The roles that a session may have. It never has the role of a tool server or an orchestrator. */
export const CONSOLE_ROLES = ["approver", "admin", "auditor"] as const;
export type ConsoleRole = (typeof CONSOLE_ROLES)[number];

export interface Person {
  subject: string;
  roles: ConsoleRole[];
  groups: string[];
}

export interface SessionResponse {
  /** Whether OpenID Connect is configured. */
  sso: boolean;
  /** Every request other than GET or HEAD must send `csrf` in the Warden-CSRF header. */
  session: (Person & { csrf: string }) | null;
  /** The error message of the last refused OpenID Connect sign-in. */
  refused?: string;
}
