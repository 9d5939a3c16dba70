import { LRUCache } from "lru-cache";
import type { Pool } from "pg";
import { WardenError } from "../shared/errors.ts";
import { validateBundleFiles } from "../policy/bundle/manifest.ts";
import { createBundleFile } from "../policy/bundle/version.ts";
import type { Bundle, BundleFile } from "../policy/bundle/format.ts";
import { isSigned } from "../policy/bundle/sign.ts";

const CACHE_BYTES = 64 * 2 ** 20;
/**
 * Postgres returns `bytea` as hex. Decoding a large file in one piece would block the event loop and delay decisions.
 */
const SLICE_BYTES = 2 ** 20;

/** Every bundle that was ever published, by version. Files that bundles have in common are stored once. */
export class BundleArchive {
  readonly #pool: Pool;
  readonly #partCache = new LRUCache<string, BundleFile>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ bytes }) => bytes.length + 1,
  });

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /**
   * Idempotent, and safe to run concurrently on several replicas. The version hashes everything that affects decisions,
   * so storing it again can change only the comments in policy.yaml and the signature. An unsigned copy never replaces
   * a signed one.
   */
  async store(bundle: Bundle): Promise<void> {
    const parts = new Map(Object.values(bundle.files).map((part) => [part.sha256, part]));
    const stored = await this.#pool.query<{ sha256: string }>(
      "SELECT sha256 FROM bundle_parts WHERE sha256 = ANY($1)",
      [[...parts.keys()]],
    );
    for (const { sha256 } of stored.rows) parts.delete(sha256);
    // The parts commit first, so a reader never sees a bundle whose parts are missing.
    for (const { sha256, bytes } of parts.values()) {
      await this.#pool.query("INSERT INTO bundle_parts VALUES ($1, $2) ON CONFLICT DO NOTHING", [sha256, bytes]);
    }
    const files = Object.fromEntries(Object.entries(bundle.files).map(([path, { sha256 }]) => [path, sha256]));
    await this.#pool.query(
      `INSERT INTO bundles (version, files, signed) VALUES ($1, $2, $3)
       ON CONFLICT (version) DO UPDATE SET files = excluded.files, signed = excluded.signed
       WHERE excluded.signed OR NOT bundles.signed`,
      [bundle.version, JSON.stringify(files), isSigned(bundle)],
    );
  }

  /** Throws `unknown_policy` when there is no such version, and `archive_damaged` when its files do not hash to it. */
  async fetch(version: string): Promise<Bundle> {
    const sql = "SELECT files FROM bundles WHERE version = $1";
    const row =
      /^\w{1,64}$/.test(version) && (await this.#pool.query<{ files: Record<string, string> }>(sql, [version])).rows[0];
    if (!row)
      throw new WardenError("unknown_policy", `There is no policy version ${JSON.stringify(version)}.`, "not_found");
    const parts = await this.#readParts(Object.values(row.files));
    try {
      const bundle = validateBundleFiles(
        Object.fromEntries(Object.entries(row.files).map(([path, sha256]) => [path, parts.get(sha256) as BundleFile])),
      );
      if (bundle.version !== version)
        throw new Error(`The stored files hash to version ${bundle.version}, not ${version}.`);
      return bundle;
    } catch (cause) {
      throw new WardenError("archive_damaged", `The archive's copy of policy ${version} was altered.`, "internal", {
        cause,
      });
    }
  }

  async #readParts(hashes: string[]): Promise<Map<string, BundleFile>> {
    const parts = new Map<string, BundleFile>();
    for (const sha256 of hashes) {
      const cached = this.#partCache.get(sha256);
      if (cached) parts.set(sha256, cached);
    }
    const slices = await this.#pool.query<{ sha256: string; slice: Buffer }>(
      `SELECT sha256, substring(bytes FROM start FOR $2) AS slice
       FROM bundle_parts, generate_series(1, greatest(length(bytes), 1), $2) AS start
       WHERE sha256 = ANY($1) ORDER BY sha256, start`,
      [hashes.filter((sha256) => !parts.has(sha256)), SLICE_BYTES],
    );
    for (const sha256 of new Set(hashes.filter((sha256) => !parts.has(sha256)))) {
      const part = await createBundleFile(
        Buffer.concat(slices.rows.filter((row) => row.sha256 === sha256).map(({ slice }) => slice)),
      );
      parts.set(sha256, part);
      this.#partCache.set(part.sha256, part);
    }
    return parts;
  }
}
