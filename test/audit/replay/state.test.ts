import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { DiskState } from "../../../src/audit/replay/state.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";

const sortById = (holds) => [...holds].sort((a, b) => a.id.localeCompare(b.id));

test("DiskState behaves like MemoryState", async () => {
  const key = fc.tuple(fc.constantFrom("k", "w", "{"), fc.constantFrom("", "a", "ab", "é", "\0", "😀", "\t1"));
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constant("x".repeat(3000)),
    fc.constant("y".repeat(1_100_000)),
  );
  const step = fc.record({ key: key.map((parts) => parts.join("")), text: fc.option(text), read: fc.boolean() });
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const [disk, memory] = [new DiskState(2), new MemoryState()];
      for (const [at, { key, text, read }] of steps.entries()) {
        const entry = text === null ? undefined : { id: String(at), at, state: "in_flight", text };
        if (read) expect(disk.get(key)).toEqual(memory.get(key));
        else for (const state of [disk, memory]) state.set(key, entry);
      }
      expect(sortById(disk.listHolds(10))).toEqual(sortById(memory.listHolds()).filter((hold) => hold.at >= 10));
      disk.close();
    }),
    { seed: 5, numRuns: 25 },
  );
});

test("DiskState keeps every entry while its table and file grow", () => {
  const state = new DiskState(64);
  for (let at = 0; at < 90_000; at++) state.set(`k${at % 60_000}`, at % 7 === 0 ? undefined : { until: at });
  const mismatches = [];
  for (let at = 30_000; at < 90_000; at++) {
    if (state.get(`k${at % 60_000}`)?.until !== (at % 7 === 0 ? undefined : at)) mismatches.push(at);
  }
  expect(mismatches).toEqual([]);
  expect(state.get("k60000")).toBeUndefined();
  state.close();
});
