import { posix } from "node:path";
import type { Reason } from "../call.ts";
import type { ParsedPath, ParsedUrl } from "../input.ts";
import { resolveJsonPointer, type Json } from "../../shared/json.ts";
import type { Tool } from "../settings.ts";
import { escapeNonAscii, escapeInvisible } from "../../shared/text.ts";

// The tool reads the argument with its own parser, so any value that parsers interpret differently is rejected.
// A `problem` completes a sentence that begins with the argument's name.

const MAX_PATH_LENGTH = 4096;
const MAX_URL_LENGTH = 16_384;
const MAX_HOST_LENGTH = 253;
const MAX_DECODINGS = 4;

const ESCAPED_BYTES = /(?:%[\da-f]{2})+/gi;
const ESCAPED_UNIT = /%u([\da-f]{4})/gi;
/** Overlong UTF-8, which lax decoders read as ASCII. */
const OVERLONG = /%c[01]|%e0%[89]|%f0%8/i;
const AUTHORITY = /^[a-z][a-z\d+.-]*:\/\/([^/?#]+)/i;
const HOST = /^(?:[a-z\d_-]+(?:\.[a-z\d_-]+)*|\[[\da-f:]+\])$/;

/** Lists the values of each rule's argument. An absent or null argument has none. */
function listRuleValues(rules: { arg: string }[], args: Json): { rule: number; value: Json }[] {
  return rules.flatMap(({ arg }, rule) =>
    [resolveJsonPointer(args, arg) ?? []].flat().map((value) => ({ rule, value })),
  );
}

/** Whether `checkOmittedLocations` produces the reason. The rules' reasons with these codes are never call problems. */
export function isLocationProblem({ code }: Reason): boolean {
  return code === "path_not_allowed" || code === "url_not_allowed";
}

/** Denies each constrained argument that has no value: the tool would use its default, which no rule has checked. */
export function checkOmittedLocations({ paths, urls }: Tool, args: Json): Reason[] {
  const checkRules = (rules: Tool["paths" | "urls"], code: string, noun: string): Reason[] =>
    rules
      .filter((rule) => !rule.optional && listRuleValues([rule], args).length === 0)
      .map(({ arg }) => ({
        code,
        message: `The argument ${arg} is missing, so the ${noun} that the tool would use cannot be checked. Send it explicitly.`,
        ref: arg,
      }));
  return [...checkRules(paths, "path_not_allowed", "path"), ...checkRules(urls, "url_not_allowed", "URL")];
}

/** Windows drops spaces from the end of a name, and Java servers drop what follows a semicolon. */
const AMBIGUOUS_PARENT_SEGMENT = /\/\.\.[ ;]/;

/** Whether percent-decoding or Unicode normalization, which some tools apply, would change the path's structure. */
function hasEncodedSegments(path: string): boolean {
  const getPathStructure = (text: string): string =>
    text.replace(/[^/]+/g, (segment) => (/^\.\.?$/.test(segment) ? segment : "x"));
  let text = path;
  for (let round = 0; round < MAX_DECODINGS; round++) {
    const decoded = text
      .replace(ESCAPED_BYTES, (bytes) => Buffer.from(bytes.replaceAll("%", ""), "hex").toString())
      .replace(ESCAPED_UNIT, (_, unit: string) => String.fromCharCode(parseInt(unit, 16)))
      .normalize("NFKC");
    if (decoded === text) return false;
    if (OVERLONG.test(text) || /[\\\0]/.test(decoded) || AMBIGUOUS_PARENT_SEGMENT.test(decoded)) return true;
    if (getPathStructure(decoded) !== getPathStructure(path)) return true;
    text = decoded;
  }
  return true;
}

function findPathProblem(path: string): string | undefined {
  if (path.length > MAX_PATH_LENGTH) return `is longer than ${MAX_PATH_LENGTH} characters`;
  if (escapeInvisible(path) !== path) return "has a control or invisible character";
  if (path.includes("\\")) return "has a backslash, which some systems read as a separator";
  if (!path.startsWith("/")) return "is not an absolute path";
  if (hasEncodedSegments(path)) return "has an encoded or look-alike dot or slash";
  if (AMBIGUOUS_PARENT_SEGMENT.test(path)) return 'has a name that some systems read as ".."';
  return undefined;
}

export function parsePaths(tool: Tool, args: Json): ParsedPath[] {
  return listRuleValues(tool.paths, args).map(({ rule, value }) => {
    if (typeof value !== "string") return { rule, path: "", problem: "is not text" };
    const problem = findPathProblem(value);
    if (problem !== undefined) return { rule, path: "", problem };
    return { rule, path: posix.normalize(value).replace(/(?<=.)\/$/, "") };
  });
}

function parseUrl(text: Json): { scheme: string; host: string } | string {
  if (typeof text !== "string") return "is not text";
  if (text.length > MAX_URL_LENGTH) return `is longer than ${MAX_URL_LENGTH} characters`;
  if (escapeInvisible(text) !== text) return "has a control or invisible character";
  const authority = AUTHORITY.exec(text)?.[1];
  if (authority === undefined) return "is not an absolute URL with a host";
  if (authority.includes("@")) return "has a user name or password before its host";
  const rawHost = authority.replace(/:\d*$/, "").replace(/\.$/, "");
  if (/[^ -~]/.test(rawHost)) {
    return `has a host that is not ASCII (${escapeNonAscii(rawHost.slice(0, 100))}); write an international name in its xn-- form`;
  }
  if (!URL.canParse(text)) return "is not a valid URL";
  const { protocol, hostname } = new URL(text);
  const host = hostname.toLowerCase().replace(/\.$/, "");
  if (host.length > MAX_HOST_LENGTH || !HOST.test(host) || host !== rawHost.toLowerCase())
    return "has an encoded, shortened or ill-formed host";
  return { scheme: protocol.slice(0, -1), host };
}

export function parseUrls(tool: Tool, args: Json): ParsedUrl[] {
  return listRuleValues(tool.urls, args).map(({ rule, value }) => {
    const parsed = parseUrl(value);
    return typeof parsed === "string" ? { rule, scheme: "", host: "", problem: parsed } : { rule, ...parsed };
  });
}
