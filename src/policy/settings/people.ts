import { z } from "zod";
import type { Delegation } from "../../gate/people/delegation.ts";
import { isSamePerson, type AliasSettings } from "../../gate/people/person.ts";
import { createSectionSchema, type YamlFile } from "../../shared/yaml-file.ts";
import { createListSchema, nameSchema } from "../../shared/yaml-values.ts";

/** A YAML key whose children are all commented out is null. It compiles to an absent setting. */
function createOptionalSchema<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}

export const aliasesSchema = createOptionalSchema(z.record(nameSchema, createListSchema(nameSchema))).describe(
  "The other names of each person, for self-approval, quorums, stops, budgets and revocation.",
);

const endOfDelegation = z
  .union(
    [z.iso.date(), z.iso.datetime({ offset: true })],
    "must be a date such as 2027-01-31, or a time such as 2027-01-31T17:00:00Z.",
  )
  .describe("The last day, in the calendar's time zone, or a time with an offset.");

export const delegationsSchema = createOptionalSchema(
  createListSchema(createSectionSchema({ from: nameSchema, to: nameSchema, until: endOfDelegation })),
).describe("Each `to` may approve in the `groups` that list `from`, through the day `until`.");

interface PeopleSections extends AliasSettings {
  approvals?: { groups: Record<string, string[]>; delegations?: Delegation[] };
}

export function checkPeople(sections: PeopleSections, file: YamlFile): void {
  const primaryNames = new Map<string, string>();
  for (const [primaryName, aliases] of Object.entries(sections.aliases ?? {})) {
    for (const name of [primaryName, ...aliases]) {
      const otherName = primaryNames.getOrInsert(name, primaryName);
      if (otherName === primaryName) continue;
      const message = `"${name}" is a name of both "${otherName}" and "${primaryName}". List all names of one person in one entry.`;
      file.addProblem(["aliases", primaryName], message);
    }
  }
  sections.approvals?.delegations?.forEach(({ from, to }, index) => {
    if (!isSamePerson(sections, from, to)) return;
    file.addProblem(["approvals", "delegations", index], `"${from}" and "${to}" count as one person.`);
  });
}
