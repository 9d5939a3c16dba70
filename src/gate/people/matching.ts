const SOURCE = Symbol("source");
const SINK = Symbol("sink");

export interface Candidate {
  person: string;
  /** The person whose right `person` would use: the same person, or a delegator. */
  rightHolder: string;
  /** The indexes of the requirements that this right can meet. */
  requirementIndexes: number[];
}

/**
 * Fills as many seats as possible, and returns the number filled for each requirement. A person fills at most one seat,
 * and so does a right. All candidates with one `rightHolder` must have the same `requirementIndexes`.
 *
 * This is a maximum flow through person, right and requirement. A greedy assignment could put a member of two groups in
 * the only seat that another voter can fill.
 */
export function matchSeats(candidates: Candidate[], seatCounts: number[]): number[] {
  type Node = string | number | symbol;
  const capacities = new Map<Node, Map<Node, number>>();
  const getEdges = (node: Node): Map<Node, number> => capacities.getOrInsertComputed(node, () => new Map());
  for (const { person, rightHolder, requirementIndexes } of candidates) {
    getEdges(SOURCE).set(`person ${person}`, 1);
    getEdges(`person ${person}`).set(`right ${rightHolder}`, 1);
    getEdges(`right ${rightHolder}`).set(`used ${rightHolder}`, 1);
    for (const index of requirementIndexes) getEdges(`used ${rightHolder}`).set(index, 1);
  }
  seatCounts.forEach((seatCount, index) => getEdges(index).set(SINK, seatCount));

  const augmentPath = (node: Node, visited: Set<Node>): boolean => {
    if (node === SINK) return true;
    visited.add(node);
    for (const [next, capacity] of getEdges(node)) {
      if (capacity === 0 || visited.has(next) || !augmentPath(next, visited)) continue;
      getEdges(node).set(next, capacity - 1);
      getEdges(next).set(node, (getEdges(next).get(node) ?? 0) + 1);
      return true;
    }
    return false;
  };
  while (augmentPath(SOURCE, new Set()));
  return seatCounts.map((_, index) => getEdges(SINK).get(index) ?? 0);
}
