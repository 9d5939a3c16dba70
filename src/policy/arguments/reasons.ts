import type { ErrorObject } from "ajv";
import type { Reason } from "../../gate/call.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import { escapePointerSegment } from "./unlisted.ts";

const MAX_REASONS = 20;
const MAX_TEXT_LENGTH = 200;
const UNLISTED = "is not one that this tool takes";

function truncateText(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}...` : text;
}

/** Returns the invalid field's JSON pointer and a message suffix. The message never contains the argument's value. */
function describeError({ instancePath, keyword, message = "is not valid", params }: ErrorObject): [string, string] {
  const { missingProperty, additionalProperty, unevaluatedProperty } = params as Record<string, string | undefined>;
  const extra = additionalProperty ?? unevaluatedProperty;
  if (missingProperty !== undefined) return [`${instancePath}/${escapePointerSegment(missingProperty)}`, "is required"];
  if (extra !== undefined) return [`${instancePath}/${escapePointerSegment(extra)}`, UNLISTED];
  if (keyword === "enum") return [instancePath, `must be one of ${truncateText(JSON.stringify(params.allowedValues))}`];
  if (keyword === "const") return [instancePath, `must be ${truncateText(JSON.stringify(params.allowedValue))}`];
  if (keyword === "type") return [instancePath, `must be of type ${String(params.type).replaceAll(",", " or ")}`];
  if (keyword === "anyOf" || keyword === "oneOf") return [instancePath, "must fit one of the forms in the schema"];
  return [instancePath, truncateText(message.replace("NOT", "not"))];
}

export function createInvalidArgsReason(pointer: string, message: string): Reason {
  const field = truncateText(escapeNonAscii(pointer));
  if (field === "") return { code: "invalid_args", message: `The set of arguments ${message}.` };
  return { code: "invalid_args", message: `The argument ${field} ${message}.`, ref: field };
}

/** Returns one reason per invalid field, up to `MAX_REASONS`. */
export function toValidationReasons(errors: ErrorObject[], unlisted: string[]): Reason[] {
  const fields = new Map<string, { messages: Set<string>; isUnion: boolean }>();
  const addMessage = (pointer: string, message: string, isUnion = false): void => {
    if (!fields.has(pointer) && fields.size < MAX_REASONS) fields.set(pointer, { messages: new Set(), isUnion });
    const field = fields.get(pointer);
    if (field && isUnion && field.messages.size > 0) field.isUnion = true;
    else field?.messages.add(message);
  };
  for (const error of errors) {
    if (error.keyword !== "if")
      addMessage(...describeError(error), error.keyword === "anyOf" || error.keyword === "oneOf");
  }
  for (const pointer of unlisted) addMessage(pointer, UNLISTED);
  return [...fields].map(([pointer, { messages, isUnion }]) =>
    createInvalidArgsReason(pointer, [...messages].join(isUnion ? ", or " : " and ")),
  );
}
