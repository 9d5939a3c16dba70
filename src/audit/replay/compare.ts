import type { Event } from "../../gate/events.ts";
import { toCanonicalJson } from "../../shared/json.ts";

export interface FieldDifference {
  /** Such as "usage.budgets.0.minor". */
  field: string;
  /** Null on the side that does not have the field. */
  recorded: unknown;
  replayed: unknown;
}

export interface Difference {
  seq: number;
  id: string;
  type: string;
  /** What differs: the outcome or reasons, their inputs, the event's position in the log, or another field. */
  kind: "verdict" | "input" | "order" | "event";
  fields: FieldDifference[];
}

type Fields = Record<string, unknown>;

/** The fields that hold a caller's data. They are compared whole, whatever their keys are. */
const CALLER_DATA = new Set(["args", "facts"]);
const REASON_LISTS = new Set(["reasons", "problems", "refusals"]);
const INPUT_FIELD = /^(usage|standing|screening|problems|payment|items|variant|scope|policy_version)\b/;

function hasFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null;
}

/** Compares two values as JSON, in which an undefined field is absent. */
function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!hasFields(a) || !hasFields(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  for (const key in a) if (!isSameJson(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}

/** Removes the sentences that Warden wrote, which a release may reword. Reasons keep their other fields. */
function removeMessages(value: unknown, name = ""): unknown {
  if (name === "problem" && typeof value === "string") return true;
  if (!hasFields(value) || CALLER_DATA.has(name)) return value;
  if (!Array.isArray(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, removeMessages(child, key)]));
  }
  if (!REASON_LISTS.has(name)) return value.map((item) => removeMessages(item));
  // The recorded order of reasons depends on their messages.
  const reasons = value.map((reason: object) => toCanonicalJson({ ...reason, message: undefined }));
  return reasons.sort().map((text): unknown => JSON.parse(text));
}

function* findDifferentFields(recorded: unknown, replayed: unknown, path: string[]): Generator<FieldDifference> {
  if (isSameJson(recorded, replayed)) return;
  if (!hasFields(recorded) || !hasFields(replayed) || path.at(-1) === "reasons") {
    yield { field: path.join("."), recorded: recorded ?? null, replayed: replayed ?? null };
    return;
  }
  for (const key of new Set([...Object.keys(replayed), ...Object.keys(recorded)])) {
    yield* findDifferentFields(recorded[key], replayed[key], [...path, key]);
  }
}

/** Compares a recorded event with its replay. Reason codes count, and reason messages do not. */
export function compareEvents(event: Event, replayed: object): Difference | undefined {
  if (isSameJson(event, replayed)) return undefined;
  const allFields = [...findDifferentFields(removeMessages(event), removeMessages(replayed), [])];
  if (allFields.length === 0) return undefined;
  // The id depends on the outcome, so it would only repeat that difference.
  const fields = allFields.length > 1 ? allFields.filter(({ field }) => field !== "id") : allFields;
  const hasField = (pattern: RegExp): boolean => fields.some(({ field }) => pattern.test(field));
  let kind: Difference["kind"] = hasField(/^(reasons|observed)\b/) ? "verdict" : "event";
  if (hasField(INPUT_FIELD)) kind = "input";
  if (hasField(/^outcome$/)) kind = "verdict";
  return { seq: event.seq, id: event.id, type: event.type, kind, fields };
}

export function createDifference(event: Event, kind: Difference["kind"], field: FieldDifference): Difference {
  return { seq: event.seq, id: event.id, type: event.type, kind, fields: [field] };
}
