import type pg from "pg";
import { SINGLETON_KEYS } from "../../gate/state/keys.ts";
import type { ActivePolicy } from "../../gate/state/entries.ts";
import { BundleArchive } from "../../journal/bundles.ts";
import type { Journal } from "../../journal/journal.ts";
import { hasOutdatedControls, rebuildWithCurrentControls } from "../../policy/bundle/controls.ts";
import type { Bundle } from "../../policy/bundle/index.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import type { BundleVerifier } from "../policy/bundle-verifier.ts";

export interface ControlsUpgrade {
  /** The bundle to publish: a new build if the controls were outdated and could be replaced, otherwise the original. */
  bundle: Bundle;
  /** Why outdated controls could not be replaced, and the step that replaces them. */
  problem?: string;
}

function describeProblem({ version }: Bundle, cause: string, step: string): string {
  return `Policy ${version} has the controls of an earlier release, and Warden cannot replace them: ${cause} ${step}`;
}

/** Replaces the controls of `bundle` with those of this release, if they are outdated and that is possible here. */
export async function upgradeControls(bundle: Bundle, verifySignature: BundleVerifier): Promise<ControlsUpgrade> {
  if (!(await hasOutdatedControls(bundle))) return { bundle };
  let rebuilt: Bundle;
  try {
    rebuilt = await rebuildWithCurrentControls(bundle);
  } catch (error) {
    const step =
      'Fix that and restart, or run "warden policy publish DIR" with this release on a machine that has opa.';
    return { bundle, problem: describeProblem(bundle, getErrorMessage(error), step) };
  }
  try {
    await verifySignature(rebuilt);
    return { bundle: rebuilt };
  } catch {
    const step = 'Run "warden policy publish DIR --key KEY" with this release.';
    return { bundle, problem: describeProblem(bundle, "WARDEN_BUNDLE_KEY requires a signed bundle.", step) };
  }
}

/** The newest value of a state entry. `changes` has each key and its value on alternate lines. */
const READ_ENTRY_SQL = String.raw`
  SELECT coalesce(
    (SELECT value FROM changes, substring(convert_from(cells, 'UTF8') FROM '(?:^|\n)' || $1 || '\n([^\n]+)') AS value
     WHERE value IS NOT NULL ORDER BY first_seq DESC LIMIT 1),
    (SELECT value FROM cells WHERE key = $1)
  ) AS value`;

/** Reads the active bundle without a journal, from a database of any release. Undefined if no policy is active. */
export async function readActiveBundle(pool: pg.Pool): Promise<Bundle | undefined> {
  const tables = await pool.query("SELECT WHERE to_regclass('bundles') IS NOT NULL");
  if (tables.rowCount === 0) return undefined;
  const { rows } = await pool.query<{ value: string | null }>(READ_ENTRY_SQL, [SINGLETON_KEYS.policy]);
  const value = rows[0]?.value;
  return value ? new BundleArchive(pool).fetch((JSON.parse(value) as ActivePolicy).version) : undefined;
}

/** Says why the next start could not give the active policy this release's controls. It changes nothing. */
export async function findControlsProblem(pool: pg.Pool, verifySignature: BundleVerifier): Promise<string | undefined> {
  const bundle = await readActiveBundle(pool);
  return bundle && (await upgradeControls(bundle, verifySignature)).problem;
}

/** Raises an alert, once for each version, if `upgrade` left outdated controls in place. */
export async function raiseControlsAlert(journal: Journal, { bundle, problem }: ControlsUpgrade): Promise<void> {
  if (problem === undefined) return;
  await journal.submit({
    type: "alert",
    kind: "outdated_controls",
    key: `controls ${bundle.version}`,
    message: problem,
  });
}
