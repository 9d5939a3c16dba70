import type { Decision } from "../wire.ts";

const RESERVATION_TTL_MS = 10_000;

interface Reservation {
  decision: Decision;
  timer: ReturnType<typeof setTimeout>;
  release?: Promise<void>;
}

/**
 * Carries a decision from a framework's approval check to the execution that follows it, so that the call is decided
 * once. If the framework does not execute the call within RESERVATION_TTL_MS, the hold is released.
 */
export class Reservations {
  readonly #entries = new Map<string, Reservation>();

  /** A `review` or a `duplicate` is not reserved, because the next decision may differ at any time. */
  reserveDecision(fingerprint: string, decision: Decision, releaseHold: () => Promise<void>): void {
    if (decision.outcome !== "allow" && decision.outcome !== "deny") return;
    const reservation: Reservation = {
      decision,
      timer: setTimeout(() => {
        reservation.release = releaseHold().finally(() => {
          if (this.#entries.get(fingerprint) === reservation) this.#entries.delete(fingerprint);
        });
      }, RESERVATION_TTL_MS),
    };
    // The process must not exit with a hold that has no result.
    if (decision.outcome === "deny") reservation.timer.unref();
    this.#entries.set(fingerprint, reservation);
  }

  hasDecision(fingerprint: string): boolean {
    const reservation = this.#entries.get(fingerprint);
    return reservation !== undefined && !reservation.release;
  }

  /** Removes and returns the reserved decision. If it has expired, waits until its hold is released. */
  async takeDecision(fingerprint: string): Promise<Decision | undefined> {
    const reservation = this.#entries.get(fingerprint);
    if (!reservation || reservation.release) return void (await reservation?.release);
    clearTimeout(reservation.timer);
    this.#entries.delete(fingerprint);
    return reservation.decision;
  }
}
