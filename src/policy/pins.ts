import { isAlias, isMap, isNode, isScalar, parseDocument } from "yaml";

interface Edit {
  start: number;
  end: number;
  text: string;
}

function createPinEdit(yaml: string, entry: unknown, pin: string): Edit | undefined {
  if (!isNode(entry) || !entry.range) return undefined;
  const [start, end] = entry.range;
  if (isAlias(entry)) return { start, end, text: `{ <<: *${entry.source}, pin: ${pin} }` };
  if (!isMap(entry)) return undefined;
  const previousRange = entry.get("pin", true)?.range;
  if (previousRange) return { start: previousRange[0], end: previousRange[1], text: pin };
  if (entry.flow) return { start: start + 1, end: start + 1, text: ` pin: ${pin},` };
  const indent = " ".repeat(start - yaml.lastIndexOf("\n", start) - 1);
  return { start, end: start, text: `pin: ${pin}\n${indent}` };
}

/**
 * Sets the `pin` of each tool in `pins` that policy.yaml has an entry for. It edits the text in place, because printing
 * the parsed document would reformat the file and split `[USD 2,500.00]` into two items.
 */
export function writePins(yaml: string, pins: ReadonlyMap<string, string>): string {
  const tools = parseDocument(yaml).get("tools");
  const edits = (isMap(tools) ? tools.items : []).flatMap(({ key, value }) => {
    const pin = isScalar(key) ? pins.get(String(key.value)) : undefined;
    return (pin && createPinEdit(yaml, value, pin)) || [];
  });
  const pieces = edits.map(({ start, text }, index) => yaml.slice(edits[index - 1]?.end ?? 0, start) + text);
  return pieces.join("") + yaml.slice(edits.at(-1)?.end ?? 0);
}
