import { Plan } from "../../audit/pack/format.ts";
import { writePack, type PackSource } from "../../audit/pack/write.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import type { LeafRange } from "../../merkle/index.ts";
import { callApi, fetchApi } from "../api.ts";
import { printResult, createProgressReporter, type OutputOptions } from "../output.ts";
import { readCheckpoints } from "./keys.ts";

export interface ExportFlags extends OutputOptions {
  from?: string;
  to?: string;
  tz?: string;
  checkpoint?: string[];
}

const role = "auditor";

async function* downloadRange(path: string, { first, end }: LeafRange): AsyncGenerator<Uint8Array> {
  const { body } = await fetchApi("GET", path, { role, query: { first, end } });
  try {
    yield* body as AsyncIterable<Uint8Array>;
  } catch (error) {
    const message = `The service interrupted the export (${getErrorMessage(error)}), so no pack was written. Its log has the cause.`;
    throw new WardenError("export_cut", message, "unavailable");
  }
}

export async function runExport(directory: string, { from, to, tz, checkpoint, json }: ExportFlags): Promise<void> {
  const sizes = new Set((await readCheckpoints(checkpoint)).map((saved) => saved.checkpoint.size));
  // A pack of the entire log needs no consistency proofs, because every earlier root can be computed from it.
  const proofSizes = (from ?? to) && sizes.size > 0 ? [...sizes].join() : undefined;
  const source: PackSource = {
    getPlan: async () =>
      Plan.parse(await callApi("GET", "/v1/audit/export", { role, query: { from, to, tz, ties: proofSizes } })),
    streamEvents: (range) => downloadRange("/v1/audit/events", range),
    streamLeaves: (range) => downloadRange("/v1/audit/leaves", range),
    async fetchBundle(version) {
      const response = await fetchApi("GET", `/v1/policy/versions/${version}/bundle`, { role });
      return new Uint8Array(await response.arrayBuffer());
    },
  };
  const progressReporter = createProgressReporter("events");
  const exported = await writePack(directory, source, (doneCount, total) =>
    progressReporter.update(doneCount, total),
  ).finally(() => progressReporter.end());
  printResult({ json }, exported, ({ events, size, bundles }) => [
    `Wrote ${events.toLocaleString("en-US")} of the log's ${size.toLocaleString("en-US")} events and ` +
      `${bundles.length} policy ${bundles.length === 1 ? "bundle" : "bundles"} to ${directory}.`,
    `Check it with: warden audit verify ${directory} --key KEY`,
  ]);
}
