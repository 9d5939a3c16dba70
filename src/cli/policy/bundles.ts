import { createPrivateKey } from "node:crypto";
import { readFile } from "node:fs/promises";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { packBundle, signBundle, unpackBundle, type Bundle } from "../../policy/bundle/index.ts";
import { fetchApi } from "../api.ts";

export const ADMIN_ROLE_OPTIONS = { role: "admin" } as const;

export async function fetchBundle(version: string): Promise<Bundle> {
  const response = await fetchApi(
    "GET",
    `/v1/policy/versions/${encodeURIComponent(version)}/bundle`,
    ADMIN_ROLE_OPTIONS,
  );
  return unpackBundle(new Uint8Array(await response.arrayBuffer()));
}

/** Packs `bundle`. With `keyFile`, first signs it with that PEM private key. */
export async function packAndSignBundle(bundle: Bundle, keyFile: string | undefined): Promise<Buffer> {
  if (keyFile === undefined) return packBundle(bundle);
  const key = await readFile(keyFile)
    .then(createPrivateKey)
    .catch((cause: unknown) => {
      throw new WardenError(
        "invalid_key",
        `${keyFile} is not a PEM private key: ${getErrorMessage(cause)}`,
        "invalid",
        {
          cause,
        },
      );
    });
  return packBundle(await signBundle(bundle, key));
}
