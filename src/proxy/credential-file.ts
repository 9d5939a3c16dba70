import { readFileSync } from "node:fs";
import { NotExecuted } from "../client/index.ts";
import { getErrorMessage } from "../shared/errors.ts";

/** Returns a function that reads `path` on every call, which takes microseconds, so that a renewal applies immediately. */
export function createFileCredentialProvider(path: string): () => string {
  return () => {
    try {
      return readFileSync(path, "utf8").trim();
    } catch (error) {
      throw new NotExecuted(`The agent's credential cannot be read: ${getErrorMessage(error)}.`);
    }
  };
}
