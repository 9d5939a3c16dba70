import { createRandom } from "../../support/random.ts";

export class Random {
  readonly nextFloat: () => number;

  constructor(seed: number) {
    this.nextFloat = createRandom(seed);
  }

  /** Returns an integer from `min` up to but excluding `max`. */
  nextInt(min: number, max: number): number {
    return min + Math.floor(this.nextFloat() * (max - min));
  }

  /** Log-uniform, so that every order of magnitude from `minMs` to `maxMs` is equally likely. */
  nextDurationMs(minMs: number, maxMs: number): number {
    return Math.round(minMs * (maxMs / minMs) ** this.nextFloat());
  }

  nextBoolean(probability = 0.5): boolean {
    return this.nextFloat() < probability;
  }

  pickItem<T>(items: readonly T[]): T {
    return items[this.nextInt(0, items.length)]!;
  }
}
