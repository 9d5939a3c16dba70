import type { CollectedFacts, Identity, Reason } from "../../gate/call.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";
import type { Settings, Tool } from "../../gate/settings.ts";
import { OutboundError } from "../outbound/request.ts";
import { readSourcesFile } from "./config.ts";
import type { SourcesFile } from "./config.ts";
import { Entitlements } from "./entitlements.ts";
import type { FactsConfig } from "./env.ts";
import { lookUpFact, toSourceErrorReason, recomputeFigure, getSafeMessage } from "./lookups.ts";
import { isItemParameter, type FactRequest } from "./parameters.ts";
import { readFacts, type FactClient } from "./read-facts.ts";
import { listNamedTools, listOperations, resolveTool } from "../../gate/variants.ts";
import { Source } from "./source.ts";

export type { FactRequest } from "./parameters.ts";

/** Receives a source's error with details that must not be stored in an event. Called at most once a second per source. */
export type OnSourceError = (source: string, detail: string) => void;

/** Runs one query to the source named `source`, for example inside a trace span. */
export type QueryWrapper = <T>(source: string, query: () => Promise<T>) => Promise<T>;

/** The sources and scopes to query for each call to one tool. */
interface LookupPlan {
  /** Keyed by fact name. */
  sources: Map<string, Source>;
  scopes: string[];
}

const REPORT_INTERVAL_MS = 1000;

/**
 * An incoming payment needs no `account`. A source that lists a tool with variants is queried only for the variants that
 * make a payment, if it takes one of the payment's parameters.
 */
function isFactUsed(fact: string, { parameters }: Source, { payment, when }: Tool): boolean {
  if (payment) return fact !== "account" || !payment.direction;
  return !when || !parameters.some((parameter) => parameter === "account" || isItemParameter(parameter));
}

export class Facts {
  readonly #sources: Map<string, Source>;
  readonly #entitlements: Entitlements | undefined;
  readonly #plans = new WeakMap<Tool, LookupPlan>();
  readonly #onError: OnSourceError;
  readonly #wrapQuery: QueryWrapper;
  readonly #reportedMs = new Map<string, number>();

  constructor({ sources, entitlements }: SourcesFile, onError: OnSourceError, wrapQuery: QueryWrapper) {
    this.#sources = new Map(Object.entries(sources).map(([name, config]) => [name, new Source(name, config)]));
    this.#entitlements = entitlements && new Entitlements(entitlements);
    this.#onError = onError;
    this.#wrapQuery = wrapQuery;
  }

  /** Never throws: errors are returned in `problems`. Returns synchronously when no external query is needed. */
  gather(request: FactRequest): CollectedFacts | Promise<CollectedFacts> {
    const { facts } = request;
    if (this.#sources.size === 0 && !this.#entitlements) return { facts };
    const { tool } = resolveTool(request.settings, request.tool, request.args);
    if (!tool) return { facts };
    const plan = this.#plans.get(tool) ?? this.#createPlan(request, tool);
    const entitlements = this.#entitlements?.getGrantedScopes(request.identity.principal, request.tool, plan.scopes);
    if (plan.sources.size > 0 || tool.figures.length > 0 || (entitlements && !Array.isArray(entitlements))) {
      return this.#querySources(request, tool, plan, entitlements);
    }
    return entitlements ? { facts, entitlements } : { facts };
  }

  /** Returns the principal's scopes for each tool and variant of `identity.surface`, or undefined without an authorization service. */
  async getEntitlements(identity: Identity, settings: Settings): Promise<Map<string, string[]> | undefined> {
    const service = this.#entitlements;
    if (!service) return undefined;
    const operations = listNamedTools(settings)
      .filter(([, { surface }]) => surface === identity.surface)
      .flatMap(([name]) => listOperations(settings, name).map(([key, tool]) => ({ name, key, tool })));
    const pendingScopes = operations.map(async ({ name, key, tool }) => {
      const { scopes } = this.#plans.get(tool) ?? this.#createPlan({ tool: name, settings }, tool);
      return [key, await service.getGrantedScopes(identity.principal, name, scopes)] as const;
    });
    return new Map(
      await Promise.all(pendingScopes).catch((error: unknown) => {
        this.#reportError("entitlements", error);
        throw new WardenError(
          "source_unavailable",
          `The authorization service ${getSafeMessage(error)}.`,
          "unavailable",
        );
      }),
    );
  }

  #createPlan({ tool: name, settings }: Pick<FactRequest, "tool" | "settings">, tool: Tool): LookupPlan {
    const sources = new Map<string, Source>();
    for (const source of this.#sources.values()) {
      const { fact, tools } = source.config;
      // A source that lists the tool takes precedence over a source for all payment tools.
      if (fact && (tools ? tools.includes(name) : tool.payment && !sources.has(fact)) && isFactUsed(fact, source, tool))
        sources.set(fact, source);
    }
    const boundedScopes = Object.entries(settings.bounded_scopes).filter(([, { grants }]) => grants === tool.scope);
    const plan = { sources, scopes: [tool.scope, ...boundedScopes.map(([scope]) => scope)] };
    this.#plans.set(tool, plan);
    return plan;
  }

