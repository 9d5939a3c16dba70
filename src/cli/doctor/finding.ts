/** `fail`: Warden cannot run or cannot meet a guarantee. `warn`: Warden runs, but an operator should investigate. */
export type CheckResult = { status: "ok" | "warn" | "fail"; message: string };

export type Finding = { check: string } & CheckResult;

export const createOkResult = (message: string): CheckResult => ({ status: "ok", message });
export const createWarning = (message: string): CheckResult => ({ status: "warn", message });
export const createFailure = (message: string): CheckResult => ({ status: "fail", message });
