import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import { toCanonicalJson, isObject, resolveJsonPointer, type Json } from "../shared/json.ts";
import type { ToolConfig } from "./config.ts";
import { tryParseExactJson } from "./exact-numbers.ts";

const DEFAULT_REFERENCE_FIELDS = ["ledger_ref", "transaction_id", "transactionId", "transfer_id", "payment_id", "id"];
const PRINTABLE_REF = /^[\x20-\x7e]{1,255}$/;

export function createTextBlock(text: string): ContentBlock {
  return { type: "text", text };
}

export function getResultText(result: CallToolResult): string {
  return listTextBlocks(result).join("\n\n");
}

export function listTextBlocks(result: CallToolResult): string[] {
  return result.content.flatMap((block) => (block.type === "text" ? [block.text] : []));
}

/**
 * Returns the structured content of `result`, or else its text parsed as JSON, or else its first text block that is a
 * JSON object. A number that a double cannot represent is returned as a string.
 */
export function getResultData(result: CallToolResult): Json | undefined {
  if (result.structuredContent != null) return tryParseExactJson(JSON.stringify(result.structuredContent));
  const blocks = listTextBlocks(result);
  return tryParseExactJson(blocks.join("\n\n")) ?? blocks.values().map(tryParseExactJson).find(isObject);
}

export function toLedgerRef(value: unknown): string | undefined {
  const text = typeof value === "string" || Number.isInteger(value) ? String(value) : "";
  return PRINTABLE_REF.test(text) ? text : undefined;
}

export function extractLedgerRef(result: CallToolResult, { ledger_ref: location }: ToolConfig): string | undefined {
  let candidates: unknown[];
  if (typeof location === "object") candidates = location.pattern.exec(getResultText(result))?.slice(-1) ?? [];
  else {
    const data = getResultData(result);
    candidates = location
      ? [resolveJsonPointer(data, location)]
      : DEFAULT_REFERENCE_FIELDS.map((name) => (isObject(data) ? data[name] : undefined));
  }
  return candidates.map(toLedgerRef).find(Boolean);
}

/** Separates everything in `result` that a model could read as text from the remaining binary media. */
export function splitText(result: CallToolResult): { text: string; media: ContentBlock[] } {
  const texts: string[] = [];
  const media: ContentBlock[] = [];
  for (const block of result.content) {
    if (block.type === "text") texts.push(block.text);
    else if (block.type === "resource_link") texts.push(JSON.stringify(block));
    else if (block.type !== "resource") {
      media.push({ type: block.type, data: block.data, mimeType: sanitizeMimeType(block.mimeType) });
    } else if ("text" in block.resource) texts.push(`${block.resource.uri}\n${block.resource.text}`);
    else if (/^text\/|[/+](?:json|xml|yaml)\b/.test(block.resource.mimeType ?? "")) {
      texts.push(`${block.resource.uri}\n${Buffer.from(block.resource.blob, "base64").toString()}`);
    } else {
      const { uri, blob, mimeType } = block.resource;
      const attachmentUri = `attachment:${media.length + 1}`;
      texts.push(`${attachmentUri} is ${uri}`);
      media.push({ type: "resource", resource: { uri: attachmentUri, blob, mimeType: sanitizeMimeType(mimeType) } });
    }
  }
  const data = result.structuredContent;
  if (data !== undefined && !isDuplicatedInText(data, texts)) texts.push(JSON.stringify(data));
  return { text: texts.join("\n\n"), media };
}

/** Whether `texts` already contains `data`. MCP servers repeat structured content as text, or wrap text as `{result: text}`. */
function isDuplicatedInText(data: unknown, texts: string[]): boolean {
  const [firstValue, ...others] = isObject(data) ? Object.values(data) : [];
  if (others.length === 0 && typeof firstValue === "string" && texts.includes(firstValue)) return true;
  const canonicalData = toCanonicalJson(tryParseExactJson(JSON.stringify(data)));
  return texts.some((text) => toCanonicalJson(tryParseExactJson(text)) === canonicalData);
}

function sanitizeMimeType(mimeType = ""): string {
  return /^[a-z]{1,12}\/[\w.+-]{1,80}/.exec(mimeType)?.[0] ?? "application/octet-stream";
}
