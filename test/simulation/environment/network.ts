import type { Random } from "./random.ts";
import type { Scheduler, SimulatedProcess } from "./scheduler.ts";

const MAX_LATENCY_MS = 4;
/** Longer than the journal's query timeout and the lock's idle timeout, so that both expire in some runs. */
const MAX_DELAY_MS = 12_000;

/** The kind of a connection. */
export type Link = "caller" | "database" | "broker" | "forwarding";

interface Endpoint {
  process: SimulatedProcess;
  /** Called when the peer has closed the connection, or the connection was reset. */
  onClose(): void;
}

export class Network {
  readonly scheduler: Scheduler;
  readonly random: Random;
  /** Returns the probability that a message is lost or late. */
  getFaultRate: (link: Link) => number = () => 0;
  /** The number of injected faults of each kind. */
  readonly faultCounts: Record<string, number> = {};

  constructor(scheduler: Scheduler, random: Random) {
    this.scheduler = scheduler;
    this.random = random;
  }

  countFault(kind: string): void {
    this.faultCounts[kind] = (this.faultCounts[kind] ?? 0) + 1;
  }

  /** Runs `handler` in `server`, over a new connection from the current process. It may still run after a timeout. */
  sendRequest<T>(link: Link, server: SimulatedProcess, timeoutMs: number, handler: () => T | Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const { currentProcess } = this.scheduler;
    const connection = new Connection(
      this,
      link,
      { process: currentProcess, onClose: () => reject(new Error(`The connection to ${server.name} was reset.`)) },
      { process: server, onClose() {} },
    );
    const timer = this.scheduler.scheduleTask(currentProcess, timeoutMs, () =>
      reject(new Error(`${server.name} did not respond within ${timeoutMs} ms.`)),
    );
    connection.send("request", () => {
      Promise.try(handler).then(
        (result) => connection.send("reply", () => resolve(result)),
        (error) => connection.send("reply", () => reject(error)),
      );
    });
    return promise.finally(() => {
      timer.cancel();
      connection.close("request");
    });
  }
}

export type Direction = "request" | "reply";

/** A TCP connection: messages arrive in order, and none arrives after a lost one. */
export class Connection {
  readonly #network: Network;
  /** The receiver of each direction. */
  readonly #receivers: Record<Direction, Endpoint>;
  readonly #lastArrivalMs = { request: 0, reply: 0 };
  readonly #link: Link;
  #isOpen = true;

  constructor(network: Network, link: Link, client: Endpoint, server: Endpoint) {
    this.#link = link;
    this.#network = network;
    this.#receivers = { request: server, reply: client };
    for (const { process } of [client, server]) process.crashListeners.add(this.#reset);
    if (!server.process.isAlive) this.#reset();
  }

  send(direction: Direction, onArrival: () => void): void {
    if (!this.#isOpen) return;
    const { random, getFaultRate } = this.#network;
    if (!random.nextBoolean(getFaultRate(this.#link))) return this.#deliver(direction, 0, onArrival);
    const isLate = random.nextBoolean();
    this.#network.countFault(`${isLate ? "late" : "lost"} ${this.#link} ${direction}`);
    // Most faults are short, so that calls are still decided between them.
    const delayMs = random.nextDurationMs(10, random.nextBoolean(0.15) ? MAX_DELAY_MS : 300);
    if (isLate) return this.#deliver(direction, delayMs, onArrival);
    // Each side detects the loss at its own time.
    this.#reset(random.nextBoolean() ? delayMs : 0, random.nextBoolean() ? delayMs : 0);
  }

  /** Closes the sending side of `direction`. Messages that were already sent still arrive. */
  close(direction: Direction): void {
    if (this.#markClosed()) this.#deliver(direction, 0, this.#receivers[direction].onClose);
  }

  readonly #reset = (clientDelayMs = 0, serverDelayMs = 0): void => {
    if (!this.#markClosed()) return;
    this.#deliver("reply", clientDelayMs, this.#receivers.reply.onClose);
    this.#deliver("request", serverDelayMs, this.#receivers.request.onClose);
  };

  /** Returns false if the connection was already closed. */
  #markClosed(): boolean {
    if (!this.#isOpen) return false;
    this.#isOpen = false;
    for (const { process } of Object.values(this.#receivers)) process.crashListeners.delete(this.#reset);
    return true;
  }

  #deliver(direction: Direction, delayMs: number, onArrival: () => void): void {
    const { scheduler, random } = this.#network;
    const earliestMs = scheduler.elapsedMs + delayMs + random.nextInt(1, MAX_LATENCY_MS + 1);
    const arrivalMs = (this.#lastArrivalMs[direction] = Math.max(this.#lastArrivalMs[direction], earliestMs));
    scheduler.scheduleTask(this.#receivers[direction].process, arrivalMs - scheduler.elapsedMs, onArrival);
  }
}
