import { expect, test } from "@jest/globals";
import { buildBundle, loadPolicy } from "../../../src/policy/bundle/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { BATCH_MAPPING, buildMappingYaml, createBatch, createMappingGate, listCodes } from "../../support/mapping.ts";

const RULES = `package custom.payouts

deny contains {"code": "too_large", "message": "The payout is too large."} if input.payment.minor > 50000

deny contains {"code": "gift", "message": "The payout is a gift."} if input.batch.item.memo == "gift"
`;

test("a custom rule sees every item of a batch", async () => {
  const { context, payBatch } = await createMappingGate(BATCH_MAPPING);
  const yaml = buildMappingYaml(BATCH_MAPPING);
  const source = { settings: parseSettings(yaml), yaml, lists: {}, rego: { "payouts.rego": RULES } };
  context.policy = await loadPolicy(await buildBundle(source));
  expect(listCodes(payBatch(createBatch([{}, { memo: "gift" }, { amount: 501 }])))).toEqual(["gift@1", "too_large@2"]);
});
