import type { Identity } from "../../gate/call.ts";
import type { Caller } from "../../identity/index.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { verifyCredential } from "./admission.ts";

function checkSurface(identity: Identity, caller: Caller): Identity {
  if (identity.surface === caller.surface) return identity;
  const message = `The credential of agent ${identity.agent} is for the ${identity.surface} surface, and this tool server is on ${caller.surface}.`;
  throw new WardenError("wrong_surface", message, "forbidden");
}

/** Verifies that `credential` is valid for the surface of `caller`. A cached credential is returned synchronously. */
export function authenticateAgent(
  services: Dependencies<"authenticator">,
  caller: Caller,
  credential: string,
): Identity | Promise<Identity> {
  const identity = verifyCredential(services, credential);
  return identity instanceof Promise
    ? identity.then((verified) => checkSurface(verified, caller))
    : checkSurface(identity, caller);
}
