import { chmodSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { CheckpointFile, readCheckpointFiles } from "../../../src/journal/loss/checkpoint-files.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

test("a replica reads its own checkpoints from a directory that every user can write to, as on many volumes", async () => {
  const directory = createScratchDirectory();
  chmodSync(directory, 0o777);
  const file = new CheckpointFile(directory, () => {});
  file.write({ checkpoint: "a checkpoint", atMs: 7 });
  await file.close();
  expect(await readCheckpointFiles([directory])).toMatchObject([{ checkpoint: "a checkpoint", atMs: 7 }]);
});
