import crypto from "node:crypto";
import fs from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import pg from "pg";
import { savedCheckpoints } from "./checkpoint-files.ts";
import type { Network } from "./network.ts";
import type { Timer } from "./scheduler.ts";
import { resetTransport } from "./transport.ts";

/** Replaces the timers, clocks, random numbers and Postgres client of this Node process until the result is disposed. */
export function installGlobals(network: Network, Client: unknown): Disposable {
  const { scheduler, random } = network;
  const cleanup = new DisposableStack();
  cleanup.defer(syncBuiltinESMExports);
  function replaceProperties(target: any, replacements: object) {
    for (const [name, replacement] of Object.entries(replacements)) {
      const original = target[name];
      target[name] = replacement;
      cleanup.defer(() => void (target[name] = original));
    }
  }

  function startTimer(callback: () => void, delayMs: number, isRepeating: boolean) {
    const owner = scheduler.currentProcess;
    const handle = { cancel: () => timer.cancel(), unref: () => handle };
    const fireTimer = () => {
      if (isRepeating) timer = scheduler.scheduleTask(owner, delayMs, fireTimer);
      callback();
    };
    let timer = scheduler.scheduleTask(owner, delayMs, fireTimer);
    return handle;
  }
  const cancelTimer = (timer?: Timer) => timer?.cancel();

  function sleep(delayMs: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) {
    const { promise, resolve, reject } = Promise.withResolvers();
    const abortSleep = () => reject(signal!.reason);
    if (signal?.aborted) abortSleep();
    signal?.addEventListener("abort", abortSleep);
    scheduler.scheduleTask(scheduler.currentProcess, delayMs, () => {
      signal?.removeEventListener("abort", abortSleep);
      resolve(value);
    });
    return promise;
  }

  replaceProperties(Date, { now: () => scheduler.readWallMs() });
  replaceProperties(performance, { now: () => scheduler.elapsedMs });
  replaceProperties(globalThis, {
    setTimeout: (callback: () => void, delayMs = 0) => startTimer(callback, delayMs, false),
    setInterval: (callback: () => void, delayMs = 0) => startTimer(callback, delayMs, true),
    setImmediate: (callback: () => void) => startTimer(callback, 0, false),
    clearTimeout: cancelTimer,
    clearInterval: cancelTimer,
    clearImmediate: cancelTimer,
    Date: new Proxy(Date, {
      construct: (RealDate, args) => Reflect.construct(RealDate, args.length > 0 ? args : [scheduler.readWallMs()]),
    }),
  });
  replaceProperties(timers, { setTimeout: sleep, setImmediate: (value: unknown) => sleep(0, value) });
  replaceProperties(crypto, { randomInt: (max: number) => random.nextInt(0, max) });
  replaceProperties(fs, { rm: async (path: string) => void savedCheckpoints.delete(path) });
  replaceProperties(pg, {
    Client,
    Pool: class extends pg.Pool {
      constructor(options: pg.PoolConfig) {
        super({ ...options, Client } as pg.PoolConfig);
      }
    },
  });
  savedCheckpoints.clear();
  resetTransport(network);
  syncBuiltinESMExports();
  return cleanup;
}
