import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Creates a temporary directory. Under jest, it is removed when the run ends. */
export function createScratchDirectory(): string {
  return mkdtempSync(join(process.env.WARDEN_TEST_SCRATCH ?? tmpdir(), "warden-"));
}

/** Creates a policy directory with `yaml` as its policy.yaml. */
export function createPolicyDirectory(yaml: string): string {
  const directory = createScratchDirectory();
  writeFileSync(join(directory, "policy.yaml"), yaml);
  return directory;
}

/** Writes a string, or an object as JSON (which is valid YAML), to a new file. Returns the path. */
export function writeYamlFile(content: string | object): string {
  const path = join(createScratchDirectory(), "file.yaml");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 1));
  return path;
}
