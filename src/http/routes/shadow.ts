import { z } from "zod";
import { shadowSchema } from "../../analysis/backtest/shadow.ts";
import { decodeUploadedBundle } from "../../app/policy/read-bundle.ts";
import { getShadowReport, startShadowPolicy, stopShadowPolicy } from "../../app/policy/shadow.ts";
import { defineRoute, type Route } from "../route.ts";
import { BundleUpload, MAX_UPLOAD_BYTES } from "../schemas.ts";

export const routes: Route[] = [
  defineRoute({
    method: "put",
    path: "/v1/policy/shadow",
    summary: "Evaluate a draft alongside the live policy, replacing any previous draft",
    roles: ["admin"],
    body: z.strictObject({ bundle: BundleUpload }),
    maxBodyBytes: MAX_UPLOAD_BYTES,
    responseType: shadowSchema,
    handle: async ({ services, caller, body }) =>
      startShadowPolicy(services, (await decodeUploadedBundle(body.bundle)).bundle, caller.subject),
  }),
  defineRoute({
    method: "get",
    path: "/v1/policy/shadow",
    summary: "Report where the shadowed draft differs from the live policy",
    roles: ["admin", "auditor"],
    query: z.object({
      wait: z.stringbool().default(true).describe("Wait up to 8 s for the report to cover every call so far."),
    }),
    responseType: shadowSchema,
    handle: ({ services, query }) => getShadowReport(services, query),
  }),
  defineRoute({
    method: "delete",
    path: "/v1/policy/shadow",
    summary: "Stop shadowing. The last report is kept",
    roles: ["admin"],
    responseType: shadowSchema,
    handle: ({ services }) => stopShadowPolicy(services),
  }),
];
