import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** The directory that contains package.json. This module is two levels below it in src/shared and in dist/cli. */
export const PACKAGE_ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** The version of the installed package. */
export const RELEASE = (createRequire(import.meta.url)("../../package.json") as { version: string }).version;
