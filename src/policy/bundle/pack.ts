import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { packTar, unpackTar, type ParsedTarEntryWithData } from "modern-tar";
import { getErrorMessage } from "../../shared/errors.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import { createBundleError, getBundleFile, type Bundle, type BundleFile } from "./format.ts";
import { validateBundleFiles } from "./manifest.ts";
import { createBundleFile } from "./version.ts";

/** Several times the size of a bundle with a million list entries. */
export const MAX_BUNDLE_BYTES = 256 * 2 ** 20;
export const MAX_BUNDLE_FILES = 10_000;

/** RFC 1952 has a byte for the operating system, which would make builds differ by platform. */
const GZIP_OS_FIELD = { offset: 9, unknown: 255 };

/** Serializes `bundle` as a .tar.gz archive that OPA can load. */
export async function packBundle(bundle: Bundle): Promise<Buffer> {
  const entries = Object.keys(bundle.files)
    .sort()
    .map((path) => {
      const body = getBundleFile(bundle, path).bytes;
      return { header: { name: path, size: body.length, mtime: new Date(0), mode: 0o644 }, body };
    });
  const packed = await promisify(gzip)(await packTar(entries), { chunkSize: 1 << 18 });
  packed[GZIP_OS_FIELD.offset] = GZIP_OS_FIELD.unknown;
  return packed;
}

async function extractTarEntries(packed: Uint8Array, maxBytes: number): Promise<ParsedTarEntryWithData[]> {
  let fileCount = 0;
  const countFile = (): boolean => {
    if (++fileCount > MAX_BUNDLE_FILES) throw new Error(`more than ${MAX_BUNDLE_FILES} files`);
    return true;
  };
  try {
    const tar = await promisify(gunzip)(packed, { maxOutputLength: maxBytes, chunkSize: 1 << 18 });
    return await unpackTar(tar, { strict: true, filter: countFile });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") {
      throw createBundleError(`it unpacks to more than ${maxBytes / 2 ** 20} MiB`, cause);
    }
    throw createBundleError(`it is not a readable .tar.gz file (${getErrorMessage(cause)})`, cause);
  }
}

/** Parses a .tar.gz archive and validates its version. It does not check signatures: see `verifyBundle`. */
export async function unpackBundle(packed: Uint8Array, maxBytes = MAX_BUNDLE_BYTES): Promise<Bundle> {
  const files = new Map<string, BundleFile>();
  for (const { header, data = new Uint8Array() } of await extractTarEntries(packed, maxBytes)) {
    if (header.type === "directory") continue;
    const path = header.name.replace(/^\.?\//, "");
    const isSafePath = path.split("/").every((segment) => !/^\.{0,2}$|[\\\0]/.test(segment));
    if (header.type !== "file" || !isSafePath)
      throw createBundleError(`${escapeNonAscii(path)} is not a plain file inside it`);
    if (files.has(path)) throw createBundleError(`it contains ${escapeNonAscii(path)} twice`);
    files.set(path, await createBundleFile(Buffer.from(data.buffer, data.byteOffset, data.length)));
  }
  return validateBundleFiles(Object.fromEntries(files));
}
