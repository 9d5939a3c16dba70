const SEPARATOR = "\x1f";
/** Starts a record that is JSON, because one of its fields has a reserved character. */
const JSON_MARKER = "\x1e";
// eslint-disable-next-line no-control-regex -- These are the two characters above.
const RESERVED_CHARACTER = /[\x1e\x1f]/;

/** Converts values to text and back, for temporary storage. */
export interface Codec<T> {
  encode(value: T): string;
  decode(text: string): T;
}

/** Joins at least one field into a record, which is about three times faster to decode than JSON. */
export function encodeFields(fields: (string | number | undefined)[]): string {
  return fields.some((field) => typeof field === "string" && RESERVED_CHARACTER.test(field))
    ? JSON_MARKER + JSON.stringify(fields.map((field) => String(field ?? "")))
    : fields.join(SEPARATOR);
}

/** Returns the fields of `record` as text. An undefined field is "". */
export function decodeFields(record: string): string[] {
  return record.startsWith(JSON_MARKER) ? (JSON.parse(record.slice(1)) as string[]) : record.split(SEPARATOR);
}
