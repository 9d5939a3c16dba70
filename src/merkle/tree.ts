import { WardenError } from "../shared/errors.ts";
import { EMPTY_ROOT, HASH_BYTES, hashNode, type Hash } from "./hash.ts";

/** The leaves from `first` up to, but not including, `end`. */
export interface LeafRange {
  first: number;
  end: number;
}

/** Returns the largest power of two that is at most `n`. Bitwise operators would overflow at 2^31. */
export function floorPowerOfTwo(n: number): number {
  let power = 1;
  while (power * 2 <= n) power *= 2;
  return power;
}

/** The perfect subtrees that make up a node of the tree, largest first. */
export function listPerfectSubtrees({ first, end }: LeafRange): LeafRange[] {
  const subtrees: LeafRange[] = [];
  for (let start = first, width = floorPowerOfTwo(end - first); start < end; width /= 2) {
    if (start + width <= end) subtrees.push({ first: start, end: (start += width) });
  }
  return subtrees;
}

export function computeRoot(subtrees: readonly Hash[]): Hash {
  return subtrees.length === 0 ? EMPTY_ROOT : subtrees.reduceRight((right, left) => hashNode(left, right));
}

/** An RFC 6962 tree, stored as its frontier: the roots of its perfect subtrees, which are sufficient for appending. */
export class Tree {
  size: number;
  readonly frontier: Hash[];

  constructor(size = 0, frontier: readonly Hash[] = []) {
    if (
      frontier.length !== listPerfectSubtrees({ first: 0, end: size }).length ||
      frontier.some((h) => h.length !== HASH_BYTES)
    ) {
      throw new WardenError(
        "bad_frontier",
        `The frontier of ${frontier.length} hashes does not match a tree of ${size} leaves.`,
        "internal",
      );
    }
    this.size = size;
    this.frontier = [...frontier];
  }

  /** Calls `onNode` with the leaf and with each perfect subtree that the leaf completes. */
  append(leaf: Hash, onNode?: (width: number, node: Hash) => void): void {
    let node = leaf;
    let width = 1;
    onNode?.(width, node);
    for (let n = this.size++; n % 2 === 1; n = (n - 1) / 2) {
      node = hashNode(this.frontier.pop() as Hash, node);
      onNode?.((width *= 2), node);
    }
    this.frontier.push(node);
  }

  computeRoot(): Hash {
    return computeRoot(this.frontier);
  }

  copy(): Tree {
    return new Tree(this.size, this.frontier);
  }
}
