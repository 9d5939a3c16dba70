import { isObject } from "../shared/json.ts";

/** The envelope fields of a log line that has not been authenticated. */
export interface UnverifiedEnvelope {
  seq: number;
  at: string;
  type: string;
}

const ENVELOPE_PREFIX = /^\{"v":1,"seq":(\d{1,15}),"at":"([\dTZ:.-]{24})","type":"(\w+)"/;

function tryParseJson(line: Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}

/**
 * Parses only the prefix of `line` if it has the journal's field order. Returns undefined if `line` is not an event.
 */
export function parseEnvelope(line: Buffer): UnverifiedEnvelope | undefined {
  const prefixMatch = ENVELOPE_PREFIX.exec(line.toString("binary", 0, 96));
  if (prefixMatch) return { seq: Number(prefixMatch[1]), at: prefixMatch[2] as string, type: prefixMatch[3] as string };
  // A thrown SyntaxError costs far more than this check, and invalid messages can arrive in large numbers.
  const event = line.includes('"seq"') ? tryParseJson(line) : undefined;
  if (!isObject(event)) return undefined;
  const { seq, at, type } = event;
  if (typeof seq !== "number" || !Number.isSafeInteger(seq) || seq < 0) return undefined;
  return typeof at === "string" && typeof type === "string" ? { seq, at, type } : undefined;
}

/** The verifier keys that a heartbeat lists. Undefined for any other line. */
export function parseHeartbeatKeys(line: Buffer): string[] | undefined {
  const event = tryParseJson(line);
  if (!isObject(event) || event.type !== "heartbeat" || !Array.isArray(event.keys)) return undefined;
  return event.keys.filter((key) => typeof key === "string");
}

/** The lines of `bytes`, without copying. A final newline is optional. */
export function splitLines(bytes: Buffer): Buffer[] {
  const lines: Buffer[] = [];
  for (let offset = 0; offset < bytes.length;) {
    const newline = bytes.indexOf(10, offset);
    const end = newline < 0 ? bytes.length : newline;
    lines.push(bytes.subarray(offset, end));
    offset = end + 1;
  }
  return lines;
}
