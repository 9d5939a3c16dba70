// An abort in WASM reports only a file and a line, so the path of a built-in function's wrapper describes the error.

const MAX_DESCRIPTION_BYTES = 150;
const WRAPPER_PATH = /strict\/([\w.]+)\/([\w-]*)\.rego/;
const OPERATORS: Record<string, string> = {
  gt: ">",
  gte: ">=",
  lt: "<",
  lte: "<=",
  plus: "+",
  minus: "-",
  mul: "*",
  div: "/",
  rem: "%",
  and: "&",
  or: "|",
};

/** `callSites` are the files and lines that call `builtin`. Those that exceed the limit of a file name are omitted. */
export function buildStrictBuiltinPath(builtin: string, callSites: string[]): string {
  const fittingSites = callSites.filter(
    (_, index) => Buffer.byteLength(callSites.slice(0, index + 1).join(" or ")) <= MAX_DESCRIPTION_BYTES,
  );
  const description = [...fittingSites, ...(fittingSites.length < callSites.length ? ["another line"] : [])];
  return `strict/${builtin}/_${Buffer.from(description.join(" or ")).toString("base64url")}.rego`;
}

/** Describes the abort with the message `abortMessage`, or returns undefined if no wrapper raised it. */
export function describeBuiltinError(abortMessage: string): string | undefined {
  const [, builtin, encodedSites = ""] = WRAPPER_PATH.exec(abortMessage) ?? [];
  if (builtin === undefined) return undefined;
  const callSites = Buffer.from(encodedSites.slice(1), "base64url").toString();
  return `"${OPERATORS[builtin] ?? builtin}" at ${callSites} got an operand of the wrong type or an invalid value`;
}
