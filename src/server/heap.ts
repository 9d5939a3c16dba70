import { setFlagsFromString } from "node:v8";

const SEMI_SPACE_FLAG = "--max-semi-space-size";
const MIN_SEMI_SPACE_FLAG = "--min-semi-space-size";
const SEMI_SPACE_MB = 16;
const HEAP_GROWTH_FLAG = "--heap-growing-percent";

/** Whether the operator has set `flag`, in which case it is not overridden. */
function isFlagSet(flag: string): boolean {
  return [...process.execArgv, process.env.NODE_OPTIONS].join(" ").includes(flag);
}

/** Limits heap growth after a full collection to `percent`. By default V8 allows up to four times the live size. */
export function limitHeapGrowth(percent: number): void {
  if (!isFlagSet(HEAP_GROWTH_FLAG)) setFlagsFromString(`${HEAP_GROWTH_FLAG}=${percent}`);
}

/** Limits heap growth and the size of the young generation, which by default reaches 190 MB. */
export function configureServerHeap(): void {
  // V8 sizes the young generation at startup, so the process re-executes itself with the flag.
  // Windows has no execve, and execve would close the IPC channel of a forked process.
  if (!isFlagSet(SEMI_SPACE_FLAG) && process.platform !== "win32" && !process.send) {
    // An idle process would shrink it to 1 MB, and then promote the requests of the next burst to the old generation.
    const flags = [SEMI_SPACE_FLAG, MIN_SEMI_SPACE_FLAG].map((flag) => `${flag}=${SEMI_SPACE_MB}`);
    const args = [process.execPath, ...process.execArgv, ...flags, ...process.argv.slice(1)];
    process.execve!(process.execPath, args, process.env);
  }
  // The main thread's heap is already sized. The flags would override the `resourceLimits` of worker threads.
  setFlagsFromString(`${SEMI_SPACE_FLAG}=0 ${MIN_SEMI_SPACE_FLAG}=0`);
  limitHeapGrowth(70);
  // A batch's objects survive one minor collection, so V8 would start allocating them in the old generation. There,
  // unreachable ones retain their requests until the next major collection.
  setFlagsFromString("--no-allocation-site-pretenuring");
}
