import { SaxesParser } from "saxes";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { createStatementError } from "../entry.ts";
import { createFieldLengthError, MAX_FIELD_LENGTH } from "../lines.ts";

const MAX_DEPTH = 64;
const MAX_DISTINCT_PATHS = 20_000;

export type ScopeKind = "statement" | "balance" | "entry" | "transaction";

/** An element that is handled as a unit. */
export interface Scope {
  kind: ScopeKind;
  name: string;
  line: number;
  /**
   * The text of each descendant by its relative path, such as "Acct/Id/IBAN". An amount's currency is under its path
   * plus "@Ccy". The values of a repeated element are joined by newlines.
   */
  values: Map<string, string>;
}

/** A node in the trie of the element paths seen so far, which avoids building a path string for each element. */
interface PathNode {
  name: string;
  /** Relative to the nearest scope. */
  path: string;
  currencyPath: string;
  /** The kind of the nearest scope, which may be this element. */
  kind: ScopeKind | undefined;
  startsScope: boolean;
  children: Map<string, PathNode>;
}

function findScopeKind(parent: PathNode, name: string): ScopeKind | undefined {
  if (parent.kind === undefined)
    return parent.name.startsWith("BkToCstmr") && /^(?:Stmt|Rpt|Ntfctn)$/.test(name) ? "statement" : undefined;
  if (parent.kind === "statement" && parent.startsScope && name === "Bal") return "balance";
  if (parent.kind === "statement" && name === "Ntry") return "entry";
  return parent.kind === "entry" && name === "TxDtls" ? "transaction" : undefined;
}

function createPathNode(parent: PathNode, qualifiedName: string): PathNode {
  const name = qualifiedName.slice(qualifiedName.indexOf(":") + 1);
  const kind = findScopeKind(parent, name);
  // From version 7 on, a party is wrapped in <Pty>. Omitting that step gives every version the same paths.
  const path = kind ? "" : name === "Pty" ? parent.path : parent.path ? `${parent.path}/${name}` : name;
  return {
    name,
    path,
    currencyPath: `${path}@Ccy`,
    kind: kind ?? parent.kind,
    startsScope: kind !== undefined,
    children: new Map(),
  };
}

/**
 * Calls `onScope` at the end of each statement, balance, entry and transaction of a camt document, with the scopes that
 * enclose it. Returns the number of the last line.
 */
export async function readScopes(
  chunks: AsyncIterable<string>,
  file: string,
  onScope: (scope: Scope, parent: Scope | undefined) => void,
): Promise<number> {
  const parser = new SaxesParser();
  const nodes: PathNode[] = [
    { name: "", path: "", currencyPath: "", kind: undefined, startsScope: false, children: new Map() },
  ];
  const scopes: Scope[] = [];
  let [text, isLeaf, pathCount, lastTagPosition, skippedLineCount] = ["", false, 0, 0, 0];
  const getLine = (): number => parser.line + skippedLineCount;
  const addValue = (path: string, value: string): void => {
    const values = scopes.at(-1)?.values;
    const previous = values?.get(path);
    if (previous !== undefined && previous.length > MAX_FIELD_LENGTH) throw createFieldLengthError(file, getLine());
    values?.set(path, previous === undefined ? value : `${previous}\n${value}`);
  };
  parser.on("doctype", () => {
    throw createStatementError(
      file,
      getLine(),
      "the XML has a DOCTYPE, which can declare entities. A statement never needs one.",
    );
  });
  parser.on("opentag", ({ name, attributes }) => {
    const parent = nodes.at(-1)!;
    let node = parent.children.get(name);
    if (!node) {
      if (++pathCount > MAX_DISTINCT_PATHS)
        parser.fail(`it has more than ${MAX_DISTINCT_PATHS} distinct element paths`);
      parent.children.set(name, (node = createPathNode(parent, name)));
      if (node.name === "Ntry" && !node.startsScope) parser.fail("<Ntry> is not directly inside a statement");
    }
    if (nodes.push(node) > MAX_DEPTH) parser.fail(`elements are nested more than ${MAX_DEPTH} deep`);
    if (node.startsScope) scopes.push({ kind: node.kind!, name: node.name, line: getLine(), values: new Map() });
    else if (attributes["Ccy"] !== undefined) addValue(node.currencyPath, attributes["Ccy"]);
    text = "";
    isLeaf = true;
  });
  const addText = (content: string): void => {
    if (isLeaf) text += content;
  };
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.on("closetag", () => {
    const node = nodes.pop()!;
    if (node.startsScope) onScope(scopes.pop()!, scopes.at(-1));
    else if (isLeaf) addValue(node.path, text.trim());
    isLeaf = false;
    lastTagPosition = parser.position;
  });
  try {
    let writtenLength = 0;
    for await (let chunk of chunks) {
      if (writtenLength === 0) {
        // XML forbids white space before its declaration, but editors and mail programs add it.
        const leadingSpace = /^\s*/.exec(chunk)![0];
        skippedLineCount += leadingSpace.split("\n").length - 1;
        chunk = chunk.slice(leadingSpace.length);
      }
      parser.write(chunk);
      if ((writtenLength += chunk.length) - lastTagPosition > MAX_FIELD_LENGTH)
        throw createFieldLengthError(file, getLine());
    }
    const lastLine = getLine();
    parser.close();
    return lastLine;
  } catch (cause) {
    if (cause instanceof WardenError) throw cause;
    throw createStatementError(
      file,
      getLine(),
      `the XML is malformed or truncated: ${getErrorMessage(cause).replace(/^\d+:\d+: /, "")}`,
    );
  }
}
