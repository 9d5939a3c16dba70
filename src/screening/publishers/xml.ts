import { SaxesParser } from "saxes";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";

const MAX_DEPTH = 32;

/** An element of one record. Names are without their namespace prefix, which differs between years. */
export class Element {
  readonly name: string;
  readonly attributes: Record<string, string | undefined>;
  readonly line: number;
  readonly children: Element[] = [];
  content = "";

  constructor(name: string, attributes: Record<string, string>, line: number) {
    this.name = name.slice(name.indexOf(":") + 1);
    this.attributes = attributes;
    this.line = line;
  }

  /** The elements of this name at any depth. */
  findAll(name: string): Element[] {
    return this.children.flatMap((child) => (child.name === name ? [child] : child.findAll(name)));
  }

  /** The text of a child, or "". */
  getChildText(name: string): string {
    return this.children.find((child) => child.name === name)?.content.trim() ?? "";
  }
}

/** Calls `onRecord` for each element named by `getRecordNames(root)`. Only one record is in memory at a time. */
export async function readRecords(
  chunks: AsyncIterable<string>,
  file: string,
  getRecordNames: (root: string) => readonly string[],
  onRecord: (record: Element) => void,
): Promise<void> {
  const parser = new SaxesParser();
  const openElements: Element[] = [];
  let recordNames: readonly string[] | undefined;
  let depth = 0;
  parser.on("opentag", (tag) => {
    if (++depth > MAX_DEPTH) parser.fail(`elements are nested more than ${MAX_DEPTH} deep`);
    const element = new Element(tag.name, tag.attributes, parser.line);
    recordNames ??= getRecordNames(element.name);
    openElements.at(-1)?.children.push(element);
    if (openElements.length > 0 || recordNames.includes(element.name)) openElements.push(element);
  });
  const onText = (text: string): void => {
    const element = openElements.at(-1);
    if (element) element.content += text;
  };
  parser.on("text", onText);
  parser.on("cdata", onText);
  parser.on("closetag", () => {
    depth--;
    const element = openElements.pop();
    if (element && openElements.length === 0) onRecord(element);
  });
  try {
    for await (const chunk of chunks) parser.write(chunk);
    parser.close();
  } catch (cause) {
    if (cause instanceof WardenError) throw cause;
    const problem = `line ${parser.line}: the XML is malformed or truncated: ${getErrorMessage(cause).replace(/^\d+:\d+: /, "")}`;
    throw new WardenError("invalid_list", `${file}: ${problem}`, "invalid", { cause });
  }
}
