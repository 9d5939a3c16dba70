/** The Mulberry32 generator. */
export function createRandom(seed: number): () => number {
  // Reading a global is slow inside jest's sandbox.
  const { imul } = Math;
  return () => {
    let bits = (seed = (seed + 0x6d2b79f5) | 0);
    bits = imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
}
