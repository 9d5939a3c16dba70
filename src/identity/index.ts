export { Authenticator } from "./authenticator.ts";
export { CallerSchema, IdentitySchema, MAX_CREDENTIAL_TTL_S, Name, ROLES } from "./claims.ts";
export type { Caller, Role } from "./claims.ts";
export { issueCredential, issueToken } from "./issue.ts";
export type { TokenRequest } from "./issue.ts";
export { Keys, openKeys } from "../keys/keys.ts";
