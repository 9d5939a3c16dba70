import {
  createTokenRevokedError,
  isTokenRevoked,
  type CallerToken,
  type RevocationBody,
} from "../gate/commands/revocations.ts";
import type { Envelope } from "../gate/events.ts";
import type { Dependencies } from "./dependencies.ts";

/** Revokes every caller token and console session that has been issued to `request.subject`. */
export function revokeSubject(
  { journal }: Dependencies<"journal">,
  request: Pick<RevocationBody, "subject" | "by" | "reason">,
): Promise<Envelope & RevocationBody> {
  return journal.submit({ type: "revocation", ...request, issued_until: new Date().toISOString() });
}

/** Whether any replica has committed a revocation of `token`. Concurrent calls share one database read. */
export function readIsRevoked({ journal }: Dependencies<"journal">, token: CallerToken): Promise<boolean> {
  return journal.read((context) => isTokenRevoked(context, token));
}

/** Throws `token_revoked` if `token` has been revoked. */
export async function checkRevocation(dependencies: Dependencies<"journal">, token: CallerToken): Promise<void> {
  if (await readIsRevoked(dependencies, token)) throw createTokenRevokedError(token);
}

export { createTokenRevokedError };
