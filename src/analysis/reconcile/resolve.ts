import { WardenError } from "../../shared/errors.ts";
import type { Resolution } from "./schema.ts";

export interface ResolutionRequest {
  status?: Resolution["status"];
  items?: ({ status: Resolution["status"] } | null)[];
  reason: string;
  statement: string;
}

export interface ResolutionSummary {
  succeeded: number;
  returned: number;
  /** The results that the gate refused, for example because the hold has expired. At most 100 are listed. */
  refused: { decision: string; message: string }[];
}

/** Submits each resolution in order. A refusal of one does not stop the others. */
export async function applyResolutions(
  resolutions: Iterable<Resolution> | AsyncIterable<Resolution>,
  submit: (decision: string, request: ResolutionRequest) => Promise<unknown>,
): Promise<ResolutionSummary> {
  const summary: ResolutionSummary = { succeeded: 0, returned: 0, refused: [] };
  for await (const { decision, batch, status, reason, statement } of resolutions) {
    const result = batch
      ? { items: Array.from({ length: batch[1] }, (_, item) => (item === batch[0] ? { status } : null)) }
      : { status };
    try {
      await submit(decision, { ...result, reason, statement });
      summary[status]++;
    } catch (error) {
      const isRefusal =
        error instanceof WardenError &&
        (error.kind === "conflict" || error.kind === "not_found" || error.code === "self_resolution");
      if (!isRefusal) throw error;
      if (summary.refused.length < 100) summary.refused.push({ decision, message: error.message });
    }
  }
  return summary;
}
