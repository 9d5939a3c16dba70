import { z } from "zod";
import { secureUrlSchema } from "../../identity/env.ts";

const text = z.string().min(1);
const seconds = z.coerce.number().int().min(1);
const ROLE_MAPPING = String.raw`[^,]+=\s*(approver|admin|auditor)\s*`;

export const consoleEnv = {
  WARDEN_CONSOLE_URL: secureUrlSchema
    .regex(/^https?:\/\/[^/?#]+(\/(console\/?)?)?$/, "must have no path, as in https://warden.example.com")
    .optional()
    .describe("The address at which browsers reach Warden. OpenID Connect needs it."),
  WARDEN_SESSION_S: seconds.max(604_800).default(28_800).describe("The longest that a console session lasts."),
  WARDEN_SESSION_IDLE_S: seconds.default(3600).describe("A session ends when its pages go untouched for this long."),
  WARDEN_OIDC_ISSUER: secureUrlSchema.optional().describe("The OpenID Connect provider that people sign in with."),
  WARDEN_OIDC_CLIENT_ID: text.optional().describe("Warden's client id there."),
  WARDEN_OIDC_CLIENT_SECRET: text.optional().describe("Its secret. Unset: a public client."),
  WARDEN_OIDC_SCOPES: text.default("openid profile email").describe("The scopes to ask for."),
  WARDEN_OIDC_SUBJECT_CLAIM: text
    .default("sub")
    .describe("The claim that names the person. If credentials name people differently, list both names in `aliases`."),
  WARDEN_OIDC_ROLES_CLAIM: text
    .default("roles")
    .describe("The claim that lists roles: a name, or a JSON pointer such as /resource_access/warden/roles."),
  WARDEN_OIDC_GROUPS_CLAIM: text.default("groups").describe("The claim that lists approver groups."),
  WARDEN_OIDC_ROLE_MAP: z
    .string()
    .regex(new RegExp(`^${ROLE_MAPPING}(,${ROLE_MAPPING})*$`), "must be like risk-team=auditor,treasury=approver")
    .optional()
    .describe("Values of the roles claim and the role that each gives. Set: no other value gives a role."),
};

export type ConsoleConfig = z.output<z.ZodObject<typeof consoleEnv>>;
