import { decodeJwt } from "jose";
import type { Identity } from "../../gate/call.ts";
import type { Caller } from "../../identity/index.ts";
import { FairScheduler } from "../../shared/fair-scheduler.ts";
import type { Dependencies } from "../dependencies.ts";

// Each costly step of a call runs through the scheduler, and is charged to the call's agent. The constants estimate the
// work that the scheduler cannot time, because it is asynchronous or shared with other calls.

/** A smaller body is parsed at once. */
export const MIN_SCHEDULED_BODY_BYTES = 8192;
/** The signature check, which runs in the thread pool. */
const VERIFICATION_COST_MS = 0.5;
/** Evaluating the rules once, and writing the state. */
const EVALUATION_COST_MS = 0.1;
/** Receiving a body. */
const RECEIVE_COST_MS_PER_BYTE = 5e-6;
/** Serializing, hashing, committing and archiving an event. */
const COMMIT_COST_MS_PER_BYTE = 25e-6;
/** For this long after a credential was invalid, the agent that an unverified credential names is not believed. */
const DISTRUST_PERIOD_MS = 1000;
/** The owners that are not agents start with a line break, which an agent's name cannot contain. */
const UNVERIFIED_OWNER = "\nunverified";
const CREDENTIAL_KEY = '"credential"';
const CREDENTIAL_VALUE = /^\s*:\s*"([\w.-]+)"/;
const MAX_CREDENTIAL_SEARCH_BYTES = 16_384;

/** There is one for the process, like the event loop that it shares out. */
export const agentScheduler: FairScheduler = new FairScheduler();

let invalidCredentialAtMs = -Infinity;

export function estimateCommitCostMs(requestBytes: number, itemCount = 1): number {
  return requestBytes * COMMIT_COST_MS_PER_BYTE + itemCount * EVALUATION_COST_MS;
}

/** The owner is separate from the verified agent, so that a forged credential cannot use up that agent's share. */
function getUnverifiedOwner(credential: string): string {
  if (performance.now() - invalidCredentialAtMs < DISTRUST_PERIOD_MS) return UNVERIFIED_OWNER;
  try {
    const agent = decodeJwt<{ act?: { sub?: unknown } }>(credential).act?.sub;
    return typeof agent === "string" ? `${UNVERIFIED_OWNER} ${agent.slice(0, 256)}` : UNVERIFIED_OWNER;
  } catch {
    return UNVERIFIED_OWNER;
  }
}

/** Returns a cached identity synchronously, and otherwise schedules the verification of `credential`. */
export function verifyCredential(
  { authenticator }: Dependencies<"authenticator">,
  credential: string,
  bytes: number = credential.length,
): Identity | Promise<Identity> {
  const identity = authenticator.getCachedIdentity(credential);
  if (identity) return identity;
  const verifySignature = async (): Promise<Identity> => {
    try {
      return await authenticator.authenticateCredential(credential);
    } catch (error) {
      invalidCredentialAtMs = performance.now();
      throw error;
    }
  };
  return agentScheduler.start(getUnverifiedOwner(credential), verifySignature, VERIFICATION_COST_MS, bytes);
}

/** Finds a credential without parsing `body`. It selects only who is charged, so a wrong match grants nothing. */
function findCredential(body: Buffer): string | undefined {
  const keyIndex = body.indexOf(CREDENTIAL_KEY);
  if (keyIndex < 0) return undefined;
  const start = keyIndex + CREDENTIAL_KEY.length;
  return CREDENTIAL_VALUE.exec(body.toString("latin1", start, start + MAX_CREDENTIAL_SEARCH_BYTES))?.[1];
}

/** Schedules `parseBody`. It is charged to the agent whose valid credential is in `body`, or else to the tool server. */
export async function scheduleParsing<T>(
  services: Dependencies<"authenticator">,
  caller: Caller,
  body: Buffer,
  parseBody: (body: Buffer) => T,
): Promise<T> {
  const credential = findCredential(body);
  let owner = `\ncaller ${caller.subject}`;
  try {
    if (credential) owner = (await verifyCredential(services, credential, body.length)).agent;
  } catch {
    // The route verifies the credential of the parsed body, and reports the error.
  }
  return agentScheduler.start(owner, () => parseBody(body), body.length * RECEIVE_COST_MS_PER_BYTE, body.length);
}
