import { resolveJsonPointer, type Json } from "./json.ts";

/** The accepted values of each JSON pointer, as text. Null accepts an absent or null value. */
export type Condition = Record<string, (string | null)[]>;

/** Whether every pointer of `when` has one of its values in `args`. An object or an array matches no value. */
export function matchesCondition(when: Condition, args: Json): boolean {
  return Object.entries(when).every(([pointer, values]) => {
    const value = resolveJsonPointer(args, pointer);
    return value == null ? values.includes(null) : typeof value !== "object" && values.includes(String(value));
  });
}
