import { readShadow, startShadow, stopShadow, type Shadow } from "../../analysis/backtest/shadow.ts";
import type { Bundle } from "../../policy/bundle/index.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";

const CATCH_UP_TIMEOUT_MS = 8000;

/** With `wait`, first waits up to `CATCH_UP_TIMEOUT_MS` for the report to cover every call committed so far. */
export async function getShadowReport({ pool }: Dependencies<"pool">, { wait }: { wait: boolean }): Promise<Shadow> {
  const shadow = await readShadow(pool, wait ? CATCH_UP_TIMEOUT_MS : 0);
  if (shadow) return shadow;
  throw new WardenError("no_shadow", 'No draft has been shadowed. "warden policy shadow DIR" starts one.', "not_found");
}

/** Starts evaluating new calls against `bundle` as well as the active policy. It replaces any previous shadow. */
export async function startShadowPolicy(
  { pool, bundles, verifyBundleSignature }: Dependencies<"pool" | "bundles" | "verifyBundleSignature">,
  bundle: Bundle,
  by: string,
): Promise<Shadow> {
  await verifyBundleSignature(bundle);
  await bundles.store(bundle);
  await startShadow(pool, bundle.version, by);
  return getShadowReport({ pool }, { wait: false });
}

/** Lets the shadow catch up, stops it and returns its final report. */
export async function stopShadowPolicy({ pool }: Dependencies<"pool">): Promise<Shadow> {
  await getShadowReport({ pool }, { wait: true });
  await stopShadow(pool);
  return getShadowReport({ pool }, { wait: false });
}
