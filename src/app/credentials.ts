import type { Identity } from "../gate/call.ts";
import { issueCredential, type Caller } from "../identity/index.ts";
import { WardenError } from "../shared/errors.ts";
import type { Dependencies } from "./dependencies.ts";
import { quoteIdentifier } from "../shared/text.ts";

/** Issues a credential for `identity`. A `caller` that is bound to a surface may issue only for that surface. */
export function issueAgentCredential(
  { authenticator }: Dependencies<"authenticator">,
  caller: Caller,
  identity: Identity,
  ttlS: number | undefined,
): ReturnType<typeof issueCredential> {
  if (caller.surface !== undefined && caller.surface !== identity.surface) {
    const message = `This token issues credentials only for "${caller.surface}", but surface is ${quoteIdentifier(identity.surface)}.`;
    throw new WardenError("wrong_surface", message, "forbidden");
  }
  return issueCredential(authenticator.keys, identity, ttlS);
}
