import { expect, test } from "@jest/globals";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../support/root.ts";

test("the demo runs to completion", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    join(ROOT, "examples/demo/scenario.ts"),
    ...(process.env.WARDEN_TEST_BUILT ? [] : ["--source"]),
  ]);
  expect(stdout).toMatch(
    /Already done[^]*instructions_in_run[^]*repeated the same calls[^]*audit why[^]*Pay Delta's invoice/,
  );
});
