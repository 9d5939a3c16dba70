import { z } from "zod";
import { isObject } from "../../shared/json.ts";
import type { Json } from "../../shared/json.ts";
import { OutboundError } from "../outbound/request.ts";
import { listSourceParameters } from "./config.ts";
import type { SourceConfig } from "./config.ts";
import { createHttpReader } from "./http.ts";
import type { SourceReader, ParameterValues } from "./reader.ts";
import { TtlCache } from "./ttl-cache.ts";
import { createSqlReader } from "./sql.ts";

export interface SourceResult {
  record?: Json;
  readMs: number;
}

/** The source's data is older than its `max_age`. */
export class StaleFactError extends OutboundError {}

const MAX_CACHED = 2000;
const MAX_DEPTH = 16;
const MAX_CLOCK_SKEW_MS = 5000;
const Instant = z.iso.datetime({ offset: true });

export class Source {
  readonly name: string;
  readonly config: SourceConfig;
  readonly parameters: string[];
  readonly reader: SourceReader;
  readonly #cache: TtlCache<SourceResult>;

  constructor(name: string, config: SourceConfig) {
    const { http, sql, timeout, cache } = config;
    const reader = http ? createHttpReader(http, timeout) : sql && createSqlReader(sql, timeout);
    if (!reader) throw new TypeError(`The source "${name}" has neither "http" nor "sql".`);
    this.name = name;
    this.config = config;
    this.parameters = listSourceParameters(config);
    this.reader = reader;
    this.#cache = new TtlCache(cache, MAX_CACHED);
  }

  async read(values: ParameterValues): Promise<SourceResult> {
    const reading = await this.#cache.get(JSON.stringify([...values.values()]), async () => {
      const requestedMs = Date.now();
      const { record, ageMs = 0 } = await this.reader.read(values);
      checkShape(record, 0);
      return { record, readMs: requestedMs - ageMs };
    });
    this.#checkAge(reading);
    return reading;
  }

  #checkAge({ record, readMs }: SourceResult): void {
    const asOf = isObject(record) ? record.as_of : undefined;
    if (asOf !== undefined && !Instant.safeParse(asOf).success) {
      throw new OutboundError("returned an as_of that is not an ISO 8601 time with a zone");
    }
    const asOfMs = typeof asOf === "string" ? Date.parse(asOf) : readMs;
    if (asOfMs > Date.now() + MAX_CLOCK_SKEW_MS) throw new OutboundError("returned an as_of that is in the future");
    const ageMs = Date.now() - Math.min(asOfMs, readMs);
    if (ageMs > this.config.max_age) {
      throw new StaleFactError(
        `returned data that is ${Math.ceil(ageMs / 1000)} s old, but max_age is ${this.config.max_age / 1000} s`,
      );
    }
  }
}

/** Applies the limits on facts in a request: the policy engine rejects lone surrogates, and numbers must be exact. */
function checkShape(value: Json | undefined, depth: number): void {
  if (typeof value === "string" && !value.isWellFormed()) throw new OutboundError("responded with malformed Unicode");
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new OutboundError("responded with a number too large to read exactly, which it should send as a string");
  }
  if (typeof value !== "object" || value === null) return;
  if (depth === MAX_DEPTH) throw new OutboundError(`responded with JSON nested more than ${MAX_DEPTH} deep`);
  for (const child of Object.entries(value).flat()) checkShape(child, depth + 1);
}
