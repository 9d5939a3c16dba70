import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { mkdir, mkdtempDisposable, readdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { finished, pipeline } from "node:stream/promises";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { parseCheckpoint, type LeafRange } from "../../merkle/index.ts";
import { FILES, getLeafRange, VERSION_NAME, type Plan } from "./format.ts";
import { splitStreamIntoLines, PolicyVersionCollector } from "./lines.ts";

/** The source of a pack's content: the service's API, or direct database access. */
export interface PackSource {
  getPlan(): Promise<Plan>;
  streamEvents(range: LeafRange): AsyncIterable<Uint8Array>;
  streamLeaves(range: LeafRange): AsyncIterable<Uint8Array>;
  /** Returns the bundle as a .tar.gz archive. */
  fetchBundle(version: string): Promise<Uint8Array>;
}

export interface ExportSummary {
  dir: string;
  events: number;
  first: number;
  end: number;
  /** The tree size of the checkpoint. */
  size: number;
  bundles: string[];
}

type OnProgress = (done: number, total: number) => void;

async function writePackFiles(
  directory: string,
  source: PackSource,
  onProgress?: OnProgress,
): Promise<Omit<ExportSummary, "dir">> {
  const { checkpoint, manifest } = await source.getPlan();
  const { first, end } = manifest;
  const usedVersions = new PolicyVersionCollector();
  let eventCount = 0;
  const file = createWriteStream(join(directory, FILES.events), { highWaterMark: 2 ** 20 });
  async function* copyEventChunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of source.streamEvents({ first, end })) {
      if (file.errored) throw file.errored;
      if (!file.write(chunk)) await once(file, "drain");
      yield chunk;
    }
  }
  const writeFinished = finished(file);
  writeFinished.catch(() => undefined);
  try {
    for await (const lines of splitStreamIntoLines(copyEventChunks())) {
      for (const line of lines) usedVersions.add(line);
      eventCount += lines.length;
      onProgress?.(eventCount, end - first);
    }
  } finally {
    file.end();
  }
  await writeFinished;
  await pipeline(source.streamLeaves(getLeafRange(manifest)), createWriteStream(join(directory, FILES.leaves)));
  await mkdir(join(directory, FILES.bundles));
  const bundles = [...usedVersions.versions].filter((version) => VERSION_NAME.test(version));
  for (const version of bundles) {
    await writeFile(join(directory, FILES.bundles, `${version}.tar.gz`), await source.fetchBundle(version));
  }
  await writeFile(join(directory, FILES.manifest), `${JSON.stringify(manifest, null, 2)}\n`);
  await writeFile(join(directory, FILES.checkpoint), checkpoint);
  return { events: eventCount, first, end, size: parseCheckpoint(checkpoint).size, bundles };
}

/** Writes a pack into a new or empty directory. A failed export leaves no partial pack. */
export async function writePack(
  directory: string,
  source: PackSource,
  onProgress?: OnProgress,
): Promise<ExportSummary> {
  await mkdir(directory, { recursive: true }).catch((error: unknown) => {
    throw new WardenError("bad_folder", `Cannot create the directory ${directory}: ${getErrorMessage(error)}`);
  });
  const existingFile = (await readdir(directory)).find((name) => Object.values<string>(FILES).includes(name));
  if (existingFile) {
    throw new WardenError(
      "bad_folder",
      `${directory} already contains ${existingFile}. A pack is never overwritten: specify a new directory.`,
    );
  }
  await using partial = await mkdtempDisposable(join(directory, ".partial-"));
  const exported = await writePackFiles(partial.path, source, onProgress);
  for (const name of Object.values(FILES)) await rename(join(partial.path, name), join(directory, name));
  return { dir: directory, ...exported };
}
