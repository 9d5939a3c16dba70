import { hash } from "node:crypto";
import type { Sources } from "../bundle/rego-sources.ts";

// The last section of policy.wasm is a custom section with the hash of the Rego and the outline of the same build.

const SECTION_NAME = "warden.sources";
const DIGEST_BYTES = 32;
const CUSTOM_SECTION_ID = 0;
const SECTION_HEADER = Buffer.from([
  CUSTOM_SECTION_ID,
  1 + SECTION_NAME.length + DIGEST_BYTES,
  SECTION_NAME.length,
  ...Buffer.from(SECTION_NAME),
]);

export function createSourceStamp(sources: Sources, outlineJson: string): Buffer {
  const entries = Object.keys(sources)
    .sort()
    .map((path) => [path, sources[path]]);
  return Buffer.concat([SECTION_HEADER, hash("sha256", JSON.stringify([entries, outlineJson]), "buffer")]);
}

export function hasSourceStamp(wasm: Buffer): boolean {
  return wasm.subarray(-SECTION_HEADER.length - DIGEST_BYTES, -DIGEST_BYTES).equals(SECTION_HEADER);
}
