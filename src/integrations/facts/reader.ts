import type { Json } from "../../shared/json.ts";
import type { ParameterValue } from "./parameters.ts";

export type ParameterValues = ReadonlyMap<string, ParameterValue>;

/** The transport of a fact source, such as HTTP or SQL. */
export interface SourceReader {
  /** `record` is absent if the source has no match. `ageMs` is the time that the response spent in upstream caches. */
  read(values: ParameterValues): Promise<{ record?: Json; ageMs?: number }>;
  /** Throws if the source is unreachable or its query is invalid. */
  probe(): Promise<void>;
  close?(): Promise<void>;
}
