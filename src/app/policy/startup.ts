import { describeObserveMode, listObservePeriods } from "../../gate/observe-mode.ts";
import { loadShippedBundle, type Bundle } from "../../policy/bundle/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { raiseControlsAlert, upgradeControls } from "../upgrade/controls.ts";
import { activateBundle, publishPolicy, type PublishDependencies } from "./publish.ts";

function ignoreErrorCode(code: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof WardenError && error.code === code)) throw error;
  };
}

/** Publishes the active settings and lists with this release's controls. Returns messages for the operator. */
async function upgradeActivePolicy(dependencies: PublishDependencies): Promise<string[]> {
  const { journal, bundles, verifyBundleSignature } = dependencies;
  const { version } = await journal.readActivePolicy();
  const { bundle, problem } = await upgradeControls(await bundles.fetch(version), verifyBundleSignature);
  if (problem !== undefined) {
    await raiseControlsAlert(journal, { bundle, problem });
    return [problem];
  }
  if (bundle.version === version) return [];
  const reason = "The controls of a new release";
  await activateBundle(dependencies, bundle, { by: "warden", reason, expected: version, upgrade: true }).catch(
    ignoreErrorCode("policy_changed"),
  );
  return [`Policy ${version} was published again as ${bundle.version}, with the controls of this release.`];
}

/**
 * Publishes `initial.bundle`, or by default the shipped bundle, if no policy is active yet. Otherwise gives the active
 * policy this release's controls. `isPublished` says whether this call published the first policy. `notes` are
 * messages for the operator. If several replicas start concurrently, all but one get `policy_changed`.
 */
export async function ensureInitialPolicy(
  dependencies: PublishDependencies,
  initial: { path: string; bundle: Bundle } | undefined,
): Promise<{ isPublished: boolean; notes: string[] }> {
  const { journal, bundles, verifyBundleSignature } = dependencies;
  if (initial) {
    // Archived even if its version is already active, because this copy may add a signature.
    await verifyBundleSignature(initial.bundle);
    await bundles.store(initial.bundle);
  }
  let isPublished = false;
  if (!(await journal.readActivePolicy().catch(ignoreErrorCode("no_policy")))) {
    const publication = { by: "warden", reason: "The first start", expected: null };
    const activation = await publishPolicy(
      dependencies,
      initial?.bundle ?? (await loadShippedBundle()),
      publication,
    ).catch(ignoreErrorCode("policy_changed"));
    isPublished = activation !== undefined;
  }
  const notes = await upgradeActivePolicy(dependencies);
  const observeWarning = describeObserveMode(
    listObservePeriods((await journal.readActivePolicy()).settings, Date.now()),
  );
  if (observeWarning !== undefined) notes.push(observeWarning);
  if (!initial) return { isPublished, notes };
  const { bundle } = await upgradeControls(initial.bundle, verifyBundleSignature);
  if (bundle.version !== (await journal.readActivePolicy()).version) {
    const { path } = initial;
    const advice = `"warden policy diff ${path}" shows how, and "warden policy publish ${path} --reason ..." makes it active.`;
    notes.push(`The policy in ${path} differs from the active one, and was not published. ${advice}`);
  }
  return { isPublished, notes };
}
