import { selectPermittedTools } from "../gate/access.ts";
import type { Identity } from "../gate/call.ts";
import type { Json, JsonObject } from "../shared/json.ts";
import { isObject } from "../shared/json.ts";
import type { Settings } from "../gate/settings.ts";
import type { Keys } from "../identity/index.ts";
import { issueCredential, issueToken, MAX_CREDENTIAL_TTL_S } from "../identity/index.ts";

function createSampleValue(schema: Json | undefined): Json {
  if (!isObject(schema)) return "example";
  if (Array.isArray(schema.enum)) return schema.enum[0] ?? null;
  const type = Array.isArray(schema.type) ? schema.type[0] : schema.type;
  if (type === "number" || type === "integer") return 1;
  if (type === "boolean") return true;
  if (type === "array") return [];
  if (type !== "object") return "example";
  const properties = (schema.properties ?? {}) as JsonObject;
  return Object.fromEntries(
    ((schema.required ?? []) as string[]).map((name) => [name, createSampleValue(properties[name])]),
  );
}

/** Chooses a read call that the policy permits. If there is none, chooses any call, since a denial is also a decision. */
function chooseExampleCall(settings: Settings, run: string): { identity: Identity; tool: string; args: Json } {
  const agentClasses = Object.keys(settings.agents).slice(0, 20);
  const principals = Object.keys(settings.principals).slice(0, 20);
  const surfaces = [...new Set(Object.values(settings.tools).map(({ surface }) => surface))];
  const identities = (agentClasses.length > 0 ? agentClasses : ["example"]).flatMap((agent_class) =>
    (principals.length > 0 ? principals : ["example"]).flatMap((principal) =>
      surfaces.map((surface) => ({ agent: "example-agent", agent_class, principal, surface, run })),
    ),
  );
  for (const identity of identities) {
    const readTool = selectPermittedTools(settings, identity, () => undefined).find(([, { tier }]) => tier === "read");
    if (readTool) return { identity, tool: readTool[0], args: createSampleValue(readTool[1].args) };
  }
  const identity = identities[0] ?? {
    agent: "example-agent",
    agent_class: "example",
    principal: "example",
    surface: "example",
    run,
  };
  const [tool = "example", definition] = Object.entries(settings.tools)[0] ?? [];
  return { identity, tool, args: definition ? createSampleValue(definition.args) : {} };
}

/** Formats a curl command that requests a first decision. Its token and credential expire after `MAX_CREDENTIAL_S`. */
export async function formatWelcomeMessage(url: string, keys: Keys, settings: Settings): Promise<string> {
  const { identity, tool, args } = chooseExampleCall(settings, `example-${Date.now()}`);
  const token = await issueToken(keys, {
    subject: "example",
    roles: ["tool-server"],
    surface: identity.surface,
    ttlS: MAX_CREDENTIAL_TTL_S,
  });
  const { credential } = await issueCredential(keys, identity);
  const body = JSON.stringify({ tool, args, credential }).replaceAll("'", String.raw`\u0027`);
  const curl = `curl -s ${url}/v1/decide -H 'Content-Type: application/json' -H 'Authorization: Bearer ${token}' -d '${body}'`;
  return `\nFor a first decision, paste this into another terminal within 15 minutes:\n\n${curl}\n\n"warden console" prints a link to the web console.`;
}