  async #querySources(
    request: FactRequest,
    tool: Tool,
    plan: LookupPlan,
    grantedScopes?: string[] | Promise<string[]>,
  ): Promise<CollectedFacts> {
    const lookup = { request, tool, asOf: new Date().toISOString() };
    const problems: Reason[] = [];
    const queryFact: FactClient["queryFact"] = (source, sourceLookup) =>
      this.#wrapQuery(source.name, () => lookUpFact(source, sourceLookup));
    const toReason: FactClient["toReason"] = (source, error) => {
      const reason = toSourceErrorReason(source.name, error);
      if (reason.code !== "fact_not_found") this.#reportError(source.name, error);
      return reason;
    };
    const [entitlements, { problems: factProblems, ...readings }, recomputed] = await Promise.all([
      Promise.resolve(grantedScopes).catch((error: unknown) => {
        this.#reportError("entitlements", error);
        const message = `The authorization service ${getSafeMessage(error)}. Try again later.`;
        problems.push({ code: "source_unavailable", message, ref: "entitlements" });
        // Return an empty array: with undefined, the rules would fall back to `principals` in policy.yaml.
        return [];
      }),
      readFacts(plan.sources, lookup, { queryFact, toReason }),
      Promise.all(
        tool.figures.map(async (figure) => {
          const source = this.#getFigureSource(figure.source);
          return (
            source &&
            this.#wrapQuery(source.name, () => recomputeFigure(source, figure, lookup)).catch(
              (error: unknown) => void problems.push(toReason(source, error)),
            )
          );
        }),
      ),
    ]);

    const gathered: CollectedFacts = readings;
    problems.push(...factProblems);
    const figures = recomputed.filter((figure) => figure !== undefined);
    if (entitlements) gathered.entitlements = entitlements;
    if (figures.length > 0) gathered.figures = figures;
    if (problems.length > 0) gathered.problems = problems;
    return gathered;
  }

  #getFigureSource(name: string): Source | undefined {
    const source = this.#sources.get(name);
    return source?.config.fact === undefined ? source : undefined;
  }

  #reportError(source: string, error: unknown): void {
    if (Date.now() - (this.#reportedMs.get(source) ?? 0) < REPORT_INTERVAL_MS) return;
    this.#reportedMs.set(source, Date.now());
    this.#onError(source, formatErrorDetail(error));
  }

  /** Returns a message for each tool or figure source that the sources file and the policy disagree about. */
  findMismatches({ tools }: Settings): string[] {
    const unknownTools = [...this.#sources.values()].flatMap(({ name, config }) =>
      (config.tools ?? [])
        .filter((tool) => !getOwnProperty(tools, tool))
        .map((tool) => `The source "${name}" is for the tool ${tool}, which the policy does not have.`),
    );
    const missingSources = Object.entries(tools).flatMap(([tool, { figures }]) =>
      figures
        .filter(({ source }) => !this.#getFigureSource(source))
        .map(({ source }) => `The tool ${tool} needs a source of figures named "${source}", and there is none.`),
    );
    return [...unknownTools, ...missingSources];
  }

  /** Checks connectivity to each source and to the authorization service. */
  probe(): Promise<{ name: string; problem?: string }[]> {
    const probes = [...this.#sources].map(([name, { reader }]): [string, Promise<unknown>] => [name, reader.probe()]);
    if (this.#entitlements)
      probes.push(["entitlements", this.#entitlements.evaluate("warden", "doctor", "warden.probe")]);
    return Promise.all(
      probes.map(([name, probe]) =>
        probe.then(
          () => ({ name }),
          (error: unknown) => ({ name, problem: formatErrorDetail(error) }),
        ),
      ),
    );
  }

  async close(): Promise<void> {
    await Promise.all([...this.#sources.values()].map(async ({ reader }) => reader.close?.()));
  }
}

function formatErrorDetail(error: unknown): string {
  return error instanceof OutboundError && error.cause
    ? `${error.message}: ${getErrorMessage(error.cause)}`
    : getErrorMessage(error);
}

export function openFacts(
  { WARDEN_SOURCES }: FactsConfig,
  onError: OnSourceError = () => {},
  wrapQuery: QueryWrapper = (_, query) => query(),
): Facts {
  return new Facts(WARDEN_SOURCES ? readSourcesFile(WARDEN_SOURCES) : { sources: {} }, onError, wrapQuery);
}
