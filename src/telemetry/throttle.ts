const MIN_INTERVAL_MS = 1000;

/** Limits `logError` to one call a second. During an outage every attempt fails, and more lines add no information. */
export function throttleErrorLog(logError: (error: unknown) => void): (error: unknown) => void {
  let lastLoggedAtMs = 0;
  return (error) => {
    if (Math.abs(Date.now() - lastLoggedAtMs) < MIN_INTERVAL_MS) return;
    lastLoggedAtMs = Date.now();
    logError(error);
  };
}
