// Recognizes the failures after which it is certain that no tool ran.
import { ProtocolError, ProtocolErrorCode, SdkError, SdkHttpError } from "@modelcontextprotocol/client";

/** The HTTP statuses with which a server rejects a request before it reaches a tool. */
const REJECTED_STATUSES = [400, 401, 403, 404, 405, 406, 413, 415, 429, 431];
const UNREACHABLE_CODES = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];
const HEADER_MISMATCH = -32020;
const REJECTED_CODES: number[] = [
  ProtocolErrorCode.ParseError,
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.MissingRequiredClientCapability,
  ProtocolErrorCode.UnsupportedProtocolVersion,
  ProtocolErrorCode.UrlElicitationRequired,
  HEADER_MISMATCH,
];
/** MCP's SDKs also use -32602 when the result of a tool that ran fails validation. */
const INVALID_OUTPUT = /output (?:validation|schema)|structured content|invalid \S+ result/i;
/** MCP's SDKs return their own argument validation errors as tool results with this text. */
const REJECTED_TEXT = /^(?:MCP error -32602: )?(?:Input validation error: |Tool \S+ (?:not found|disabled)$)/;

export function isUnreachable(error: unknown): boolean {
  return UNREACHABLE_CODES.includes((error as NodeJS.ErrnoException).code ?? "");
}

/** Returns a message for the agent if `error` shows that the request reached no tool, and otherwise undefined. */
export function describeRejection(error: unknown): string | undefined {
  if (isUnreachable(error)) return "The tool server cannot be reached.";
  if (error instanceof ProtocolError) {
    return REJECTED_CODES.includes(error.code) && !INVALID_OUTPUT.test(error.message) ? error.message : undefined;
  }
  if (error instanceof SdkHttpError) {
    return REJECTED_STATUSES.includes(error.status)
      ? `The tool server rejected the request with HTTP status ${error.status}.`
      : undefined;
  }
  const resultType = error instanceof SdkError && (error.data as { resultType?: string } | undefined)?.resultType;
  return resultType === "input_required"
    ? "The tool requires interactive input, which the proxy does not forward."
    : undefined;
}

export function isRejectionText(errorText: string): boolean {
  return REJECTED_TEXT.test(errorText);
}
