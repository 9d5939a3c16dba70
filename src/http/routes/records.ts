import { z } from "zod";
import { createRecord, getRecord } from "../../app/records.ts";
import { WardenError } from "../../shared/errors.ts";
import { Name } from "../../identity/index.ts";
import { ActionReason } from "../schemas.ts";
import { defineRoute, type Route } from "../route.ts";

const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** The tolerance for a time in the future. A larger difference indicates an error, such as the wrong time zone. */
const CLOCK_SKEW_MS = 5 * 60_000;

const RecordRequest = z
  .strictObject({
    kind: z.enum(["prompt", "evidence", "artifact"]),
    text: z.string().describe("Stored apart from the log, which holds only its SHA-256."),
    source: z.string().max(2048).optional().describe("Where the text came from. It is logged, and cannot be erased."),
    as_of: z
      .union([z.iso.datetime({ offset: true }), z.iso.date()], "must be like 2027-01-31 or 2027-01-31T09:00:00Z")
      .refine(
        (date) => !(Date.parse(date) > Date.now() + (date.length > 10 ? CLOCK_SKEW_MS : 86_400_000)),
        "is in the future",
      )
      .optional()
      .describe("When the text was true. Evidence without it cannot be cited."),
    trusted: z.boolean().optional().describe("For evidence that no outsider could have written."),
    private: z.boolean().optional().describe("For evidence that holds private data."),
  })
  .refine(({ kind, trusted, private: isPrivate }) => kind === "evidence" || (trusted ?? isPrivate) === undefined, {
    error: "`trusted` and `private` are only for evidence",
  });

const RecordResponse = z.object({
  id: z.string(),
  seq: z.int(),
  hash: z.string(),
  bytes: z.int(),
  classification: z
    .object({ untrusted: z.boolean(), private: z.boolean(), instructions: z.boolean(), findings: z.array(z.string()) })
    .optional(),
  fenced: z.string().optional().describe("For evidence: the cleaned text, fenced. Give the model this."),
});

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/runs/{run}/records",
    summary: "Record a run's prompt, evidence or artifact",
    roles: ["orchestrator", "tool-server"],
    checksRevocation: true,
    body: RecordRequest,
    maxBodyBytes: MAX_BODY_BYTES,
    responseType: RecordResponse,
    handle({ services, caller, params, body }): Promise<z.infer<typeof RecordResponse>> {
      const { data: run, error } = Name.safeParse(params.run);
      if (error) throw new WardenError("invalid_request", `The run's name ${error.issues[0]?.message}.`);
      return createRecord(services, { ...body, run, by: caller.subject, token: caller });
    },
  }),
  defineRoute({
    method: "get",
    path: "/v1/records/{id}",
    summary: "Read a record's text, with any card numbers and secret keys as hashes",
    roles: ["auditor", "admin"],
    responseType: z.object({ id: z.string(), hash: z.string(), text: z.string() }),
    handle: ({ services, params: { id = "" } }) => getRecord(services, id),
  }),
  defineRoute({
    method: "post",
    path: "/v1/records/{id}/erase",
    summary: "Erase a record's text. Its event is kept, so every proof remains valid",
    roles: ["admin"],
    body: z.strictObject({ reason: ActionReason }),
    responseType: z.object({ id: z.string().describe("The erasure's event."), seq: z.int(), record: z.string() }),
    async handle({ services, caller, params, body: { reason } }) {
      const command = { type: "erase" as const, record: params.id ?? "", by: caller.subject, reason };
      const { id, seq, record } = await services.journal.submit(command);
      return { id, seq, record };
    },
  }),
];
