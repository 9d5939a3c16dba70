import { decodeClaims } from "./claims.ts";
import { NoVerdict } from "./errors.ts";

export type CredentialProvider = () => Promise<string>;

/** Caches the credential from `issueCredential`, and renews it on the first use after half of its lifetime. */
export function cacheCredential(issueCredential: CredentialProvider): CredentialProvider {
  let cached = { credential: "", renewAtMs: 0, expiresAtMs: 0 };
  let renewal: Promise<string> | undefined;

  async function renewCredential(): Promise<string> {
    // The monotonic clock stops while the host is suspended.
    const requestedAtMs = Date.now();
    try {
      const credential = await issueCredential();
      const { iat = 0, exp = 0 } = decodeClaims(credential);
      // A duration does not depend on the server's clock. The server rounds `iat` down by up to 1 second.
      const lifetimeMs = (exp - iat - 1) * 1000;
      cached = { credential, renewAtMs: requestedAtMs + lifetimeMs / 2, expiresAtMs: requestedAtMs + lifetimeMs };
    } catch (error) {
      const isOutage = error instanceof NoVerdict && error.code === "unavailable";
      if (!isOutage || Date.now() >= cached.expiresAtMs) throw error;
    }
    return cached.credential;
  }

  return () => {
    if (Date.now() < cached.renewAtMs) return Promise.resolve(cached.credential);
    return (renewal ??= renewCredential().finally(() => (renewal = undefined)));
  };
}
