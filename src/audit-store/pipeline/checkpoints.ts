import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hash } from "node:crypto";
import { parseCheckpoint } from "../../merkle/index.ts";

/**
 * Writes a checkpoint into `directory`. Never overwrites a file, so two different checkpoints of one size are both
 * kept.
 */
export async function saveCheckpoint(directory: string, text: string): Promise<string> {
  const size = String(parseCheckpoint(text).size).padStart(12, "0");
  const path = join(directory, `${size}-${hash("sha256", text).slice(0, 8)}.checkpoint`);
  await mkdir(directory, { recursive: true });
  await writeFile(path, text, { flag: "wx", flush: true }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  });
  return path;
}
