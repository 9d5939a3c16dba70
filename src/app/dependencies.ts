import type pg from "pg";
import type { Pipeline } from "../audit-store/pipeline/index.ts";
import type { AuditStore } from "../audit-store/store/store.ts";
import type { Authenticator } from "../identity/index.ts";
import type { Facts } from "../integrations/facts/index.ts";
import type { BundleArchive } from "../journal/bundles.ts";
import type { Journal } from "../journal/journal.ts";
import type { PolicyCache } from "../journal/policy-cache.ts";
import type { Signer } from "../merkle/index.ts";
import type { BundleVerifier } from "./policy/bundle-verifier.ts";

export interface AppServices {
  /** Connections to the journal's database. */
  pool: pg.Pool;
  journal: Journal;
  authenticator: Authenticator;
  facts: Facts;
  bundles: BundleArchive;
  policies: PolicyCache;
  audit: AuditStore;
  pipeline: Pipeline;
  /** Returns the current log signer, which changes when the keys are rotated. */
  getSigner: () => Signer;
  verifyBundleSignature: BundleVerifier;
}

/** The services that one use case depends on. */
export type Dependencies<Name extends keyof AppServices> = Pick<AppServices, Name>;
