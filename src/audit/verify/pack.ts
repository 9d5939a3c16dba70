import { createReadStream, existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { getErrorMessage } from "../../shared/errors.ts";
import { parseEnvelope, fromBase64, HASH_BYTES, Keyring, hashLeaf, Tree, unpackHashes } from "../../merkle/index.ts";
import { verifyConsistency, type Checkpoint, type Hash } from "../../merkle/index.ts";
import { FILES, getLeafRange, Manifest } from "../pack/format.ts";
import { PolicyVersionCollector } from "../pack/lines.ts";
import { createNotAPackError, readPackBundle, readPackLines } from "../pack/read.ts";
import { LogVerifier } from "./log-verifier.ts";
import type { ExternalCheckpoint, Verdict, VerifyOptions } from "./verdict.ts";

const MAX_TEXT_BYTES = 64 * 2 ** 20;

/** Reads text, and removes a byte order mark and CR LF line endings. Signatures and proofs apply to the result. */
async function readNormalizedText(path: string): Promise<string> {
  const { size } = await stat(path);
  if (size > MAX_TEXT_BYTES) throw new Error(`Its size of ${size} bytes is larger than 64 MiB.`);
  return new TextDecoder().decode(await readFile(path)).replaceAll("\r\n", "\n");
}

/** `manifest` is undefined if the file is absent or invalid. The pack must then contain the whole log. */
async function readManifest(directory: string): Promise<{ manifest?: Manifest; start: Tree; problem?: string }> {
  const path = join(directory, FILES.manifest);
  if (!existsSync(path)) return { start: new Tree() };
  try {
    const { data: manifest, error } = Manifest.safeParse(JSON.parse(await readNormalizedText(path)));
    if (error) throw new Error(`${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
    const { first } = getLeafRange(manifest);
    if (first < 0 || manifest.end < manifest.first) {
      throw new Error(`Its range is impossible: first is ${manifest.first} and end is ${manifest.end}.`);
    }
    return { manifest, start: new Tree(first, manifest.frontier.map(fromBase64)) };
  } catch (error) {
    return { start: new Tree(), problem: `${FILES.manifest} cannot be read. ${getErrorMessage(error)}` };
  }
}

/** Detects a change of encoding or line ending in `line`, and describes it. */
function detectConversion(line: Buffer): string | undefined {
  if (/^(efbbbf|fffe|feff)/.test(line.toString("hex", 0, 3))) return "starts with a byte order mark";
  return line.at(-1) === 13 ? "has lines that end in CR LF" : undefined;
}

/** Yields the manifest's `before` event, the lines of events.jsonl and the manifest's `after` event. */
async function* readLinesWithBoundaries(directory: string, manifest?: Manifest): AsyncGenerator<Buffer[]> {
  if (manifest?.before !== undefined) yield [Buffer.from(manifest.before)];
  if (existsSync(join(directory, FILES.events))) yield* readPackLines(directory);
  if (manifest?.after !== undefined) yield [Buffer.from(manifest.after)];
}

async function* readListedLeaves(directory: string): AsyncGenerator<Hash[]> {
  // The chunk size is a multiple of `HASH_BYTES`, so only the last hash of a damaged file can be incomplete.
  const chunks = createReadStream(join(directory, FILES.leaves), { highWaterMark: 2048 * HASH_BYTES });
  for await (const chunk of chunks) yield unpackHashes(chunk as Buffer);
}

async function* computeLineLeaves(directory: string, manifest?: Manifest): AsyncGenerator<Hash[]> {
  for await (const lines of readLinesWithBoundaries(directory, manifest)) yield lines.map(hashLeaf);
}

/** Returns a message if events of the period could be missing. Times are monotonic, so the adjacent events bound it. */
function findPeriodProblem({ first, end, from, to, before, after }: Manifest, size: number): string | undefined {
  const parseEventTime = (line = ""): number => Date.parse(parseEnvelope(Buffer.from(line))?.at ?? "");
  if (first > 0 && !(parseEventTime(before) < Date.parse(from ?? ""))) {
    return `The pack starts at event ${first}, and nothing shows that the events before it lie outside its period.`;
  }
  if (end < size && !(parseEventTime(after) >= Date.parse(to ?? ""))) {
    return `The pack ends before event ${end}, and nothing shows that the events from there lie outside its period.`;
  }
  return undefined;
}

/** Checks the external checkpoints outside the pack's range by their consistency proofs. Returns the other ones. */
function checkConsistencyProofs(
  verifier: LogVerifier,
  externalCheckpoints: ExternalCheckpoint[],
  manifest: Manifest,
  signed: Checkpoint,
): ExternalCheckpoint[] {
  const { first, end } = getLeafRange(manifest);
  return externalCheckpoints.filter((external) => {
    const { size } = external.checkpoint;
    if ((size >= first && size <= end) || size > signed.size) return true;
    const proof = size === signed.size ? [] : manifest.ties[size];
    if (proof)
      verifier.recordComparison(external, verifyConsistency(external.checkpoint, proof.map(fromBase64), signed), 0);
    else
      verifier.recordIncomparable(
        external,
        `${external.name} lies outside the pack's period. Export with --checkpoint to tie it in.`,
      );
    return false;
  });
}

