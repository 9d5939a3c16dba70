// Separate from claims.ts, so that the CLI can list the roles without loading zod.
export const ROLES = ["tool-server", "orchestrator", "approver", "admin", "auditor"] as const;
