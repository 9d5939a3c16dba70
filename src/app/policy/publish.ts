import type { WithdrawalBody } from "../../gate/commands/withdrawals.ts";
import type { Envelope } from "../../gate/events.ts";
import type { Activation } from "../../policy/base-version.ts";
import { loadPolicy, type Bundle } from "../../policy/bundle/index.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { raiseControlsAlert, upgradeControls } from "../upgrade/controls.ts";
import { findLatestActivation, getActivePolicyState } from "./history.ts";
import { checkObserveLimit } from "./observe-limit.ts";

export type PublishDependencies = Dependencies<"journal" | "pool" | "bundles" | "policies" | "verifyBundleSignature">;

export interface Publication {
  by: string;
  reason: string;
  /** The version that must be active now, or null if none may be. If undefined, any version is replaced. */
  expected?: string | null;
}

/** Loads and archives `bundle`, then activates it, or proposes it if a second admin is required. */
export async function activateBundle(
  { journal, pool, bundles, policies }: PublishDependencies,
  bundle: Bundle,
  publication: Publication & { upgrade?: true },
): Promise<Activation> {
  // Loading validates the bundle. It comes first, so that an invalid bundle is never archived.
  const policy = await loadPolicy(bundle);
  checkObserveLimit(policy.settings, Date.now());
  await bundles.store(bundle);
  await policies.announce(pool, policy);
  return journal.submit({ type: "activate", policy, ...publication });
}

/**
 * Verifies and activates `bundle`. A bundle from an earlier release, as in a rollback, gets this release's controls
 * where that is possible, so the published version can differ from `bundle.version`.
 */
export async function publishPolicy(
  dependencies: PublishDependencies,
  bundle: Bundle,
  publication: Publication,
): Promise<Activation> {
  const { journal, verifyBundleSignature } = dependencies;
  await verifyBundleSignature(bundle);
  const upgrade = await upgradeControls(bundle, verifyBundleSignature);
  const activation = await activateBundle(dependencies, upgrade.bundle, publication);
  if (activation.state === "active") await raiseControlsAlert(journal, upgrade);
  return activation;
}

/** Returns the waiting proposal, whose version must start with `versionPrefix`, and the active version. */
async function findProposal(
  dependencies: Dependencies<"journal">,
  versionPrefix: string,
): Promise<{ activeVersion: string; proposal: NonNullable<PolicySummary["proposal"]> }> {
  const { version, proposal } = await getActivePolicyState(dependencies);
  if (proposal?.version.startsWith(versionPrefix)) return { activeVersion: version, proposal };
  const detail = proposal ? `The proposed version is ${proposal.version}.` : "No version is proposed.";
  const message = `Version ${versionPrefix} is not waiting for a second admin. ${detail}`;
  throw new WardenError("not_proposed", message, "conflict");
}

/** Withdraws the proposed version. `request.version` is that version or a prefix of it. */
export async function withdrawProposedPolicy(
  dependencies: Dependencies<"journal">,
  request: Omit<WithdrawalBody, "type">,
): Promise<Envelope & WithdrawalBody> {
  const { proposal } = await findProposal(dependencies, request.version);
  return dependencies.journal.submit({ type: "withdrawal", ...request, version: proposal.version });
}

/** Publishes the proposed version as the second admin. `request.version` is that version or a prefix of it. */
export async function confirmProposedPolicy(
  dependencies: PublishDependencies,
  request: { by: string; version: string; reason?: string },
): Promise<Activation> {
  const { activeVersion: expected, proposal } = await findProposal(dependencies, request.version);
  const { by, reason = `Confirms the proposal by ${proposal.by}` } = request;
  return publishPolicy(dependencies, await dependencies.bundles.fetch(proposal.version), { by, reason, expected });
}

/** Publishes an earlier version again: the one with the prefix `request.version`, or by default the previous one. */
export async function rollBackPolicy(
  dependencies: PublishDependencies,
  request: { by: string; version?: string; reason?: string; expected?: string },
): Promise<Activation> {
  const active = await findLatestActivation(dependencies);
  const version = request.version
    ? (await findLatestActivation(dependencies, request.version)).version
    : active.previous;
  if (version === null || version === active.version) {
    const message = version
      ? `Version ${version} is live already.`
      : `The live version, ${active.version}, is the first, so there is no earlier version to roll back to.`;
    throw new WardenError("nothing_to_roll_back", message, "conflict");
  }
  const { by, reason = `Rollback to ${version}`, expected = active.version } = request;
  return publishPolicy(dependencies, await dependencies.bundles.fetch(version), { by, reason, expected });
}
