import { createPublicKey, type KeyObject } from "node:crypto";
import { readFile } from "node:fs/promises";
import { verifyBundle, type Bundle } from "../../policy/bundle/index.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";

/** Rejects if public keys are configured and none of them signed `bundle`. Resolves to whether one signed it. */
export type BundleVerifier = (bundle: Bundle) => Promise<boolean>;

async function readPublicKeys(keyFile: string): Promise<KeyObject[]> {
  try {
    const pemBlocks = (await readFile(keyFile, "utf8")).match(/-----BEGIN[^]+?-----END [\w ]+-----/g);
    if (!pemBlocks) throw new Error(`${keyFile} has no PEM block.`);
    return pemBlocks.map((block) => createPublicKey(block));
  } catch (error) {
    const message = `WARDEN_BUNDLE_KEY must name a PEM file of public keys. ${getErrorMessage(error)}`;
    throw new WardenError("invalid_config", message);
  }
}

/** Without `keyFile`, the verifier accepts every bundle. */
export async function createBundleVerifier(keyFile: string | undefined): Promise<BundleVerifier> {
  const publicKeys = keyFile === undefined ? undefined : await readPublicKeys(keyFile);
  return async (bundle) => {
    if (publicKeys) await verifyBundle(bundle, publicKeys);
    return publicKeys !== undefined;
  };
}
