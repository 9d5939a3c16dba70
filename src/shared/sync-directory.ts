import { closeSync, fsyncSync, openSync } from "node:fs";

/** Flushes the entries of `directory` to disk, so that a new or renamed file survives a power failure. */
export function syncDirectory(directory: string): void {
  if (process.platform === "win32") return;
  const descriptor = openSync(directory, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
