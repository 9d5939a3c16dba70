export interface CredentialClaims {
  sub?: string;
  act?: { sub: string };
  run?: string;
  iat?: number;
  exp?: number;
}

/** Returns the claims of a credential without verifying them, or an empty object if it is malformed. */
export function decodeClaims(credential: string): CredentialClaims {
  try {
    return { ...(JSON.parse(Buffer.from(credential.split(".")[1] ?? "", "base64url").toString()) as object) };
  } catch {
    return {};
  }
}
