import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export default function setUpTestRun() {
  const scratchRoot = mkdtempSync(join(tmpdir(), "warden-test-"));
  process.env.WARDEN_TEST_SCRATCH = scratchRoot;
  // Each service saves its newest checkpoint in the user's state directory.
  process.env.XDG_STATE_HOME = join(scratchRoot, "state");
  // The tests start hundreds of Warden processes, which then share compiled code.
  process.env.NODE_COMPILE_CACHE ??= join(tmpdir(), `warden-compile-cache-${process.getuid()}`);
  // If jest is killed, this process sees its standard input close and removes the directory. A Postgres server whose
  // data directory is removed shuts down.
  const cleanupProcess = spawn("sh", ["-c", 'read line; rm -rf "$0"', scratchRoot], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  cleanupProcess.unref();
  cleanupProcess.stdin.unref();
  globalThis.cleanupProcess = cleanupProcess;
}
