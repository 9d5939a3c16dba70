export type { RecordAnswer, RecordRequest } from "./api.ts";
export { NotExecuted, NoVerdict } from "./errors.ts";
export { explain } from "./explain.ts";
export { guardRoute, type Allowed, type RouteOptions } from "./adapters/express.ts";
export type { Call, Execute, Execution, Facts, Guarded } from "./guard.ts";
export type { Connection } from "./transport.ts";
export { Warden, type CallOptions, type ToolOptions } from "./warden.ts";
export type * from "./wire.ts";
