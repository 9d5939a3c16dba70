import type { Identity } from "./call.ts";
import { getOwnProperty } from "../shared/json.ts";
import type { Settings, Tool } from "./settings.ts";
import { listNamedTools, listOperations } from "./variants.ts";

/** Lists the tools that `identity` has a scope for. This authorizes nothing: the rules evaluate each call. */
export function selectPermittedTools(
  { agents, principals, bounded_scopes, tools }: Settings,
  identity: Identity,
  getEntitlements: (tool: string) => string[] | undefined,
): [string, Tool][] {
  const grantsScope = (scopes: string[], scope: string): boolean =>
    scopes.some((heldScope) => heldScope === scope || getOwnProperty(bounded_scopes, heldScope)?.grants === scope);
  const classScopes = Object.keys(getOwnProperty(agents, identity.agent_class) ?? {});
  const principalScopes = Object.keys(getOwnProperty(principals, identity.principal) ?? {});
  const isPermitted = ([key, { scope }]: [string, Tool]): boolean =>
    grantsScope(classScopes, scope) && grantsScope(getEntitlements(key) ?? principalScopes, scope);
  return listNamedTools({ tools }).filter(
    ([name, { surface }]) => surface === identity.surface && listOperations({ tools }, name).some(isPermitted),
  );
}
