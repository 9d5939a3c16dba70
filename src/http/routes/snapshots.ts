import { z } from "zod";
import { MAX_KEYS_PER_READ } from "../../analysis/backtest/snapshot-state.ts";
import { querySnapshot, selectSnapshot } from "../../app/policy/snapshots.ts";
import { defineRoute, type Route } from "../route.ts";

const MAX_QUERY_BYTES = 8 * 2 ** 20;

const UnixTimeMs = z
  .string()
  .regex(/^-?\d{1,15}$/, "must be a Unix time in milliseconds")
  .transform(Number);
const StateKey = z
  .string()
  .max(4096)
  .refine((key) => !key.includes("\0"), "must not contain a NUL character");
const seq = z.int().min(0).describe("The snapshot's position.");

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/policy/snapshot",
    summary: "Select the state snapshot from which a backtest of a period starts",
    roles: ["admin", "auditor"],
    query: z.strictObject({ from_ms: UnixTimeMs, to_ms: UnixTimeMs.optional() }),
    responseType: z.object({ seq: z.int().nullable().describe("Null if the backtest should read the whole log.") }),
    handle: ({ services, query }) => selectSnapshot(services, query),
  }),
  defineRoute({
    method: "post",
    path: "/v1/policy/snapshot/query",
    summary: "Read entries of a state snapshot. Their format is internal, and may change in any release",
    roles: ["admin", "auditor"],
    body: z.union([
      z.strictObject({ seq, keys: z.array(StateKey).max(MAX_KEYS_PER_READ) }),
      z.strictObject({ seq, holds_since_ms: z.int(), after_key: StateKey }),
    ]),
    maxBodyBytes: MAX_QUERY_BYTES,
    responseType: z.object({ rows: z.array(z.object({ key: z.string(), value: z.string() })) }),
    handle: ({ services, body }) => querySnapshot(services, body),
  }),
];
