import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { PACKAGE_ROOT } from "../../shared/release.ts";
import { SHIPPED_RULES_PREFIX, type Bundle } from "./format.ts";
import { unpackBundle } from "./pack.ts";

export const SHIPPED_POLICY = join(PACKAGE_ROOT, "rego");
export const SHIPPED_BUNDLE = join(PACKAGE_ROOT, "bundles", "warden.tar.gz");

let bundle: Promise<Bundle> | undefined;
let rego: Record<string, string> | undefined;

/** Loads and caches the bundle that is prebuilt from rego/. */
export function loadShippedBundle(): Promise<Bundle> {
  return (bundle ??= readFile(SHIPPED_BUNDLE).then((packed) => unpackBundle(packed)));
}

/** Reads and caches the shipped controls and their tests, keyed by path relative to rego/. */
export function readShippedRego(): Readonly<Record<string, string>> {
  return (rego ??= Object.fromEntries(
    readdirSync(join(SHIPPED_POLICY, SHIPPED_RULES_PREFIX), { recursive: true, encoding: "utf8" })
      .filter((path) => path.endsWith(".rego"))
      .map((path) => SHIPPED_RULES_PREFIX + path.replaceAll(sep, "/"))
      .sort()
      .map((path) => [path, readFileSync(join(SHIPPED_POLICY, path), "utf8").replaceAll("\r\n", "\n")]),
  ));
}
