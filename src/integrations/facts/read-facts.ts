import type { CollectedFacts, FactOrigin, Reason } from "../../gate/call.ts";
import { getBatchArguments, getItemFacts } from "../../gate/payments/batch.ts";
import { isObject, type JsonObject } from "../../shared/json.ts";
import type { lookUpFact, Lookup } from "./lookups.ts";
import { isItemParameter, listRequiredFacts } from "./parameters.ts";
import type { Source } from "./source.ts";

/** The number of items of a batch whose sources are queried at the same time. */
const MAX_CONCURRENT_ITEMS = 16;

type NamedSource = [fact: string, source: Source];

export interface FactClient {
  queryFact: typeof lookUpFact;
  /** Converts the error of a query to a denial reason. */
  toReason: (source: Source, error: unknown) => Reason;
}

interface Readings {
  facts: JsonObject;
  origins: Record<string, FactOrigin>;
  problems: Reason[];
}

/** Queries `sources` for one payment. A source whose parameters are read from another source's fact waits for it. */
async function readSources(sources: NamedSource[], lookup: Lookup, client: FactClient): Promise<Readings> {
  const readings: Readings = { facts: { ...lookup.request.facts }, origins: {}, problems: [] };
  // If a fact has a source, never fall back to the value in the request.
  for (const [name, source] of sources) {
    delete readings.facts[name];
    readings.origins[name] = { origin: source.name };
  }
  let pending = sources;
  while (pending.length > 0) {
    const pendingNames = new Set(pending.map(([name]) => name));
    const ready = pending.filter(([name, { parameters }]) =>
      parameters
        .flatMap((parameter) => listRequiredFacts(parameter, lookup.tool))
        .every((fact) => fact === name || !pendingNames.has(fact)),
    );
    // Sources that depend on each other are queried together, and fail for lack of a parameter.
    const stage = ready.length > 0 ? ready : pending;
    const stageLookup = { ...lookup, request: { ...lookup.request, facts: readings.facts } };
    const results = await Promise.allSettled(stage.map(([, source]) => client.queryFact(source, stageLookup)));
    for (const [index, [name, source]] of stage.entries()) {
      const result = results[index];
      if (result?.status === "rejected") readings.problems.push(client.toReason(source, result.reason));
      else if (result?.value) {
        readings.facts[name] = result.value.fact;
        readings.origins[name] = { origin: source.name, as_of: result.value.as_of };
      }
    }
    pending = pending.filter((entry) => !stage.includes(entry));
  }
  return readings;
}

function isItemSource([name, { parameters }]: NamedSource): boolean {
  return name === "payee" || name === "reference" || (name !== "account" && parameters.some(isItemParameter));
}

/** Queries `sources` for each item, and stores the facts in `readings.facts.items`. */
async function readItemSources(
  sources: NamedSource[],
  lookup: Lookup,
  readings: Readings,
  client: FactClient,
): Promise<void> {
  const items = getBatchArguments(lookup.request.args, lookup.tool.payment) ?? [];
  const { facts } = readings;
  const sentFacts = facts.items ?? items.map(() => ({}));
  // The gate denies a batch whose facts do not line up with its items.
  if (!Array.isArray(sentFacts) || sentFacts.length !== items.length) return;
  const itemFacts = sentFacts.map((entry) => (isObject(entry) ? { ...entry } : {}));
  const queue = itemFacts.entries();
  let isSourceUnavailable = false;
  const readQueuedItems = async (): Promise<void> => {
    for (const [index, entry] of queue) {
      const request = { ...lookup.request, facts: getItemFacts(facts, index), item: items[index] ?? null };
      // The batch is denied already, and each further lookup could wait for the source's timeout.
      const read = isSourceUnavailable ? undefined : await readSources(sources, { ...lookup, request }, client);
      for (const [name] of sources) {
        entry[name] = read?.facts[name];
        // The origin of the batch's fact has the time of its oldest reading.
        const [origin, oldest] = [read?.origins[name], readings.origins[name]?.as_of];
        if (origin && (oldest === undefined || (origin.as_of ?? oldest) < oldest)) readings.origins[name] = origin;
      }
      for (const problem of read?.problems ?? []) {
        readings.problems.push({ ...problem, message: `Item ${index}: ${problem.message}`, item: index });
        isSourceUnavailable ||= problem.code === "source_unavailable";
      }
    }
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_ITEMS }, readQueuedItems));
  readings.facts = { ...facts, items: itemFacts };
  for (const [name] of sources) delete readings.facts[name];
}

async function readBatchSources(sources: NamedSource[], lookup: Lookup, client: FactClient): Promise<Readings> {
  const { request, tool } = lookup;
  const itemSources = sources.filter(isItemSource);
  const sharedSources = sources.filter((entry) => !itemSources.includes(entry));
  // All items have the same account, so the first one gives the parameters of the shared sources.
  const item = getBatchArguments(request.args, tool.payment)?.[0] ?? null;
  const readings = await readSources(sharedSources, { ...lookup, request: { ...request, item } }, client);
  if (Array.isArray(readings.facts.items)) {
    // An item's own fact would take precedence over the shared one that a source gave.
    const removeSharedFacts = (entry: JsonObject): JsonObject =>
      Object.fromEntries(Object.entries(entry).filter(([name]) => !Object.hasOwn(readings.origins, name)));
    readings.facts.items = readings.facts.items.map((entry) => (isObject(entry) ? removeSharedFacts(entry) : entry));
  }
  if (itemSources.length > 0) await readItemSources(itemSources, lookup, readings, client);
  return readings;
}

/** Returns the request's facts, with those that have a source replaced by the source's. */
export async function readFacts(
  sourcesByFact: Map<string, Source>,
  lookup: Lookup,
  client: FactClient,
): Promise<Pick<CollectedFacts, "facts" | "fact_origins"> & { problems: Reason[] }> {
  const isBatch = getBatchArguments(lookup.request.args, lookup.tool.payment) !== undefined;
  const { facts, origins, problems } = await (isBatch ? readBatchSources : readSources)(
    [...sourcesByFact],
    lookup,
    client,
  );
  return sourcesByFact.size > 0 ? { facts, fact_origins: origins, problems } : { facts, problems };
}
