import { beforeAll, expect, test } from "@jest/globals";
import { readFileSync } from "node:fs";
import { MUTATIONS } from "./mutations.ts";
import { runSimulator } from "./run-process.ts";
import type { RunReport } from "./simulate.ts";

let reports: RunReport[];
beforeAll(async () => {
  reports = await runSimulator("--faults", "1200");
});

test("a short run violates no invariant", () => {
  expect(reports.flatMap(({ violations }) => violations)).toEqual([]);
});

test("the short run injects the faults and commits the events that the invariants depend on", () => {
  expect(reports.flatMap(({ faultCounts }) => Object.keys(faultCounts))).toEqual(
    expect.arrayContaining([
      "replica crash",
      "leader crash",
      "leader freeze",
      "lost database reply",
      "late database reply",
      "lost forwarding reply",
      "late forwarding reply",
      "split leader",
      "clock step",
      "policy change",
    ]),
  );
  expect(reports.flatMap(({ eventCounts }) => Object.keys(eventCounts))).toEqual(
    expect.arrayContaining([
      "decision allow batch",
      "decision allow approved",
      "result returned",
      "revocation",
      "resend",
    ]),
  );
});

test("a seed gives the same log in a new process, without the seeds before it", async () => {
  const report = reports.at(-1)!;
  expect(report.logHash).not.toBe(reports[0]!.logHash);
  expect(await runSimulator("--seed", `${report.seed}`)).toEqual([report]);
});

test.each(Object.entries(MUTATIONS))("the mutation %s matches the source", (_, { path, pattern }) => {
  expect(readFileSync(new URL(`../../src/${path}`, import.meta.url), "utf8")).toMatch(pattern);
});
