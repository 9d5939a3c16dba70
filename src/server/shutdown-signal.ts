const SHUTDOWN_TIMEOUT_MS = 20_000;

/**
 * Resolves on SIGTERM or SIGINT. If the process is still running `SHUTDOWN_TIMEOUT_MS` later, it exits with code 1.
 * That loses no data, because every event is durable before its response is sent.
 */
export function waitForShutdownSignal(): Promise<void> {
  return new Promise((resolve) => {
    const handleSignal = (): void => {
      setTimeout(() => process.exit(1), SHUTDOWN_TIMEOUT_MS).unref();
      resolve();
    };
    process.on("SIGTERM", handleSignal).on("SIGINT", handleSignal);
  });
}
