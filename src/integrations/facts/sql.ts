import pg from "pg";
import type { Json } from "../../shared/json.ts";
import { openPool } from "../../db/database.ts";
import { OutboundError, MAX_RESPONSE_BYTES, createTimeoutError, createTooLargeError } from "../outbound/request.ts";
import type { SqlConfig } from "./config.ts";
import type { SourceReader } from "./reader.ts";

const { INT8, DATE, TIMESTAMP } = pg.types.builtins;

/** Parse these as text: a number would round a 64-bit id, and a Date would apply the local zone to a zoneless time. */
const types = new pg.TypeOverrides();
for (const oid of [INT8, DATE, TIMESTAMP]) types.setTypeParser(oid, String);

const QUERY_CANCELED = "57014";

export function createSqlReader({ url, query, params }: SqlConfig, timeoutMs: number): SourceReader {
  const options = { name: "warden facts", connectTimeoutMs: timeoutMs, queryTimeoutMs: timeoutMs, readOnly: true };
  const pool = openPool(url, options);
  // Wrapping `query` in a subquery restricts it to one SELECT. Two rows are enough to detect an ambiguous result.
  const text = `SELECT * FROM (\n${query.replace(/;$/, "")}\n) AS result LIMIT 2`;
  return {
    async read(values) {
      let timer: NodeJS.Timeout | undefined;
      // The pool applies its timeouts to connecting and querying separately, so enforce `timeoutMs` on the total.
      const deadline = new Promise<never>(
        (_, reject) => (timer = setTimeout(() => reject(createTimeoutError(timeoutMs)), timeoutMs)),
      );
      const pendingResult = pool
        .query({ text, values: params.map((name) => values.get(name)), types })
        .catch(throwQueryError);
      const { rows } = await Promise.race([pendingResult, deadline]).finally(() => clearTimeout(timer));
      if (rows.length > 1) throw new OutboundError("found more than one match");
      if (rows.length === 0) return {};
      const json = JSON.stringify(rows[0]);
      if (Buffer.byteLength(json) > MAX_RESPONSE_BYTES) throw createTooLargeError();
      return { record: JSON.parse(json) as Json };
    },
    async probe() {
      await pool.query({ text: `EXPLAIN ${text}`, values: params.map(() => null) });
    },
    close: () => pool.end(),
  };

  /** The Postgres message may contain role names and data, so it is kept in `cause`, which is only logged. */
  function throwQueryError(cause: Error & { code?: string }): never {
    if (cause.code === QUERY_CANCELED) throw createTimeoutError(timeoutMs);
    const prefix = cause instanceof pg.DatabaseError ? "failed with SQLSTATE" : "could not be reached:";
    throw new OutboundError(`${prefix} ${cause.code ?? "no connection"}`, { cause });
  }
}
