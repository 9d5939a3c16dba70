import { createPublicKey, type KeyObject } from "node:crypto";
import { CompactSign, compactVerify } from "jose";
import { WardenError } from "../../shared/errors.ts";
import { toCanonicalJson, getOwnProperty } from "../../shared/json.ts";
import { parseBundleJson, SIGNATURES_PATH, type Bundle } from "./format.ts";
import { createBundleFile } from "./version.ts";

interface SignedFile {
  name: string;
  hash: string;
  algorithm: string;
}

const CURVES: Record<string, string> = { prime256v1: "ES256", secp384r1: "ES384", secp521r1: "ES512" };

/** Returns the JWS algorithms that are valid for `key`. Warden signs with the first one. */
function getAlgorithms(key: KeyObject): [string, ...string[]] {
  if (key.asymmetricKeyType === "rsa") return ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
  if (key.asymmetricKeyType === "ed25519") return ["EdDSA"];
  const algorithm = getOwnProperty(CURVES, key.asymmetricKeyDetails?.namedCurve ?? "");
  if (algorithm !== undefined) return [algorithm];
  throw new WardenError(
    "invalid_key",
    `A bundle key must be RSA, ECDSA on a NIST curve, or Ed25519. This key has the type ${key.asymmetricKeyType ?? key.type}.`,
  );
}

/** OPA canonicalizes JSON files before hashing. Warden stores them in canonical form, so the raw digests are the same. */
function listSignedFiles({ files }: Bundle): SignedFile[] {
  return Object.entries(files)
    .filter(([name]) => name !== SIGNATURES_PATH)
    .map(([name, { sha256 }]) => ({ name, hash: sha256, algorithm: "SHA-256" }));
}

function serializeFileList(files: SignedFile[]): string {
  return toCanonicalJson(files.map(({ name, hash, algorithm }) => [name, hash, algorithm]).sort());
}

export function isSigned({ files }: Bundle): boolean {
  return getOwnProperty(files, SIGNATURES_PATH) !== undefined;
}

/** Returns `bundle` with OPA's `.signatures.json` added. The version does not change. */
export async function signBundle(bundle: Bundle, privateKey: KeyObject, keyId = "default"): Promise<Bundle> {
  const files = listSignedFiles(bundle).sort((a, b) => (a.name < b.name ? -1 : 1));
  const token = await new CompactSign(Buffer.from(JSON.stringify({ files })))
    .setProtectedHeader({ alg: getAlgorithms(privateKey)[0], kid: keyId, typ: "JWT" })
    .sign(privateKey);
  const signatures = await createBundleFile(JSON.stringify({ signatures: [token] }));
  return { version: bundle.version, files: { ...bundle.files, [SIGNATURES_PATH]: signatures } };
}

/** Throws `bundle_not_trusted` unless one of the keys signed exactly these files. */
export async function verifyBundle(bundle: Bundle, keys: readonly KeyObject[]): Promise<void> {
  const createUntrustedError = (reason: string): WardenError =>
    new WardenError("bundle_not_trusted", `Only signed bundles are accepted, and ${reason}.`, "forbidden");
  if (!isSigned(bundle)) throw createUntrustedError("this one has no signature");
  const token = parseBundleJson<{ signatures?: string[] } | null>(bundle, SIGNATURES_PATH)?.signatures?.[0] ?? "";
  for (const key of keys) {
    const publicKey = key.type === "private" ? createPublicKey(key) : key;
    const verified = await compactVerify(token, publicKey, { algorithms: getAlgorithms(key) }).catch(() => undefined);
    if (!verified) continue;
    const { files } = JSON.parse(Buffer.from(verified.payload).toString()) as { files?: SignedFile[] };
    if (Array.isArray(files) && serializeFileList(files) === serializeFileList(listSignedFiles(bundle))) return;
    throw createUntrustedError("this one's files are not those that were signed");
  }
  throw createUntrustedError("no trusted key signed this one");
}
