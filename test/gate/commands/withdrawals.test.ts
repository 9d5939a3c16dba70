import { expect, test } from "@jest/globals";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import { followEvent } from "../../../src/gate/commands/follow.ts";
import { buildPublicationKey, SINGLETON_KEYS } from "../../../src/gate/state/keys.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import { readEntry } from "../../../src/gate/state/state.ts";
import { buildPaymentsYaml, createTestGate } from "../../support/gate.ts";

async function createGateWithProposal() {
  const gate = await createTestGate(buildPaymentsYaml({ top: "publishing: { second_admin: true }" }));
  const proposal = await gate.publishYaml(buildPaymentsYaml(), "ana");
  const withdrawVersion = (version: string) =>
    gate.runCommand({ type: "withdrawal", version, by: "ben", reason: "Too loose" });
  return { gate, proposal, withdrawVersion };
}

test("only the waiting version can be withdrawn, and publishing it afterwards is a new proposal", async () => {
  const { gate, proposal, withdrawVersion } = await createGateWithProposal();
  expect(withdrawVersion(gate.context.policy.version).code).toBe("not_proposed");
  expect(withdrawVersion(proposal.version)).toMatchObject({ type: "withdrawal", version: proposal.version, by: "ben" });
  expect(withdrawVersion(proposal.version).code).toBe("not_proposed");
  expect((await gate.publishYaml(buildPaymentsYaml(), "ben")).state).toBe("proposed");
});

test("a withdrawal replays, and a rebuilt state has it in the policy history", async () => {
  const { gate, proposal, withdrawVersion } = await createGateWithProposal();
  const { at } = withdrawVersion(proposal.version);
  await gate.publishYaml(buildPaymentsYaml(), "ben");
  const { policy } = gate.context;
  expect(await replayEvents(gate.events, { loadPolicy: async () => policy })).toMatchObject({ ok: true, events: 4 });

  const context = { ...gate.context, state: new MemoryState() };
  for (const event of gate.events) followEvent(event, { ...context, seq: event.seq });
  expect(readEntry(context, SINGLETON_KEYS.policy)).toEqual(readEntry(gate.context, SINGLETON_KEYS.policy));
  const { withdrawal } = readEntry(context, buildPublicationKey(proposal.seq))!;
  expect(withdrawal).toEqual({ by: "ben", reason: "Too loose", at });
});

test("revoking the proposer marks the proposal as withdrawn", async () => {
  const { gate, proposal } = await createGateWithProposal();
  gate.runCommand({ type: "revocation", subject: "ana", issued_until: proposal.at, by: "ben", reason: "Left" });
  expect(readEntry(gate.context, buildPublicationKey(proposal.seq))!.withdrawal).toMatchObject({ reason: "Left" });
});
