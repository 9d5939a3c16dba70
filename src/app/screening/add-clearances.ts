import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isSeq, parseDocument } from "yaml";
import { hasClearance, type ClearanceProposal } from "../../gate/screening.ts";
import type { PolicySource } from "../../policy/bundle/index.ts";
import { readPolicyDirectory, SETTINGS_FILE } from "../../policy/directory.ts";
import { parseSettings } from "../../policy/settings/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";

/** Returns the policy.yaml of a source with `proposals` added, and those that it lacked. `sourceName` is for errors. */
export function insertClearances(
  { yaml, settings, lists }: PolicySource,
  proposals: ClearanceProposal[],
  sourceName: string,
): { yaml: string; added: ClearanceProposal[] } {
  const document = parseDocument(yaml);
  if (!isSeq(document.get("clearances"))) document.set("clearances", document.createNode([]));
  const added: ClearanceProposal[] = [];
  for (const proposal of proposals) {
    const { id, payee, list, entry, by, reason } = proposal;
    if (hasClearance([...settings.clearances, ...added], proposal)) continue;
    if (!getOwnProperty(lists, list))
      throw new WardenError(
        "invalid_request",
        `${id} is for the list ${list}, but ${sourceName} has no lists/${list}.csv.`,
      );
    const description = `Proposed by ${by} in ${id}: ${reason.replace(/\s+/g, " ")}`;
    document.addIn(["clearances"], document.createNode({ payee, list, entry, reason: description.slice(0, 500) }));
    added.push(proposal);
  }
  return { yaml: document.toString({ lineWidth: 0 }), added };
}

/** Adds `proposals` to the clearances in the policy.yaml of `directory`, and returns those that it lacked. */
export async function addClearances(directory: string, proposals: ClearanceProposal[]): Promise<ClearanceProposal[]> {
  const { yaml, added } = insertClearances(await readPolicyDirectory(directory), proposals, directory);
  if (added.length === 0) return added;
  const file = join(directory, SETTINGS_FILE);
  // Validate first, so that an error leaves the file unchanged.
  parseSettings(yaml, file);
  await writeFile(file, yaml, { flush: true });
  return added;
}
