import type { CallToolResult } from "@modelcontextprotocol/server";
import { NotExecuted } from "../client/index.ts";
import { resolveJsonPointer, toCanonicalJson, type Json, type JsonObject } from "../shared/json.ts";
import { listLookupDependencies, type Lookup, type ToolConfig } from "./config.ts";
import { isConstant, resolveField, setAtPath, toArgumentPath, toScalarText, type FieldScope } from "./fields.ts";
import { indexRecords, listRecords, parseResponse } from "./records.ts";
import { getMatchableText, isErrorResponse } from "./result-status.ts";
import type { Upstream } from "./upstream.ts";

const LOOKUP_TIMEOUT_MS = 10_000;
const MAX_BATCH_ITEMS = 1000;
const MAX_CONCURRENT_ITEMS = 8;

/** Fetches a call's facts by calling the upstream server's tools. Returns undefined if no lookup is configured. */
export async function lookUpFacts(
  upstream: Upstream,
  config: ToolConfig,
  args: JsonObject,
): Promise<JsonObject | undefined> {
  if (!config.facts && !config.items?.facts) return undefined;
  const reader = new FactReader(upstream, config, args);
  const facts = await reader.readFacts(config.facts ?? {}, args);
  const items = config.items && resolveJsonPointer(args, config.items.over);
  // Warden denies a batch that is not an array or is too large, so its items need no lookups.
  if (!config.items?.facts || !Array.isArray(items) || items.length > MAX_BATCH_ITEMS) return facts;

  const itemLookups = config.items.facts;
  const itemFacts: JsonObject[] = [];
  const remainingItems = items.entries();
  const readRemainingItems = async (): Promise<void> => {
    for (const [index, item] of remainingItems) itemFacts[index] = await reader.readFacts(itemLookups, item);
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_ITEMS }, readRemainingItems));
  return { ...facts, items: itemFacts };
}

/** Runs the lookups of one call. Lookups with the same tool and arguments share one request. */
class FactReader {
  readonly #upstream: Upstream;
  readonly #config: ToolConfig;
  readonly #args: JsonObject;
  readonly #asOf = new Date().toISOString();
  readonly #responses = new Map<string, Promise<CallToolResult | undefined>>();
  #failure: NotExecuted | undefined;

  constructor(upstream: Upstream, config: ToolConfig, args: JsonObject) {
    this.#upstream = upstream;
    this.#config = config;
    this.#args = args;
  }

  /** `source` is the call's arguments, or one item of a batch. */
  async readFacts(lookupsByFact: Record<string, Lookup[]>, source: Json): Promise<JsonObject> {
    const scope: FieldScope = { source, args: this.#args, facts: {}, exponents: this.#config.exponents };
    const pendingFacts = new Map<string, Promise<void>>();
    for (const [name, lookups] of Object.entries(lookupsByFact)) {
      const dependencies = lookups.flatMap(listLookupDependencies).flatMap((other) => pendingFacts.get(other) ?? []);
      const readFact = async (): Promise<void> => {
        await Promise.all(dependencies);
        scope.facts[name] = await this.#readFact(name, lookups, scope);
      };
      pendingFacts.set(name, readFact());
    }
    await Promise.all(pendingFacts.values());
    return scope.facts;
  }

  async #readFact(name: string, lookups: Lookup[], scope: FieldScope): Promise<JsonObject | undefined> {
    let notFoundFact: JsonObject | undefined;
    // Alternatives may name tools of different versions of the server. If it has none of them, the first one fails.
    const availableLookups = lookups.filter(({ tool }) => tool === undefined || this.#upstream.getTool(tool));
    for (const lookup of availableLookups.length > 0 ? availableLookups : lookups) {
      const query = buildQuery(lookup, scope);
      if (!query) continue;
      const record = lookup.tool === undefined ? scope.source : await this.#findRecord(name, lookup, query, scope);
      const fields = Object.entries(lookup.fields).map(([key, field]) => {
        return { key, field, value: resolveField(field, { ...scope, source: record }) };
      });
      const variableFields = fields.filter(({ field }) => !isConstant(field));
      const hasAnyField = variableFields.some(({ value }) => value != null);
      const isFound = lookup.tool === undefined ? hasAnyField || variableFields.length === 0 : record !== undefined;
      if (!isFound) {
        notFoundFact = lookup.not_found ?? (name === "payee" ? { exists: false } : undefined);
        continue;
      }
      const exists = hasAnyField || lookup.tool === undefined;
      const impliedFields = name === "payee" ? { exists } : name === "account" ? { as_of: this.#asOf } : {};
      return { ...impliedFields, ...Object.fromEntries(fields.map(({ key, value }) => [key, value])) };
    }
    return notFoundFact;
  }

  /** Returns undefined if the record does not exist, and null if the response has no data. */
  async #findRecord(name: string, lookup: Lookup, query: JsonObject, scope: FieldScope): Promise<Json | undefined> {
    const { tool = "", find, format } = lookup;
    for (let page = 1; page <= (find?.page_arg === undefined ? 1 : find.max_pages); page++) {
      const pageQuery = find?.page_arg === undefined ? query : setAtPath(query, toArgumentPath(find.page_arg), page);
      const response = await this.#fetchResponse(name, tool, pageQuery);
      if (!response) return undefined;
      const data = parseResponse(response, format);
      if (!find) return (format === "lines" ? listRecords(data)[0] : data) ?? null;
      const records = listRecords(data, find.in);
      const matches = indexRecords(records, find.where)(scope);
      if (matches.length > 1) throw new NotExecuted(`The ${name} is ambiguous: ${tool} returned several matches.`);
      if (matches.length === 1 || records.length === 0) return matches[0];
    }
    return undefined;
  }

  #fetchResponse(name: string, tool: string, query: JsonObject): Promise<CallToolResult | undefined> {
    return this.#responses.getOrInsertComputed(toCanonicalJson([tool, query]), async () => {
      if (this.#failure) throw this.#failure;
      const result = await this.#upstream.call(tool, query, LOOKUP_TIMEOUT_MS).catch(() => undefined);
      if (result && !isErrorResponse(result)) return result;
      if (result && this.#config.not_found_when?.test(getMatchableText(result))) return undefined;
      // Continuing without the fact would skip a check, because a reference is checked only when its fact is present.
      throw (this.#failure ??= new NotExecuted(`The ${name} could not be looked up with ${tool}.`));
    });
  }
}

/** Returns undefined unless every argument that comes from the call is a string or a number: it is not yet validated. */
function buildQuery({ args }: Lookup, scope: FieldScope): JsonObject | undefined {
  let query: JsonObject = {};
  for (const [name, field] of Object.entries(args)) {
    const value = resolveField(field, scope);
    if (!isConstant(field) && toScalarText(value) === undefined) return undefined;
    query = setAtPath(query, toArgumentPath(name), value);
  }
  return query;
}
