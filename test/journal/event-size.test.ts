import { randomBytes } from "node:crypto";
import { expect, test } from "@jest/globals";
import { createTransfer } from "../support/calls.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { openJournals, submitCall } from "../support/journal.ts";

test("a call whose event the audit topic would refuse is refused, and holds nothing", async () => {
  const { journal, events, close } = await openJournals(buildPaymentsYaml());
  try {
    const call = createTransfer("10.00");
    const addFact = (notes: string) => ({ ...call, facts: { ...call.facts, notes } });
    await expect(submitCall(journal, addFact(randomBytes(900_000).toString("base64")))).rejects.toMatchObject({
      code: "event_too_large",
    });
    expect(events.at(-1)).toMatchObject({ type: "refusal", code: "event_too_large" });
    expect(await submitCall(journal, addFact("compressible ".repeat(100_000)))).toMatchObject({ outcome: "allow" });
  } finally {
    await close();
  }
});
