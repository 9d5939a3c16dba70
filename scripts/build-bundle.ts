// Compiles rego/ into bundles/. The file is not rewritten when it already contains this build.
import { readFile, rename, writeFile } from "node:fs/promises";
import { compileBundle, packBundle, SHIPPED_BUNDLE, SHIPPED_POLICY, unpackBundle } from "../src/policy/bundle/index.ts";
import { readPolicyDirectory } from "../src/policy/directory.ts";

const bundle = await compileBundle(await readPolicyDirectory(SHIPPED_POLICY));
const packed = await packBundle(bundle);
const repacked = await readFile(SHIPPED_BUNDLE)
  .then(unpackBundle)
  .then(packBundle)
  .catch(() => undefined);
if (!repacked?.equals(packed)) {
  await writeFile(`${SHIPPED_BUNDLE}.new`, packed);
  await rename(`${SHIPPED_BUNDLE}.new`, SHIPPED_BUNDLE);
}
console.log(`${SHIPPED_BUNDLE} is version ${bundle.version}.`);
