/** The true time at the start of every run. */
export const START_MS = Date.UTC(2027, 0, 4, 12);
const STEPS_PER_TURN = 256;
const { setImmediate: setRealImmediate } = globalThis;

export interface Host {
  bootId: string;
  /** The wall clock minus the true time. */
  wallOffsetMs: number;
}

interface Task {
  owner: SimulatedProcess;
  callback(): void;
  isCancelled: boolean;
}

export interface Timer {
  cancel(): void;
}

/** Owns tasks. Those of a crashed process never run, and those of a frozen process wait until it resumes. */
export class SimulatedProcess {
  readonly name: string;
  readonly host: Host;
  readonly crashListeners = new Set<() => void>();
  isAlive = true;
  /** Defined while the process is frozen. */
  deferredTasks: Task[] | undefined;

  constructor(name: string, host: Host = { bootId: name, wallOffsetMs: 0 }) {
    this.name = name;
    this.host = host;
  }

  crash(): void {
    this.isAlive = false;
    for (const listener of [...this.crashListeners]) listener();
  }
}

/**
 * Runs one task at a time in simulated time. All promise callbacks that a task causes run before the next task, so
 * `currentProcess` is correct in them too, provided that no two processes share a pending promise.
 */
export class Scheduler {
  /** Runs the callers, the fault injector and the network. It never fails. */
  readonly rootProcess = new SimulatedProcess("root");
  currentProcess = this.rootProcess;
  elapsedMs = 0;
  /** By the time at which they are due, each list in the order of scheduling. */
  readonly #scheduledTasks = new Map<number, Task[]>();
  /** The tasks that are due, in reverse order. */
  #readyTasks: Task[] = [];

  readWallMs({ host } = this.currentProcess): number {
    return START_MS + this.elapsedMs + host.wallOffsetMs;
  }

  scheduleTask(owner: SimulatedProcess, delayMs: number, callback: () => void): Timer {
    const task = { owner, callback, isCancelled: false, cancel: () => void (task.isCancelled = true) };
    this.#scheduledTasks.getOrInsert(this.elapsedMs + Math.max(1, Math.ceil(delayMs)), []).push(task);
    return task;
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.scheduleTask(this.currentProcess, delayMs, resolve));
  }

  freezeProcess(target: SimulatedProcess, durationMs: number): void {
    target.deferredTasks = [];
    this.scheduleTask(this.rootProcess, durationMs, () => {
      this.#readyTasks.push(...target.deferredTasks!.reverse());
      target.deferredTasks = undefined;
    });
  }

  /** Runs tasks until the promise of `main` settles. `main` must wait for nothing but simulated events. */
  run<T>(main: () => Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    let isDone = false;
    const runStep = () => {
      if (isDone) return;
      try {
        while (!this.#runTask(this.#takeNextTask()));
      } catch (error) {
        reject(error);
      }
    };
    // Node runs all promise callbacks between two immediates, and needs only one system call for a list of them.
    const queueSteps = () => {
      if (isDone) return;
      for (let index = 0; index < STEPS_PER_TURN; index++) setRealImmediate(runStep);
      setRealImmediate(queueSteps);
    };
    const runMain = () => main().finally(() => (isDone = true));
    this.scheduleTask(this.rootProcess, 0, () => void runMain().then(resolve, reject));
    queueSteps();
    return promise.finally(() => (isDone = true));
  }

  /** Advances the time until a task is due. */
  #takeNextTask(): Task {
    while (this.#readyTasks.length === 0) {
      if (this.#scheduledTasks.size === 0) throw new Error("The simulation waits, but no task is scheduled.");
      const tasks = this.#scheduledTasks.get(++this.elapsedMs);
      if (!tasks) continue;
      this.#scheduledTasks.delete(this.elapsedMs);
      this.#readyTasks = tasks.reverse();
    }
    return this.#readyTasks.pop()!;
  }

  /** Returns false if the task was dropped or deferred. */
  #runTask(task: Task): boolean {
    const { owner } = task;
    if (task.isCancelled || !owner.isAlive) return false;
    if (owner.deferredTasks) {
      owner.deferredTasks.push(task);
      return false;
    }
    this.currentProcess = owner;
    task.callback();
    return true;
  }
}
