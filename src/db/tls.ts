import { readFileSync } from "node:fs";
import { getCACertificates } from "node:tls";
import type pg from "pg";
import { WardenError } from "../shared/errors.ts";

/** Returns the driver's options for `url`. The driver lacks libpq's `sslrootcert=system`, so that is resolved here. */
export function resolveConnectionOptions(url: string): Pick<pg.PoolConfig, "connectionString" | "ssl"> {
  const queryIndex = url.includes("?") ? url.indexOf("?") : url.length;
  const parameters = new URLSearchParams(url.slice(queryIndex));
  if (parameters.get("sslrootcert") !== "system")
    return { connectionString: `${url}${url.includes("?") ? "&" : "?"}uselibpqcompat=true` };

  const mode = parameters.get("sslmode") ?? "verify-full";
  if (mode !== "verify-full") {
    const message = `sslrootcert=system needs sslmode=verify-full, not sslmode=${mode}: a public authority issues certificates to anyone.`;
    throw new WardenError("invalid_config", message);
  }
  const [cert, key] = [parameters.get("sslcert"), parameters.get("sslkey")].map((path) =>
    path === null ? undefined : readFileSync(path, "utf8"),
  );
  // With any of these in the URL, the driver would replace the `ssl` option.
  for (const name of ["ssl", "sslmode", "sslrootcert", "sslcert", "sslkey"]) parameters.delete(name);
  // A minimal container image has no system store, so Node's own authorities are included.
  const ca = [...getCACertificates("system"), ...getCACertificates("default")];
  return { connectionString: `${url.slice(0, queryIndex)}?${parameters.toString()}`, ssl: { ca, cert, key } };
}
