import { readFileSync } from "node:fs";
import { afterEach } from "@jest/globals";
import { openFacts } from "../../../src/integrations/facts/index.ts";
import type { FactRequest, Facts } from "../../../src/integrations/facts/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { writeYamlFile } from "../../support/scratch.ts";

export const settings = parseSettings(readFileSync("rego/policy.yaml", "utf8"));

export function createFactRequest(args: object = {}, principal = "alice"): FactRequest {
  return {
    identity: { agent: "a1", agent_class: "payables", principal, surface: "payments", run: "r1" },
    tool: "transfers.create",
    settings,
    args: { from: "ops", to: "DE89", amount: "420.00", currency: "USD", invoice: "INV-7", ...args },
    facts: { account: { currency: "USD", cleared: "9.00" }, payee: { exists: true, name: "As the request says" } },
  };
}

const opened: Facts[] = [];
afterEach(() => Promise.all(opened.splice(0).map((facts) => facts.close())));

export function openTestFacts(file: string | object) {
  const facts = openFacts({ WARDEN_SOURCES: writeYamlFile(file) });
  opened.push(facts);
  return facts;
}
