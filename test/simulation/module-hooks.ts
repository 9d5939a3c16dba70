import { registerHooks } from "node:module";
import type { Mutation } from "./mutations.ts";

const SOURCE_URL = new URL("../../src/", import.meta.url).href;

/** The modules of src/ that do I/O other than through `pg`, and their replacements in environment/. */
const REPLACEMENTS: Record<string, string> = {
  "kafka/driver.ts": "kafka.ts",
  "kafka/admin.ts": "kafka.ts",
  "journal/forwarding/transport.ts": "transport.ts",
  "journal/loss/checkpoint-files.ts": "checkpoint-files.ts",
};

/** Call before importing any module of src/. No file on disk is changed. */
export function registerModuleHooks(mutation?: Mutation): void {
  registerHooks({
    resolve(specifier, context, resolveDefault) {
      const resolved = resolveDefault(specifier, context);
      const replacement = REPLACEMENTS[resolved.url.replace(SOURCE_URL, "")];
      return replacement ? { ...resolved, url: new URL(`environment/${replacement}`, import.meta.url).href } : resolved;
    },
    load(url, context, loadDefault) {
      const loaded = loadDefault(url, context);
      if (!mutation || url !== SOURCE_URL + mutation.path) return loaded;
      const { path, pattern, replacement } = mutation;
      const source = String(loaded.source);
      if (!pattern.test(source)) throw new Error(`src/${path} no longer matches ${pattern}. Update the mutation.`);
      return { ...loaded, source: source.replace(pattern, replacement) };
    },
  });
}
