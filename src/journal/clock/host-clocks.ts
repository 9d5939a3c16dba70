import { readFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { performance } from "node:perf_hooks";

export interface HostClocks {
  /** Undefined where the operating system has no boot id. */
  bootId: string | undefined;
  /** Monotonic time since boot, including time spent suspended. */
  readUptimeMs(): number;
  readWallMs(): number;
}

const MIN_SUSPENSION_MS = 2000;

function readBootId(): string | undefined {
  try {
    // Virtual machines that are cloned from one snapshot share a boot id, but not an uptime.
    return `${hostname()} ${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()}`;
  } catch {
    return undefined;
  }
}

export function createHostClocks(): HostClocks {
  let uptimeOffsetMs = uptime() * 1000 - performance.now();
  let wallOffsetMs = Date.now() - performance.now();
  return {
    bootId: readBootId(),
    readWallMs: () => Date.now(),
    readUptimeMs() {
      const monotonicMs = performance.now();
      // performance.now() excludes a suspension. uptime() includes it but reads a file, so it is called only after the
      // wall clock has jumped.
      if (Math.abs(Date.now() - monotonicMs - wallOffsetMs) > MIN_SUSPENSION_MS) {
        wallOffsetMs = Date.now() - monotonicMs;
        const offsetMs = uptime() * 1000 - performance.now();
        if (offsetMs - uptimeOffsetMs > MIN_SUSPENSION_MS) uptimeOffsetMs = offsetMs;
      }
      return monotonicMs + uptimeOffsetMs;
    },
  };
}
