import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Import this module first: the test support modules read these variables when they load.
const temporaryDirectory = mkdtempSync(join(tmpdir(), "warden-bench-"));
process.env.WARDEN_TEST_SCRATCH = temporaryDirectory;
process.env.WARDEN_TEST_BUILT = "1";

export const DATA_DIRECTORY = process.argv[2] ?? "../shared/data";

/** Runs `work`, then stops every resource that it passed to `register` and removes the temporary directory. */
export async function runBenchmark(
  work: (register: <T extends { stop(): unknown }>(resource: T) => T) => Promise<void>,
): Promise<void> {
  const resources: { stop(): unknown }[] = [];
  try {
    await work((resource) => (resources.push(resource), resource));
  } finally {
    for (const resource of resources.reverse()) await Promise.resolve(resource.stop()).catch(() => undefined);
    rmSync(temporaryDirectory, { recursive: true, force: true });
  }
}
