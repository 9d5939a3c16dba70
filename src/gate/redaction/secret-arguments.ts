import { isObject, parseJsonPointer, toCanonicalJson, type Json } from "../../shared/json.ts";
import type { Call } from "../call.ts";
import { listArgumentPointers } from "../payments/expression.ts";
import type { Settings, Tool } from "../settings.ts";
import { resolveTool } from "../variants.ts";
import { REDACTED_PREFIX, type KeyedHash } from "./redactor.ts";

/** Marks an idempotency key that was derived from secret arguments. */
const SECRET_KEY_PREFIX = "secret:";

export function redactValue(value: Json, hash: KeyedHash): string {
  return REDACTED_PREFIX + hash(toCanonicalJson(value));
}

/**
 * Replaces the arguments that the policy marks as `secret`. `tool` is undefined if the tool is unknown or the arguments
 * do not match its schema.
 */
export function redactSecretArguments(
  { tool: toolName, args, idempotency_key }: Call,
  tool: Tool | undefined,
  settings: Settings,
  hash: KeyedHash,
): Pick<Call, "args" | "idempotency_key"> {
  if (idempotency_key?.startsWith(SECRET_KEY_PREFIX)) idempotency_key = redactValue(idempotency_key, hash);
  if (!tool) args = redactByName(args, listSecretNames(settings), listMappedPaths(settings, toolName, args), hash);
  else for (const pointer of tool.secret) args = redactAtPath(args, parseJsonPointer(pointer), hash);
  return { args, idempotency_key };
}

export function mapChildren(value: Json, transform: (child: Json, key: string) => Json): Json {
  if (Array.isArray(value)) return value.map((child, index) => transform(child, String(index)));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, transform(child ?? null, key)]));
}

/** The segment `*` matches every item or property. */
function redactAtPath(value: Json, segments: readonly string[], hash: KeyedHash): Json {
  const [segment, ...rest] = segments;
  if (segment === undefined) return redactValue(value, hash);
  return mapChildren(value, (child, key) =>
    segment === "*" || key === segment ? redactAtPath(child, rest, hash) : child,
  );
}

function normalizePropertyName(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

function listSecretNames({ tools }: Settings): string[] {
  return Object.values(tools)
    .flatMap((tool) => tool.secret)
    .map((pointer) =>
      normalizePropertyName(parseJsonPointer(pointer).findLast((segment) => !/^(\*|\d+)$/.test(segment)) ?? ""),
    );
}

/** Lists the paths that select the call's variant or that its payment is read from. The policy cannot make them secret. */
function listMappedPaths(settings: Settings, toolName: string, args: Json): (readonly string[])[] {
  const { when = {}, payment } = resolveTool(settings, toolName, args).tool ?? {};
  return [...Object.keys(when), ...(payment ? listArgumentPointers(payment) : [])].map(parseJsonPointer);
}

/**
 * Invalid arguments may have a secret at any path, so this redacts every property whose name contains one of `names`.
 * The scalars at `keptPaths` stay, because observe mode screens and counts a payment whose arguments are invalid.
 */
function redactByName(value: Json, names: string[], keptPaths: (readonly string[])[], hash: KeyedHash): Json {
  if (names.length === 0) return value;
  if (!isObject(value)) return redactValue(value, hash);
  const redactChildren = (node: Json, paths: typeof keptPaths, isInsideSecret: boolean): Json =>
    mapChildren(node, (child, key) => {
      const childPaths = paths.flatMap(([segment, ...rest]) => (segment === "*" || segment === key ? [rest] : []));
      const isContainer = typeof child === "object" && child !== null;
      const isKept = childPaths.some(({ length }) => isContainer || length === 0);
      const isSecret = isInsideSecret || names.some((name) => normalizePropertyName(key).includes(name));
      return isSecret && !isKept ? redactValue(child, hash) : redactChildren(child, childPaths, isSecret);
    });
  return redactChildren(value, keptPaths, false);
}
