import { isObject } from "../../shared/json.ts";
import { OutboundError, parseJsonResponse, sendRequest } from "../outbound/request.ts";
import type { EntitlementsConfig } from "./config.ts";
import { TtlCache } from "./ttl-cache.ts";

const ENDPOINT = "/access/v1/evaluation";
const MAX_CACHED = 50_000;

/** A client that queries an AuthZEN 1.0 service for the scopes of a principal. */
export class Entitlements {
  readonly #config: EntitlementsConfig;
  readonly #url: string;
  readonly #cache: TtlCache<string[]>;

  constructor(config: EntitlementsConfig) {
    const url = new URL(config.url);
    if (!url.pathname.endsWith(ENDPOINT)) url.pathname = url.pathname.replace(/\/$/, "") + ENDPOINT;
    this.#config = config;
    this.#url = url.href;
    this.#cache = new TtlCache(config.cache, MAX_CACHED);
  }

  /** Returns the `scopes` that `principal` has for `tool`. Sends one request per scope: the batch endpoint is optional. */
  getGrantedScopes(principal: string, tool: string, scopes: string[]): string[] | Promise<string[]> {
    return this.#cache.get(`${principal}\n${tool}\n${scopes.join()}`, async () => {
      const decisions = await Promise.all(scopes.map((scope) => this.evaluate(principal, tool, scope)));
      return scopes.filter((_, index) => decisions[index]);
    });
  }

  /** `payments.initiate` is the action `initiate` on the resource type `payments`. The resource's id is the tool. */
  async evaluate(principal: string, tool: string, scope: string): Promise<boolean> {
    const { headers, subject_type, subject_properties, timeout } = this.#config;
    const dotIndex = scope.lastIndexOf(".");
    const body = JSON.stringify({
      subject: { type: subject_type, id: principal, properties: subject_properties },
      resource: { type: dotIndex < 0 ? "tool" : scope.slice(0, dotIndex), id: tool },
      action: { name: scope.slice(dotIndex + 1) },
    });
    const response = parseJsonResponse(await sendRequest({ url: this.#url, headers, body, timeoutMs: timeout }));
    if (!isObject(response) || typeof response.decision !== "boolean")
      throw new OutboundError("gave no decision of true or false");
    return response.decision;
  }
}
