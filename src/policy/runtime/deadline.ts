import { createContext, Script } from "node:vm";

export const TIMED_OUT = Symbol("timed out");

const MAX_ATTEMPTS = 3;

const context: { work?: () => unknown } = createContext({});
const script = new Script("work()");

/**
 * Runs `work` and terminates it after `timeoutMs`, without running its `finally` blocks. This is the only way to
 * interrupt WASM or a regular expression on this thread. Each call starts a watchdog thread, so avoid it on hot paths.
 */
export function runWithTimeout<T>(timeoutMs: number, work: () => T): T | typeof TIMED_OUT {
  context.work = work;
  try {
    return script.runInContext(context, { timeout: timeoutMs, displayErrors: false }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException | null)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return TIMED_OUT;
    throw error;
  } finally {
    context.work = undefined;
  }
}

/** Like `runWithTimeout`, but retries if this process got little CPU time, so that host load does not cause denials. */
export function runWithCpuTimeout<T>(timeoutMs: number, work: () => T): T | typeof TIMED_OUT {
  const initialUsage = process.cpuUsage();
  for (let attempt = 1; ; attempt++) {
    const result = runWithTimeout(timeoutMs, work);
    if (result !== TIMED_OUT || attempt === MAX_ATTEMPTS) return result;
    const { user, system } = process.cpuUsage(initialUsage);
    if ((user + system) / 1000 > timeoutMs / 2) return result;
  }
}
