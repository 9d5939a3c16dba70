/** Connection, resource and shutdown errors: SQLSTATE classes, Node's error codes, and the pg driver's own messages. */
const OUTAGE =
  /^(08|53|57|25P03|ECONN|EPIPE|ETIMEDOUT|ENOENT|EAI_AGAIN|ENOTFOUND|EHOSTUNREACH)|^(Connection terminated|Query read timeout|timeout exceeded)/;

/** Whether `thrown` means that the database is unreachable or out of resources, so that a retry may succeed. */
export function isDatabaseOutage(thrown: unknown): boolean {
  const { code, message } = Object(thrown) as { code?: unknown; message?: unknown };
  return OUTAGE.test(String(code ?? message));
}
