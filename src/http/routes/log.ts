import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Response } from "express";
import { z } from "zod";
import { exportEvents, exportLeafHashes, planExport } from "../../app/audit/export.ts";
import { getEventWithProof, listHandovers, proveConsistency, proveInclusion } from "../../app/audit/proofs.ts";
import { Manifest, Plan } from "../../audit/pack/format.ts";
import { defineRoute, type Route } from "../route.ts";

const roles = ["auditor", "admin"] as const;
const PLAIN_TEXT = "text/plain; charset=utf-8";
const MAX_EARLIER_CHECKPOINTS = 500;

const position = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);
const size = position.optional().describe("The size of the checkpoint to prove against. Default: the archived log's.");
const range = z.strictObject({
  first: position.optional().describe("The first position. Default: 0."),
  end: position.optional().describe("The position after the last. Default: the log's size now."),
});
const hashes = z.array(z.string()).describe("In base64, from the leaves toward the root.");

async function streamResponse(response: Response, type: string, chunks: AsyncIterable<Buffer>): Promise<undefined> {
  response.writeHead(200, { "Content-Type": type }).flushHeaders();
  await pipeline(Readable.from(chunks), response).catch((error: unknown) => {
    // A client that disconnects early is not a server error.
    if ((error as NodeJS.ErrnoException).code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
  return undefined;
}

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/audit/checkpoint",
    summary: "The log's newest signed checkpoint, as a C2SP note",
    roles,
    responseType: PLAIN_TEXT,
    handle: ({ services }) => services.pipeline.readCheckpoint(),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/key",
    summary: "The log's newest verifier key",
    roles,
    responseType: PLAIN_TEXT,
    handle: ({ services }) => `${services.getSigner().verifierKeys.at(-1)}\n`,
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/handovers",
    summary: "The proofs that let a holder of an earlier verifier key trust the later ones",
    roles,
    responseType: z.object({ items: Manifest.shape.handovers }),
    handle: async ({ services }) => ({ items: await listHandovers(services) }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/proofs/inclusion",
    summary: "An RFC 6962 proof that an event is in the log of a given size",
    roles,
    query: z.strictObject({ seq: position, size }),
    responseType: z.object({ seq: z.number(), size: z.number(), leaf_hash: z.string(), proof: hashes }),
    handle: ({ services, query }) => proveInclusion(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/proofs/consistency",
    summary: "An RFC 6962 proof that the log of one size begins with the log of a smaller one",
    roles,
    query: z.strictObject({ from: position.describe("The earlier checkpoint's size."), size }),
    responseType: z.object({ from: z.number(), size: z.number(), proof: hashes }),
    handle: ({ services, query }) => proveConsistency(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/events/{ref}",
    summary: "One event, by position or id, with its inclusion proof checked",
    roles,
    responseType: z.object({
      seq: z.number(),
      event: z.record(z.string(), z.unknown()).nullable().describe("Null if the stored line is not a JSON object."),
      line: z.string().describe("The event's exact text, which is the leaf."),
      leaf_hash: z.string(),
      proof: hashes,
      checkpoint: z.string(),
      size: z.number(),
      verified: z.boolean().describe("The proof leads to the checkpoint, and the log's key signed that."),
    }),
    handle: ({ services, params: { ref = "" } }) => getEventWithProof(services, position.safeParse(ref).data ?? ref),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/export",
    summary: "A pack's checkpoint and manifest, complete up to now. Its events and leaves are fetched by their range",
    roles,
    query: z.strictObject({
      from: z.string().max(100).optional().describe("A date, a time, a month, or an age such as 24h."),
      to: z.string().max(100).optional().describe("The same forms as `from`. A date or a month is inclusive."),
      tz: z.string().max(100).default("UTC").describe("The IANA zone of those times."),
      ties: z
        .string()
        .transform((text) => text.split(","))
        .pipe(z.array(position).max(MAX_EARLIER_CHECKPOINTS))
        .optional()
        .describe("Comma-separated sizes of earlier checkpoints for which the pack includes consistency proofs."),
    }),
    responseType: Plan,
    handle: ({ services, query }) => planExport(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/events",
    summary: "The exact lines of a range of events, streamed",
    roles,
    query: range,
    responseType: "application/x-ndjson",
    handle: async ({ services, query, response }) =>
      streamResponse(response, "application/x-ndjson", await exportEvents(services, query)),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/leaves",
    summary: "The leaf hashes of a range of events, 32 bytes each, streamed",
    roles,
    query: range,
    responseType: "application/octet-stream",
    handle: async ({ services, query, response }) =>
      streamResponse(response, "application/octet-stream", await exportLeafHashes(services, query)),
  }),
  defineRoute({
    method: "get",
    path: "/v1/audit/status",
    summary: "The progress of the relay and the archiver, and any problems that block them",
    roles,
    responseType: z.object({
      size: z.number().describe("Events in the journal."),
      relayed: z.number().nullable().describe("Null with no broker."),
      archived: z.number(),
      backlog: z.number().describe("Events in the outbox."),
      quarantined: z.number().describe("Invalid messages on the topic, counted up to 10,000."),
      conflicts: z.number().describe("Positions with two validly signed versions."),
      problems: z.array(z.string()).describe("Problems that block this process's relay or archiver."),
      checkpoint: z.string().describe("The journal's newest checkpoint."),
    }),
    handle: async ({ services }) => ({
      ...(await services.pipeline.readLag()),
      checkpoint: await services.pipeline.readCheckpoint(),
    }),
  }),
];
