import { readClearanceProposal } from "../../gate/commands/clearances.ts";
import type { Activation } from "../../policy/base-version.ts";
import { buildBundle, extractPolicySource } from "../../policy/bundle/index.ts";
import { parseSettings } from "../../policy/settings/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { getActivePolicyState } from "../policy/history.ts";
import { publishPolicy, type PublishDependencies } from "../policy/publish.ts";
import { insertClearances } from "./add-clearances.ts";

/** Publishes the active policy with the clearances that have the ids `proposals`. The usual second admin applies. */
export async function publishClearances(
  dependencies: PublishDependencies,
  { proposals: ids, by, reason }: { proposals: string[]; by: string; reason: string },
): Promise<Activation> {
  const { journal, bundles, verifyBundleSignature } = dependencies;
  const proposals = await journal.read((context) => ids.map((id) => readClearanceProposal(context, id)));
  const { version: expected, proposal: waiting } = await getActivePolicyState(dependencies);
  const live = await bundles.fetch(expected);
  const source = extractPolicySource(live);
  const { yaml, added } = insertClearances(source, proposals, "the live policy");
  if (added.length === 0)
    throw new WardenError("already_published", "The live policy already has these clearances.", "conflict");

  const bundle = await buildBundle({ ...source, yaml, settings: parseSettings(yaml) }, live);
  await verifyBundleSignature(bundle).catch(() => {
    const step = 'Run "warden lists clearances accept", then "warden policy publish DIR --key KEY".';
    const message = `Only signed bundles are accepted, and the service cannot sign one. ${step}`;
    throw new WardenError("bundle_not_trusted", message, "forbidden");
  });
  if (waiting && waiting.version !== bundle.version) {
    const message = `Version ${waiting.version} waits for a second admin, and this would replace it. Publish or withdraw it first.`;
    throw new WardenError("proposal_pending", message, "conflict");
  }
  return publishPolicy(dependencies, bundle, { by, reason, expected });
}
