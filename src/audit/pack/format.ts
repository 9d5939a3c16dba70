import { z } from "zod";

export const FILES = {
  events: "events.jsonl",
  checkpoint: "checkpoint",
  leaves: "leaves",
  manifest: "manifest.json",
  bundles: "bundles",
} as const;

export const VERSION_NAME = /^\w{1,64}$/;

const count = z.number().int().min(0);
const hashes = z.array(z.base64().length(44)).max(128);
const time = z.iso.datetime();

/** The manifest is untrusted: each field is either verified against the checkpoint or is an input to that verification. */
export const Manifest = z.object({
  format: z.literal(1),
  first: count.describe("The position of the first line of events.jsonl."),
  end: count.describe("The position after its last line."),
  from: time.optional().describe("The period's start."),
  to: time.optional().describe("The period's end, exclusive."),
  before: z.string().optional().describe("The event before `first`, which shows that the period starts no earlier."),
  after: z.string().optional().describe("The event at `end`, which shows that the period ends no later."),
  frontier: hashes.describe("The tree's frontier before the first leaf in the pack."),
  proof: hashes.describe("The consistency proof from the tree after the last leaf in the pack to the checkpoint."),
  ties: z.record(z.string(), hashes).describe("By size, consistency proofs from earlier checkpoints to this one."),
  handovers: z
    .array(z.object({ event: z.string(), proof: hashes, checkpoint: z.string() }))
    .describe("The heartbeats that changed the log's keys, oldest first, each with its inclusion proof."),
});
export type Manifest = z.infer<typeof Manifest>;

export const Plan = z.object({ checkpoint: z.string(), manifest: Manifest });
export type Plan = z.infer<typeof Plan>;

/** Returns the range that the `leaves` file covers: the events in events.jsonl and the adjacent event on each side. */
export function getLeafRange({ first, end, before, after }: Manifest): { first: number; end: number } {
  return { first: before === undefined ? first : first - 1, end: after === undefined ? end : end + 1 };
}
