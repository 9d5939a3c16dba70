import type { Bundle } from "../../policy/bundle/index.ts";
import { OPA_VERSION } from "../../policy/compiler/opa.ts";
import { hasSameRules } from "../../policy/compiler/provenance.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";

/**
 * Checks a `draft` whose WASM could not be compared with its Rego. A sole admin can publish any rule anyway. With a
 * second admin, the first could show harmless Rego and activate other WASM, so such a draft is refused unless its rules
 * are already active or a configured key signed it.
 */
export async function checkUnverifiedRules(
  { journal, bundles, verifyBundleSignature }: Dependencies<"journal" | "bundles" | "verifyBundleSignature">,
  draft: Bundle,
): Promise<void> {
  const { version, settings } = await journal.readActivePolicy();
  if (!settings.publishing.second_admin) return;
  if ((await verifyBundleSignature(draft)) || hasSameRules(await bundles.fetch(version), draft)) return;
  const message = `The second admin reviews the bundle's Rego, and without opa the service cannot check that policy.wasm was compiled from it. Install opa ${OPA_VERSION} on the service's PATH, or set WARDEN_BUNDLE_KEY and publish a signed bundle.`;
  throw new WardenError("invalid_bundle", message);
}
