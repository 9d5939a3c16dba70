import { expect, test } from "@jest/globals";
import { getPersonKey, isExactlySamePerson, isSamePerson } from "../../../src/gate/people/person.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { buildPaymentsYaml } from "../../support/gate.ts";

test.each([
  "ALICE",
  "alice@example.com",
  "Alice@Example.COM",
  "CORP\\alice",
  "corp.example\\Alice@example.com",
  "alice+payments@example.com",
  "mailto:alice@example.com",
  "Alice Smith <alice@example.com>",
  "alice_example.com#EXT#@tenant.onmicrosoft.com",
  "ａｌｉｃｅ＠example.com",
  "\u0430lice",
  "@alice",
])("%s is a possible match of alice, and not an exact one", (name) => {
  expect(getPersonKey({}, name)).toBe("alice");
  expect(isExactlySamePerson({}, name, "alice")).toBe(false);
});

test.each([
  ["alice", "alice2"],
  ["alice", "bob@alice"],
  ["alice", "alice\\bob"],
  ["@alice", "@bob"],
  ["+15550100@sms.example", "+15550101@sms.example"],
  ["ALPHA\\", "BETA\\"],
])("%s and %s are different people", (name, otherName) => {
  expect(isSamePerson({}, name, otherName)).toBe(false);
});

test("an alias matches in any spelling for refusing, and only as written for granting", () => {
  const settings = { aliases: { alice: ["a.smith@example.com", "00u17"], bob: ["rsmith"] } };
  expect(isSamePerson(settings, "CORP\\A.Smith", "00u17")).toBe(true);
  expect(isSamePerson(settings, "rsmith", "alice")).toBe(false);
  expect(isExactlySamePerson(settings, "00u17", "a.smith@example.com")).toBe(true);
  expect(isExactlySamePerson(settings, "a.smith@other.example", "alice")).toBe(false);
});

test.each([
  ["aliases: { alice: [smith], bob: [smith] }", '"smith" is a name of both'],
  ["approvals: { delegations: [{ from: fay, to: Fay@example.com, until: 2027-01-31 }] }", "count as one person"],
  ["approvals: { delegations: [{ from: fay, to: dan, until: 2027-02-30 }] }", "must be a date"],
  ["approvals: { delegations: [{ from: fay, to: dan }] }", "until"],
])("policy.yaml with %s is refused", (top, expectedMessage) => {
  expect(() => parseSettings(buildPaymentsYaml({ top }))).toThrow(expectedMessage);
});

test("unused and empty settings are absent from the compiled settings", () => {
  const settings = parseSettings(buildPaymentsYaml({ top: "aliases:\napprovals:\n  delegations:" }));
  expect(settings).toEqual(parseSettings(buildPaymentsYaml()));
  expect(JSON.stringify(settings)).not.toMatch(/aliases|delegations/);
});
