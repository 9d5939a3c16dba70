import { z } from "zod";
import { diffPolicyFiles, listPolicyHistory } from "../../app/policy/history.ts";
import { checkUploadedListRemovals } from "../../app/policy/list-removals.ts";
import {
  confirmProposedPolicy,
  publishPolicy,
  rollBackPolicy,
  withdrawProposedPolicy,
} from "../../app/policy/publish.ts";
import { decodeUploadedBundle } from "../../app/policy/read-bundle.ts";
import { checkUnverifiedRules } from "../../app/policy/unverified-rules.ts";
import {
  getVersionChecksDigest,
  getVersionSettings,
  packPolicyVersion,
  summarizeActivePolicy,
} from "../../app/policy/versions.ts";
import { Summary } from "../../policy/summary.ts";
import { defineRoute, type Route } from "../route.ts";
import {
  BundleUpload,
  MAX_UPLOAD_BYTES,
  createPageSchema,
  pagingFields,
  ActionReason,
  PolicyEvent,
} from "../schemas.ts";

const Version = z.string().regex(/^[\da-f]{6,64}$/, "must be a version, or its first six characters or more");
const ExpectedVersion = z.string().max(64).describe("The version that you are replacing. Refused if another is live.");

const Withdrawal = z.object({ by: z.string(), at: z.string(), reason: z.string() });

const ListRow = z.object({ id: z.string(), name: z.string(), account: z.string(), kind: z.string() });
const Diff = z.object({
  from: z.string(),
  to: z.string(),
  changes: z.array(z.string()),
  rules: z.array(z.object({ path: z.string(), lines: z.array(z.string()).describe("A unified diff.") })),
  lists: z.array(
    z.object({
      name: z.string(),
      before: z.int().nullable(),
      after: z.int().nullable(),
      added_count: z.int(),
      removed_count: z.int(),
      added: z.array(ListRow).describe("The first 100."),
      removed: z.array(ListRow).describe("The first 100."),
    }),
  ),
});

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/policy",
    summary: "The live policy in plain words",
    roles: ["admin", "auditor", "approver"],
    responseType: Summary,
    handle: ({ services, caller }) => summarizeActivePolicy(services, caller.subject),
  }),
  defineRoute({
    method: "post",
    path: "/v1/policy",
    summary: "Publish a bundle",
    roles: ["admin"],
    body: z.strictObject({
      bundle: BundleUpload,
      reason: ActionReason,
      expected: ExpectedVersion,
      confirm_removals: z.boolean().optional().describe("Required if the bundle drops a list or over 10% of one."),
    }),
    maxBodyBytes: MAX_UPLOAD_BYTES,
    responseType: PolicyEvent,
    async handle({ services, caller, body: { bundle, reason, expected, confirm_removals } }) {
      const { bundle: draft, areRulesVerified } = await decodeUploadedBundle(bundle);
      if (!areRulesVerified) await checkUnverifiedRules(services, draft);
      if (!confirm_removals) await checkUploadedListRemovals(services, draft, expected);
      return publishPolicy(services, draft, { by: caller.subject, reason, expected });
    },
  }),
  defineRoute({
    method: "post",
    path: "/v1/policy/confirm",
    summary: "As the second admin, publish the version that another has proposed",
    roles: ["admin"],
    body: z.strictObject({ version: Version, reason: ActionReason.optional() }),
    responseType: PolicyEvent,
    handle: ({ services, caller, body }) => confirmProposedPolicy(services, { ...body, by: caller.subject }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/policy/withdraw",
    summary: "Withdraw the version that waits for a second admin",
    roles: ["admin"],
    body: z.strictObject({ version: Version, reason: ActionReason }),
    responseType: PolicyEvent.pick({ v: true, engine: true, seq: true, id: true, version: true }).extend({
      type: z.literal("withdrawal"),
      ...Withdrawal.shape,
    }),
    handle: ({ services, caller, body }) => withdrawProposedPolicy(services, { ...body, by: caller.subject }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/policy/rollback",
    summary: "Make an earlier version live again",
    roles: ["admin"],
    body: z.strictObject({
      version: Version.optional().describe("By default, the one that was live before this one."),
      reason: ActionReason.optional(),
      expected: ExpectedVersion.optional(),
    }),
    responseType: PolicyEvent,
    handle: ({ services, caller, body }) => rollBackPolicy(services, { ...body, by: caller.subject }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/history",
    summary: "Who published what and why, newest first",
    roles: ["admin", "auditor"],
    query: z.object({
      ...pagingFields,
      changes: z.stringbool().default(true).describe("Say what each version changed."),
    }),
    responseType: createPageSchema(
      PolicyEvent.extend({
        changes: z.array(z.string()).optional(),
        withdrawal: Withdrawal.optional().describe("Set on a proposal that was withdrawn."),
      }),
    ),
    handle: ({ services, query }) => listPolicyHistory(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/versions/{version}/diff",
    summary: "What a version changes",
    roles: ["admin", "auditor"],
    query: z.object({ from: z.string().max(64).optional().describe("By default, the live version.") }),
    responseType: Diff,
    handle: ({ services, params: { version = "" }, query }) => diffPolicyFiles(services, query.from, version),
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/versions/{version}/bundle",
    summary: "Download a version as an OPA bundle",
    roles: ["admin", "auditor"],
    responseType: "application/gzip",
    async handle({ services, params: { version = "" }, response }) {
      const archive = await packPolicyVersion(services, version);
      response.attachment(`${version}.tar.gz`).type("application/gzip").end(archive);
    },
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/versions/{version}/settings",
    summary: "A version's settings as the rules read them",
    roles: ["admin", "auditor"],
    responseType: z.looseObject({}),
    handle: ({ services, params: { version = "" } }) => getVersionSettings(services, version),
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/versions/{version}/checks",
    summary: "A digest of a version's lists and schemas. A backtest skips screening if the draft has the same digest",
    roles: ["admin", "auditor"],
    responseType: z.object({ checks: z.string() }),
    handle: async ({ services, params: { version = "" } }) => ({
      checks: await getVersionChecksDigest(services, version),
    }),
  }),
];
