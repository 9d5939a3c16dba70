// Runs the log's tree, proofs and notes against the public RFC 6962 and C2SP vectors in DATA_DIR/merkle.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  computeConsistencyPath,
  fromBase64,
  computeInclusionPath,
  Keyring,
  hashLeaf,
  parseCheckpoint,
  parseNote,
} from "../src/merkle/index.ts";
import {
  parseVerifierKey,
  findNoteSigner,
  toBase64,
  Tree,
  verifyConsistency,
  verifyInclusion,
  type LeafRange,
} from "../src/merkle/index.ts";

const dataDirectory = process.argv[2];
if (!dataDirectory) {
  console.error("Usage: node eval/merkle.ts DATA_DIR");
  process.exit(2);
}
const readDataFile = (name: string) => readFileSync(join(dataDirectory, "merkle", name), "utf8");
const readVectors = (name: string) =>
  readDataFile(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

function reportResults(label: string, results: [name: string, passed: boolean][]) {
  const failed = results.filter(([, passed]) => !passed);
  console.log(`${label}: ${results.length - failed.length} of ${results.length}`);
  for (const [name] of failed) console.log(`  failed: ${name}`);
  if (failed.length > 0 || results.length === 0) process.exitCode = 1;
}

const roots = JSON.parse(readDataFile("roots.json"));
const leaves: string[] = roots.leafInputsHex.map((input: string) => hashLeaf(Buffer.from(input, "hex")));
function computeRoot({ first, end }: LeafRange) {
  const tree = new Tree();
  for (const leaf of leaves.slice(first, end)) tree.append(leaf);
  return tree.computeRoot();
}
const computeRootHex = (span: LeafRange) => Buffer.from(computeRoot(span), "binary").toString("hex");
reportResults(
  "Roots",
  roots.rootsHexBySize.map((root: string, end: number) => [`size ${end}`, computeRootHex({ first: 0, end }) === root]),
);
reportResults(
  "Inner nodes",
  roots.nodeHashesHexByLevel.flatMap((row: string[], level: number) =>
    row.map((hash, i) => [
      `node ${level}/${i}`,
      computeRootHex({ first: i * 2 ** level, end: (i + 1) * 2 ** level }) === hash,
    ]),
  ),
);

const createTreeHead = (size: number, root: string | null) => ({ size, root: fromBase64(root ?? "") });
const decodeProof = (vector: { proof: string[] | null }) => (vector.proof ?? []).map(fromBase64);
const inclusions = readVectors("inclusion.jsonl");
const consistencies = readVectors("consistency.jsonl");
reportResults(
  "Inclusion proofs checked",
  inclusions.map((vector) => [
    vector.file,
    verifyInclusion(
      fromBase64(vector.leafHash ?? ""),
      vector.leafIdx,
      decodeProof(vector),
      createTreeHead(vector.treeSize, vector.root),
    ) !== vector.wantErr,
  ]),
);
reportResults(
  "Consistency proofs checked",
  consistencies.map((vector) => [
    vector.file,
    verifyConsistency(
      createTreeHead(vector.size1, vector.root1),
      decodeProof(vector),
      createTreeHead(vector.size2, vector.root2),
    ) !== vector.wantErr,
  ]),
);

const usesKnownLeaves = (size: number, root: string) =>
  size <= leaves.length && toBase64(computeRoot({ first: 0, end: size })) === root;
const isSameProof = (path: LeafRange[], vector: { proof: string[] | null }) =>
  path.map(computeRoot).join("") === decodeProof(vector).join("");
reportResults("Proofs made", [
  ...inclusions
    .filter((vector) => !vector.wantErr && usesKnownLeaves(vector.treeSize, vector.root))
    .map((vector): [string, boolean] => [
      vector.file,
      isSameProof(computeInclusionPath(vector.leafIdx, vector.treeSize), vector),
    ]),
  ...consistencies
    .filter((vector) => !vector.wantErr && usesKnownLeaves(vector.size2, vector.root2))
    .map((vector): [string, boolean] => [
      vector.file,
      isSameProof(computeConsistencyPath(vector.size1, vector.size2), vector),
    ]),
]);

const { vkey, signedNote, checkpointParseOnly } = JSON.parse(readDataFile("signed-note.json"));
const hasValidSignature = (note: string) => findNoteSigner(parseNote(note), [parseVerifierKey(vkey)]) !== undefined;
const checkpoint = parseCheckpoint(checkpointParseOnly);
reportResults("Signed notes", [
  ["the example verifies", hasValidSignature(signedNote)],
  ["an edited example does not", !hasValidSignature(signedNote.replace("message", "massage"))],
  [
    "the checkpoint is read",
    `${checkpoint.origin}\n${checkpoint.size}\n${toBase64(checkpoint.root)}\n` === checkpoint.note.text,
  ],
  ["another key's checkpoint is refused", new Keyring([vkey]).findSigningKey(checkpoint) === undefined],
]);
