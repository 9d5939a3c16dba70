import { decodeJwt } from "jose";
import { LRUCache } from "lru-cache";
import type { ToolListing, Warden } from "../client/index.ts";
import { matchesCondition } from "../shared/condition.ts";
import type { JsonObject } from "../shared/json.ts";
import { UNLISTED_TOOL } from "../shared/unlisted-tool.ts";

/** The cached list of tools that one credential may use. The proxy uses it to build a request, never instead of a decision. */
export interface Grant {
  principal: string;
  run: string;
  policyVersion: string;
  tools: Map<string, ToolListing>;
  /** The names of all tools in the policy. Set only if the credential may use `UNLISTED_TOOL`. */
  policyTools: Set<string> | undefined;
}

/** With `args`, uses the tier of the variant that matches them. */
export function isWrite(listing: ToolListing, args?: JsonObject): boolean {
  const { tier } = (args && listing.variants?.find(({ when }) => matchesCondition(when, args))) ?? listing;
  return tier !== "read" && tier !== "draft";
}

/** Returns the name of the policy entry that applies to the server's tool `name`. */
export function getPolicyToolName({ policyTools }: Grant, name: string): string {
  return policyTools && !policyTools.has(name) ? UNLISTED_TOOL : name;
}

export class Grants {
  readonly #warden: Warden;
  readonly #cache = new LRUCache<string, Grant>({ max: 10_000 });
  readonly #onPolicyChanged: () => void;
  #policyVersion: string | undefined;

  constructor(warden: Warden, onPolicyChanged: () => void) {
    this.#warden = warden;
    this.#onPolicyChanged = onPolicyChanged;
  }

  async get(credential: string): Promise<Grant> {
    const grant = this.#cache.get(credential);
    return grant && grant.policyVersion === this.#policyVersion ? grant : this.refresh(credential);
  }

  async refresh(credential: string): Promise<Grant> {
    const {
      tools,
      run,
      policy_version: policyVersion,
      policy_tools: policyTools,
    } = await this.#warden.tools(credential);
    // Warden has just verified these claims.
    const { sub = "", exp = 0 } = decodeJwt(credential);
    const grant = {
      principal: sub,
      run,
      policyVersion,
      tools: new Map(tools.map((tool) => [tool.name, tool])),
      policyTools: policyTools && new Set(policyTools),
    };
    const hasNewVersion = this.#policyVersion !== undefined && this.#policyVersion !== policyVersion;
    this.#policyVersion = policyVersion;
    this.#cache.set(credential, grant, { ttl: Math.max(1, Math.floor(exp * 1000 - Date.now())) });
    if (hasNewVersion) this.#onPolicyChanged();
    return grant;
  }
}
