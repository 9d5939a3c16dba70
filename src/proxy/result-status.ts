// Decides from a tool's response whether a write took effect. Many servers report a failure without `isError`.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { isObject, type Json, type JsonObject } from "../shared/json.ts";
import type { ToolConfig } from "./config.ts";
import { tryParseExactJson } from "./exact-numbers.ts";
import { isRejectionText } from "./rejections.ts";
import { extractLedgerRef, getResultData, getResultText, listTextBlocks } from "./tool-results.ts";

export type ResultStatus = "succeeded" | "failed" | "unknown";

const ERROR_PREFIX = /^[^\p{L}\p{N}]{0,8}(?:\w*error|\w*exception|traceback|failed|failure|fatal)(?![\w-])/iu;
const ERROR_WORD = new RegExp(
  String.raw`(?<![\p{L}\d_-])(?<!\b(?:no|0|zero|without) )(?:` +
    String.raw`\w*errors?|\w*exception|traceback|fail(?:s|ed|ures?)?|fatal|declined|denied|rejected|refused|aborted|` +
    String.raw`unable|cannot|can['’]t|(?:could|did|was)(?: not|n['’]t)|unsuccessful|invalid|insufficient|exceed(?:s|ed)|` +
    String.raw`unauthori[sz]ed|forbidden|unavailable|timed out|timeout|went wrong|too many requests|bad (?:request|gateway)|` +
    String.raw`not (?:found|allowed|permitted|enough|authori[sz]ed|sent|paid|created|processed|completed)|` +
    String.raw`(?:HTTP|status(?: code)?):? [45]\d\d|fehler|fehlgeschlagen|abgelehnt|erreur|échec|échoué|refusé|errore|` +
    String.raw`erro|falhou|fallido|rechazado|fout|mislukt|błąd|ошибка)(?![-_.]?[\p{L}\d])|错误|失败|錯誤|エラー|失敗|오류|실패|❌`,
  "iu",
);
const ERROR_KEY = /^(?:errors?|error_?(?:code|message|description)|exception|fault)$/i;
const SUCCESS_KEY = /^(?:ok|success|successful|succeeded)$/i;
const STATUS_KEY = /^(?:\w*status|status_?code|state|result|result_?code|outcome)$/i;
const FAILED_STATUS = /^(error|fail|declin|denied|reject|refus|unsuccess)(?:e?d|ure|ful)?$|^[45]\d\d$/i;
const MESSAGE_KEY = /^(?:message|msg|detail|reason|result|text|output|status)$/i;
const MAX_SCAN_DEPTH = 4;
/** Bounds the text that is searched for error words. A failure is announced at the start of a response. */
const MAX_SCAN_LENGTH = 2000;

function isPresent(value: Json | undefined): boolean {
  if (typeof value === "object" && value !== null) return Object.keys(value).length > 0;
  return Boolean(value) && !/^(?:0+|none|null|ok)$/i.test(String(value));
}

function hasErrorField(data: Json | undefined): boolean {
  return (
    isObject(data) &&
    Object.entries(data).some(
      ([key, value]) => (ERROR_KEY.test(key) && isPresent(value)) || (SUCCESS_KEY.test(key) && value === false),
    )
  );
}

/** Whether `result` is an error message instead of data. */
export function isErrorResponse(result: CallToolResult): boolean {
  return result.isError === true || ERROR_PREFIX.test(getResultText(result)) || hasErrorField(getResultData(result));
}

function listStrings(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(listStrings) : [];
}

/** Tests `pattern` on `text` without the arguments that it echoes, so that a memo cannot decide the result. */
function matchesWithoutEchoes(pattern: RegExp, text: string, args: JsonObject): boolean {
  if (!pattern.test(text)) return false;
  const echoes = listStrings(args)
    .flatMap((argument) => [argument, JSON.stringify(argument).slice(1, -1)])
    .filter((argument) => pattern.test(argument));
  return pattern.test(echoes.reduce((remaining, echo) => remaining.replaceAll(echo, " "), text));
}

/** A status that the call asked for, as with a tool named `reject_invoice`, is not a failure. */
function hasFailedStatus(data: Json | undefined, requestText: string, depth = 0): boolean {
  if (typeof data !== "object" || data === null || depth > MAX_SCAN_DEPTH) return false;
  if (hasErrorField(data)) return true;
  return Object.entries(data).some(([key, value]) => {
    if (typeof value === "object") return key !== "metadata" && hasFailedStatus(value, requestText, depth + 1);
    const match = STATUS_KEY.test(key) ? FAILED_STATUS.exec(String(value)) : null;
    return match !== null && !(match[1] && requestText.includes(match[1].toLowerCase()));
  });
}

function listMessages(result: CallToolResult, data: Json | undefined): string[] {
  if (typeof data === "string") return [data];
  const fields = isObject(data) ? Object.entries(data).filter(([key]) => MESSAGE_KEY.test(key)) : [];
  const prose = listTextBlocks(result).filter((text) => tryParseExactJson(text) === undefined);
  return [...prose, ...fields.map(([, value]) => value).filter((value) => typeof value === "string")];
}

function indicatesFailure(result: CallToolResult, tool: string, args: JsonObject, config: ToolConfig): boolean {
  const data = getResultData(result);
  const requestedStatuses = Object.entries(args).flatMap(([key, value]) =>
    STATUS_KEY.test(key) ? listStrings(value) : [],
  );
  if (hasFailedStatus(data, [tool, ...requestedStatuses].join(" ").toLowerCase())) return true;
  const messages = listMessages(result, data).map((message) => message.slice(0, MAX_SCAN_LENGTH));
  if (messages.some((message) => ERROR_PREFIX.test(message))) return true;
  // Echoes are not removed here: an argument such as the memo "failed" would then hide a real failure.
  return extractLedgerRef(result, config) === undefined && messages.some((message) => ERROR_WORD.test(message));
}

/** Returns the response's text, or its structured content as JSON if it has no text. */
export function getMatchableText(result: CallToolResult): string {
  return getResultText(result) || (JSON.stringify(result.structuredContent) ?? "");
}

/** MCP servers convert every exception to an error result, so an error alone does not show that no money moved. */
export function classifyWriteResult(
  result: CallToolResult,
  tool: string,
  args: JsonObject,
  config: ToolConfig,
): ResultStatus {
  const text = getMatchableText(result);
  if (result.isError && isRejectionText(text)) return "failed";
  const isSuccess = !result.isError && config.succeeded_when?.test(text);
  if (config.failed_when && matchesWithoutEchoes(config.failed_when, text, args))
    return isSuccess ? "unknown" : "failed";
  if (result.isError || isSuccess === false) return "unknown";
  return isSuccess || !indicatesFailure(result, tool, args, config) ? "succeeded" : "unknown";
}
