import { resolveJsonPointer, type Json } from "../../shared/json.ts";
import { listArgumentPointers, type ExpressionScope, type PaymentMapping } from "./expression.ts";

// A mapping such as `amount: /legs/0/amount` reads one item of an array. The tool would pay the other items without
// evaluation.

interface IndexedPointers {
  /** The pointers of the amount and the payee that contain an array index. */
  checked: string[];
  all: string[];
}

const ARRAY_INDEX = /\/\d+(?:\/|$)/;
const pointersByMapping = new WeakMap<PaymentMapping, IndexedPointers>();

function listIndexedPointers(mapping: PaymentMapping): IndexedPointers {
  const checked = listArgumentPointers(mapping, ["amount", "payee"]).filter((pointer) => ARRAY_INDEX.test(pointer));
  return { checked, all: listArgumentPointers(mapping) };
}

/** An array of scalars that several pointers read is a tuple, not a list of payments. */
function findUnreadSibling(root: Json, pointer: string, allPointers: string[]): string | undefined {
  const segments = pointer.split("/");
  for (let depth = 1; depth < segments.length; depth++) {
    const [arrayPointer, itemSegments] = [segments.slice(0, depth).join("/"), segments.slice(depth + 1)];
    const items = resolveJsonPointer(root, arrayPointer);
    if (!Array.isArray(items)) continue;
    const pointersIntoArray = allPointers.filter((other) => other.startsWith(`${arrayPointer}/`));
    const readIndexes = new Set(pointersIntoArray.map((other) => other.split("/")[depth]));
    if (readIndexes.has("*") || (itemSegments.length === 0 && readIndexes.size > 1)) continue;
    for (const index of items.keys()) {
      const sibling = [arrayPointer, index, ...itemSegments].join("/");
      if (!readIndexes.has(String(index)) && resolveJsonPointer(root, sibling) != null) return sibling;
    }
  }
  return undefined;
}

/** Returns the pointer of an amount or a payee in an array item that `mapping` does not read. */
export function findUnreadItem({ args, item }: ExpressionScope, mapping: PaymentMapping): string | undefined {
  const { checked, all } = pointersByMapping.getOrInsertComputed(mapping, listIndexedPointers);
  for (const pointer of checked) {
    const itemPrefix = item !== undefined && pointer.startsWith(`${mapping.items}/*/`) ? `${mapping.items}/*` : "";
    const pointers = all.filter((other) => other.startsWith(itemPrefix)).map((other) => other.slice(itemPrefix.length));
    const sibling = findUnreadSibling(itemPrefix ? (item ?? null) : args, pointer.slice(itemPrefix.length), pointers);
    if (sibling) return sibling;
  }
  return undefined;
}
