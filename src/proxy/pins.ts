import type { Tool } from "@modelcontextprotocol/server";
import { hash } from "node:crypto";
import { toCanonicalJson } from "../shared/json.ts";

/** Some servers compute a default time at startup, which would otherwise change the pin on every restart. */
const DEFAULT_TIME = /(?<=[{,]"default":)"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)?"/g;

/** Hashes every part of a tool's definition that a model reads or that changes how the proxy treats the tool. */
export function computePin({ name, title, description, inputSchema, outputSchema, annotations }: Tool): string {
  const definition = { name, title, description, inputSchema, outputSchema, annotations };
  return `sha256:${hash("sha256", toCanonicalJson(definition).replace(DEFAULT_TIME, '"time"'))}`;
}
