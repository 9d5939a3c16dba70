import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

export default function tearDownTestRun() {
  const scratch = process.env.WARDEN_TEST_SCRATCH;
  const lock = join(scratch, "shared/postgres/postmaster.pid");
  if (existsSync(lock)) process.kill(parseInt(readFileSync(lock, "utf8")), "SIGQUIT");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
