import { stripTypeScriptTypes } from "node:module";

/** The jest transform. It replaces types with whitespace, as `node file.ts` does, so positions need no source map. */
export default {
  process: (source) => ({ code: stripTypeScriptTypes(source) }),
};
