const { readFileSync } = process.getBuiltinModule("node:fs");
const { dirname, resolve } = process.getBuiltinModule("node:path");

const TEST_ROOT = dirname(__dirname);

/** Returns what the file at `path` imports, directly or through other files in test/, as paths and package names. */
function collectImports(path, imports = new Set()) {
  for (const [, specifier] of readFileSync(path, "utf8").matchAll(/^(?:import(?! type)|\}).* from "([^"]+)";$/gm)) {
    const imported = specifier.startsWith(".") ? resolve(dirname(path), specifier) : specifier;
    if (imports.has(imported)) continue;
    imports.add(imported);
    if (imported.startsWith(TEST_ROOT)) collectImports(imported, imports);
  }
  return imports;
}

/** Whether the test file starts a process. Every support module that starts a server imports node:child_process. */
exports.startsProcess = (path) => collectImports(path).has("node:child_process");

/** Whether the test file starts Kafka or Chromium. */
exports.startsLargeProcess = (path) =>
  !collectImports(path).isDisjointFrom(new Set([resolve(__dirname, "kafka.ts"), "playwright-core"]));
