import type { Tool } from "@modelcontextprotocol/client";
import { Document, isMap, isScalar } from "yaml";
import { WardenError } from "../shared/errors.ts";
import { escapeNonAscii, escapeInvisible } from "../shared/text.ts";
import { guessPayment, type Guess, type PaymentGuess } from "./guess-payment.ts";
import { computePin } from "./pins.ts";
import { listToolsAtStartup, Upstream } from "./upstream.ts";

export interface PinnedTool {
  /** With secrets redacted. */
  definition: Tool;
  pin: string;
}

interface DraftedTool extends PinnedTool {
  payment?: PaymentGuess;
}

export async function listUpstreamTools(server: string[], headers?: string[]): Promise<PinnedTool[]> {
  const upstream = new Upstream({ server, headers });
  try {
    const tools = await listToolsAtStartup(upstream);
    return tools.map((tool) => ({
      definition: { ...upstream.sanitize(tool), name: tool.name },
      pin: computePin(tool),
    }));
  } finally {
    await upstream.close();
  }
}

const INTRODUCTION = ` Drafted from an MCP server's tool list. Every tool needs approval until you lower its tier to read, draft or
 write. The comments quote the server's descriptions of its tools, which are not trusted.

 1. Add your agent classes and principals below, with only the scopes that each needs.
 2. Set each tool's tier. For a tool that moves money, first confirm or add its "payment", then add "approval_above"
    and "budgets".
 3. Set returns_outside_text: false where no external party can write a tool's result, and set returns_private_data and
    sends_out where they apply.`;

const PROXY_INTRODUCTION = ` Drafted for "warden proxy --config". These placeholder facts report every payee as unknown, so every payment needs
 approval. Replace them with lookups in the server's read tools, and add failed_when and ledger_ref.`;

const SECRET_ARG = /passw|passphrase|secret|^(?:access_?|auth_?|api_?)?token$|api_?key|private_?key/i;

/**
 * Returns a policy.yaml in which every tool needs approval, and a proxy configuration if a tool appears to make
 * payments. `validatePolicy` returns the error message for an invalid policy. A tool that fails validation is omitted,
 * and therefore denied, and a comment gives the reason.
 */
export function draftPolicy(
  tools: PinnedTool[],
  surface: string,
  validatePolicy: (yaml: string) => string | undefined,
): { policy: string; proxyConfig: string | undefined } {
  const notes: string[] = [];
  const validTools = tools.flatMap((tool): DraftedTool[] => {
    const problem = validatePolicy(renderPolicy([tool], surface, []));
    if (problem !== undefined) {
      notes.push(` Left out, and so denied: ${escapeNonAscii(tool.definition.name)}. ${toSingleLine(problem, 300)}`);
      return [];
    }
    const mappedTool = { ...tool, payment: guessPayment(tool.definition) };
    return [mappedTool.payment && !validatePolicy(renderPolicy([mappedTool], surface, [])) ? mappedTool : tool];
  });
  if (validTools.length === 0)
    throw new WardenError("no_tools", `The server offers no tool that is valid in a policy.${notes[0] ?? ""}`);
  return { policy: renderPolicy(validTools, surface, notes), proxyConfig: renderProxyConfig(validTools) };
}

function renderPolicy(tools: DraftedTool[], surface: string, notes: string[]): string {
  const scopes = [...new Set(tools.map(({ definition }) => getScopeName(definition)))];
  const document = new Document(
    {
      agents: { assistant: scopes },
      principals: { alice: scopes },
      tools: Object.fromEntries(tools.map((tool) => [tool.definition.name, buildToolEntry(tool, surface)])),
    },
    { aliasDuplicateObjects: false },
  );
  document.commentBefore = [INTRODUCTION, ...notes].join("\n");
  const entries = document.get("tools");
  const byName = new Map(tools.map((tool) => [tool.definition.name, tool]));
  for (const { key } of isMap(entries) ? entries.items : []) {
    if (isScalar(key)) key.commentBefore = formatToolComment(byName.get(String(key.value))?.definition);
  }
  const setWithComment = (path: string[], value: unknown, comment: string): void =>
    document.setIn(path, Object.assign(document.createNode(value, { flow: true }), { comment }));
  for (const { definition, payment = {} } of tools) {
    for (const [key, { value, reason }] of Object.entries<Guess>(payment))
      setWithComment(["tools", definition.name, "payment", key], value, ` GUESS: ${reason}`);
  }
  if (tools.some(({ payment }) => payment))
    setWithComment(
      ["controls", "cleared_funds"],
      { action: "off" },
      " remove once proxy.yaml looks up account.cleared",
    );
  return document.toString({ lineWidth: 120 });
}

function renderProxyConfig(tools: DraftedTool[]): string | undefined {
  const entries = tools.flatMap(({ definition, payment }) => {
    if (!payment) return [];
    const { value: currency } = payment.currency;
    const accountCurrency =
      payment.items && typeof currency === "string" ? `${payment.items.value as string}/0${currency}` : currency;
    const account = { fields: { currency: accountCurrency } };
    const payee = { fields: { exists: { value: false } } };
    const settings = payment.items
      ? { facts: { account }, items: { over: payment.items.value, facts: { payee } } }
      : { facts: { account, payee } };
    return [[definition.name, settings] as const];
  });
  if (entries.length === 0) return undefined;
  const document = new Document({ tools: Object.fromEntries(entries) }, { aliasDuplicateObjects: false });
  document.commentBefore = PROXY_INTRODUCTION;
  return document.toString({ lineWidth: 120 });
}

/** The suffix prevents a tool name such as `admin` or `files.read` from being interpreted as a role or a read scope. */
function getScopeName({ name }: Tool): string {
  return `${name}.call`;
}

function buildToolEntry({ definition: tool, pin, payment }: DraftedTool, surface: string): object {
  const { properties = {} } = tool.inputSchema;
  const secret = Object.keys(properties).filter((name) => /^\w+$/.test(name) && SECRET_ARG.test(name));
  return {
    surface,
    tier: "high_impact",
    scope: getScopeName(tool),
    pin,
    calls_per_minute: 60,
    returns_outside_text: true,
    secret: secret.length > 0 ? secret.map((name) => `/${name}`) : undefined,
    payment: payment && {},
    unknown_payee: payment && "review",
    args: { ...tool.inputSchema, properties },
  };
}

function formatToolComment(tool: Tool | undefined): string | undefined {
  const hint = tool?.annotations?.readOnlyHint ? "(says that it only reads)" : "";
  const comment = `${toSingleLine(tool?.description ?? "", 88)} ${hint}`.trim();
  return comment === "" ? undefined : ` ${comment}`;
}

function toSingleLine(text: string, maxLength: number): string {
  return escapeInvisible(text.replace(/\s+/g, " ").trim().slice(0, maxLength));
}
