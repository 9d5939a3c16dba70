/** Warden returned no verdict, so the tool did not run. `code` is `unavailable`, or the code in Warden's problem document. */
export class NoVerdict extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message: string, status: number) {
    super(message);
    this.name = "NoVerdict";
    this.code = code;
    this.status = status;
  }
}

/** Throw this from a tool only if the call certainly had no effect. It releases the call's hold and idempotency key. */
export class NotExecuted extends Error {
  override name = "NotExecuted";
}
