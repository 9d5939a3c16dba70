/** Polls `getValue` until it returns a truthy value, and returns that value. */
export async function waitUntil<T>(getValue: () => T | Promise<T>, timeoutMs = 60_000): Promise<NonNullable<T>> {
  let lastError: unknown;
  for (
    const deadline = Date.now() + timeoutMs;
    Date.now() < deadline;
    await new Promise((resolve) => setTimeout(resolve, 100))
  ) {
    try {
      const value = await getValue();
      if (value) return value;
    } catch (error) {
      lastError = error;
    }
  }
  throw new Error(`The condition was not met within ${timeoutMs} ms: ${getValue.toString()}`, { cause: lastError });
}

/** Waits until the assertions in `check` hold. */
export function waitForAssertions(check: () => unknown, timeoutMs?: number) {
  return waitUntil(async () => (await check(), true), timeoutMs);
}
