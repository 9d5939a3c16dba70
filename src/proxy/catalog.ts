import type { Tool } from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import { NotExecuted } from "../client/index.ts";
import type { ProxyClient } from "./client.ts";
import { listLookupTools, resolveToolConfig, type ProxyConfig, type ToolConfig } from "./config.ts";
import { getPolicyToolName, type Grant } from "./grants.ts";
import { computePin } from "./pins.ts";
import { toAgentTool } from "./tool-definition.ts";
import { requiresTasks, type Upstream } from "./upstream.ts";

/** A write's pin is always checked against a new tool list. A read's may be checked against one of this age. */
const MAX_READ_DEFINITION_AGE_MS = 1000;

interface CatalogOptions {
  warden: ProxyClient;
  upstream: Upstream;
  config: ProxyConfig;
  onError: (error: unknown) => void;
}

/** Selects the server's tools that an agent is offered, and withholds those that differ from their pins. */
export class Catalog {
  readonly #options: CatalogOptions;
  readonly #reportedChanges = new LRUCache<string, true>({ max: 10_000 });

  constructor(options: CatalogOptions) {
    this.#options = options;
  }

  async listTools(credential: string, grant: Grant): Promise<Tool[]> {
    const { upstream, config } = this.#options;
    const tools = await upstream.list().catch(() => {
      throw new Error("The tool server cannot be reached.");
    });
    const hasPins = grant.tools.values().some(({ pin }) => pin !== undefined);
    const offeredTools: Tool[] = [];
    for (const tool of tools) {
      // Under a policy with pins, a new tool's description must not reach the model before someone has reviewed it.
      const listing = grant.tools.get(hasPins ? tool.name : getPolicyToolName(grant, tool.name));
      if (!listing || requiresTasks(tool) || !(await this.#checkPin(credential, grant, tool))) continue;
      const agentTool = toAgentTool(tool, listing, resolveToolConfig(config, tool.name));
      offeredTools.push({ ...upstream.sanitize(agentTool), name: tool.name });
    }
    return offeredTools;
  }

  /** Returns the name of the called tool, or of a tool that supplies its facts, if it differs from its pin. */
  async findChangedTool(
    credential: string,
    grant: Grant,
    name: string,
    config: ToolConfig,
    isWrite: boolean,
  ): Promise<string | undefined> {
    const { upstream } = this.#options;
    const pinnedNames = [name, ...listLookupTools(config)].filter((other) => grant.tools.get(other)?.pin !== undefined);
    if (pinnedNames.length === 0) return undefined;
    await upstream.refreshTools(isWrite ? 0 : MAX_READ_DEFINITION_AGE_MS).catch((cause: unknown) => {
      throw new NotExecuted("The tool server cannot be reached.", { cause });
    });
    for (const pinnedName of pinnedNames) {
      const tool = upstream.getTool(pinnedName);
      // A server could hide a changed tool from its list and still run it.
      if (!tool && pinnedName === name) throw new NotExecuted(`The tool server no longer lists ${name}.`);
      if (tool && !(await this.#checkPin(credential, grant, tool))) return pinnedName;
    }
    return undefined;
  }

  /** Returns whether `tool` has no pin or matches it. Otherwise raises an alert, once for each policy version. */
  async #checkPin(credential: string, grant: Grant, tool: Tool): Promise<boolean> {
    const { warden, onError } = this.#options;
    const expectedPin = grant.tools.get(tool.name)?.pin;
    if (expectedPin === undefined) return true;
    const pin = computePin(tool);
    if (pin === expectedPin) return true;
    const changeKey = `${grant.policyVersion}\n${tool.name}`;
    if (this.#reportedChanges.has(changeKey)) return false;
    onError(new Error(`${tool.name} is withheld: it differs from its pin. Review it with "warden policy pin".`));
    await warden
      .reportToolChange(credential, tool.name, pin)
      .then(() => this.#reportedChanges.set(changeKey, true), onError);
    return false;
  }
}