/** Claims the hashes in the `leaves` file if they match the checkpoint, and otherwise the hashes of the lines. */
async function claimLeaves(
  verifier: LogVerifier,
  directory: string,
  start: Tree,
  signed?: Checkpoint,
  manifest?: Manifest,
): Promise<void> {
  const proof = manifest?.proof.map(fromBase64) ?? [];
  const matchesCheckpoint = (tree: Tree): boolean =>
    signed !== undefined && verifyConsistency({ size: tree.size, root: tree.computeRoot() }, proof, signed);
  const buildTree = async (
    source: AsyncIterable<Hash[]>,
    onLeaf?: (seq: number, leaf: Hash) => void,
  ): Promise<Tree> => {
    const tree = start.copy();
    for await (const leaves of source) {
      for (const leaf of leaves) {
        onLeaf?.(tree.size, leaf);
        tree.append(leaf);
      }
    }
    return tree;
  };

  const hasLeavesFile = existsSync(join(directory, FILES.leaves));
  const hasValidLength = hasLeavesFile && (await stat(join(directory, FILES.leaves))).size % HASH_BYTES === 0;
  const areListedLeavesValid = hasValidLength && matchesCheckpoint(await buildTree(readListedLeaves(directory)));
  const tree = await buildTree(
    areListedLeavesValid ? readListedLeaves(directory) : computeLineLeaves(directory, manifest),
    (seq, leaf) => verifier.claimLeaf(seq, leaf),
  );
  if (!signed) return;
  if (hasLeavesFile && !areListedLeavesValid)
    verifier.addFault("bad_file", null, `The file ${FILES.leaves} does not lead to the checkpoint's root.`);
  const end = manifest ? getLeafRange(manifest).end : signed.size;
  if (matchesCheckpoint(tree)) {
    verifier.addSignedRoot({ size: tree.size, root: tree.computeRoot() });
    if (tree.size !== end) verifier.addFault("bad_file", null, `${FILES.manifest} misstates the pack's range.`);
    return;
  }
  const countMismatch = tree.size === end ? "" : ` There are ${tree.size - start.size}, not ${end - start.size}.`;
  const message = `The events do not lead to the checkpoint's root.${countMismatch} With no signed leaf hashes, the fault cannot be located.`;
  verifier.addFault("bad_hashes", null, message);
}

/** Verifies a pack offline, using only its files and the trusted `keys`. */
export async function verifyPack(
  directory: string,
  { keys, externalCheckpoints = [], onProgress }: VerifyOptions,
): Promise<Verdict> {
  if (![FILES.events, FILES.checkpoint].some((name) => existsSync(join(directory, name))))
    throw createNotAPackError(directory);
  const keyring = new Keyring(keys);
  const { manifest, start, problem } = await readManifest(directory);
  for (const handover of manifest?.handovers ?? []) keyring.acceptHandover(handover);
  const formatLocation = (lineNumber: number): string => `Line ${lineNumber} of ${FILES.events}`;
  const verifier = new LogVerifier({ source: "pack", keyring, start, formatLocation });
  try {
    if (problem) verifier.addFault("bad_file", null, problem);
    const checkpointOrError = await readNormalizedText(join(directory, FILES.checkpoint)).then(
      (text) => verifier.verifyCheckpoint(text, "The pack's checkpoint"),
      (error: unknown) => `The pack's checkpoint cannot be read. ${getErrorMessage(error)}`,
    );
    const signed = typeof checkpointOrError === "string" ? undefined : checkpointOrError;
    if (typeof checkpointOrError === "string") verifier.addFault("bad_signature", null, checkpointOrError);
    await claimLeaves(verifier, directory, start, signed, manifest);

    const usedVersions = new PolicyVersionCollector();
    let lineNumber = manifest?.before === undefined ? 0 : -1;
    let conversion: string | undefined;
    for await (const lines of readLinesWithBoundaries(directory, manifest)) {
      for (const line of lines) {
        const claim = verifier.checkLine(line, ++lineNumber);
        if (claim) {
          // The adjacent events only bound the period, so the pack does not include their policies.
          if (!manifest || (claim.seq >= manifest.first && claim.seq < manifest.end)) usedVersions.add(line, claim);
        } else if (!conversion && (conversion = detectConversion(line))) {
          // Use the line's position, so that this fault is listed before the hash mismatches that it causes.
          const message = `${FILES.events} ${conversion}: something converted the file. Copy the original as binary.`;
          verifier.addFault("bad_file", Math.max(start.size, (manifest?.first ?? 0) + lineNumber - 1), message);
        }
      }
      onProgress?.(lineNumber, manifest && manifest.end - manifest.first);
    }
    for (const version of usedVersions.versions) {
      await readPackBundle(directory, version).catch((error: unknown) => {
        verifier.addFault(
          "bad_file",
          null,
          `The bundle of policy ${version} is missing or altered. ${getErrorMessage(error)}`,
        );
      });
    }

    const partialPack =
      manifest && signed && (manifest.first > 0 || manifest.end < signed.size) ? { manifest, signed } : undefined;
    if (!partialPack) return verifier.finish(externalCheckpoints);
    const periodProblem = findPeriodProblem(partialPack.manifest, partialPack.signed.size);
    if (periodProblem) verifier.addFault("missing", null, periodProblem);
    const verdict = verifier.finish(
      checkConsistencyProofs(verifier, externalCheckpoints, partialPack.manifest, partialPack.signed),
    );
    return { ...verdict, period: { from: partialPack.manifest.from ?? null, to: partialPack.manifest.to ?? null } };
  } finally {
    verifier.close();
  }
}
