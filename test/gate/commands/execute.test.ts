import { expect, test } from "@jest/globals";
import { buildStopKey, SINGLETON_KEYS } from "../../../src/gate/state/keys.ts";
import { WardenError } from "../../../src/shared/errors.ts";
import { createTestGate, buildPaymentsYaml } from "../../support/gate.ts";

test("a command that is refused after it has written leaves the state unchanged", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const { state } = gate.context;
  const stop = gate.runCommand({ type: "stop", kind: "agent", target: "agent-1", by: "admin", reason: "Incident" });
  const entriesBefore = new Map(state.entries);

  // `lift` deletes the stop's entry before it reads the list of active stops, so this error follows a write.
  const getEntry = state.get.bind(state);
  state.get = (key) => {
    if (key === SINGLETON_KEYS.stops) throw new WardenError("injected", "The test rejected this read.");
    return getEntry(key);
  };
  expect(gate.runCommand({ type: "lift", stop: stop.id, by: "admin" }).code).toBe("injected");
  expect(gate.events.at(-1)).toMatchObject({ type: "refusal", code: "injected", action: "lift", target: stop.id });
  expect(state.entries).toEqual(entriesBefore);

  state.get = getEntry;
  gate.runCommand({ type: "lift", stop: stop.id, by: "admin" });
  expect(state.get(buildStopKey(stop.id))).toBeUndefined();
});
