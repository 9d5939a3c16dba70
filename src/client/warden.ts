import { Api } from "./api.ts";
import { Guard, type Call, type Execute, type Guarded } from "./guard.ts";
import { Outbox } from "./outbox.ts";
import type { Connection } from "./transport.ts";

/** The key of a client's `Guard`, which the adapters use to decide and execute in separate steps. */
export const GUARD = Symbol("guard");

type PerCall = "credential" | "key" | "evidence" | "signal" | "traceparent";
export type ToolOptions<Args, Value> = Omit<Call<Args, Value>, PerCall | "tool" | "args">;
export type CallOptions = Pick<Call<unknown, unknown>, PerCall | "waitMs">;

export class Warden extends Api {
  readonly [GUARD]: Guard;

  constructor(connection: Connection = {}) {
    super(connection);
    this[GUARD] = new Guard(this, new Outbox(this, connection));
  }

  /** Runs `execute` at most once, and only on an allow. If this method throws, `execute` did not run. */
  async run<Args, Value>(call: Call<Args, Value>, execute: Execute<Args, Value>): Promise<Guarded<Value>> {
    return this[GUARD].completeCall(call, await this[GUARD].decideCall(call), execute);
  }

  /** Wraps a tool function, so that every call of it goes through `run`. */
  guard<Args, Value>(
    tool: string,
    execute: Execute<Args, Value>,
    options: ToolOptions<Args, Value> = {},
  ): (args: Args, call: CallOptions) => Promise<Guarded<Value>> {
    return (args, call) => this.run({ ...options, ...call, tool, args }, execute);
  }
}
