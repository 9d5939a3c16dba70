import type pg from "pg";
import type { Policy } from "../gate/policy.ts";

const CHANNEL = "warden_bundle";
/** The active policy and the next one to be activated. */
const MAX_CACHED_POLICIES = 2;

/** Loads and caches archived bundles. A bundle that another replica announces is preloaded. */
export class PolicyCache {
  readonly #policiesByVersion = new Map<string, Promise<Policy>>();
  readonly #loadPolicy: (version: string) => Promise<Policy>;

  constructor(loadPolicy: (version: string) => Promise<Policy>) {
    this.#loadPolicy = loadPolicy;
  }

  load(version: string): Promise<Policy> {
    const policy = this.#policiesByVersion.get(version) ?? this.#loadPolicy(version);
    this.#policiesByVersion.delete(version);
    this.#policiesByVersion.set(version, policy);
    for (const oldVersion of [...this.#policiesByVersion.keys()].slice(0, -MAX_CACHED_POLICIES))
      this.#policiesByVersion.delete(oldVersion);
    policy.catch(() => this.#policiesByVersion.delete(version));
    return policy;
  }

  async listen(client: pg.ClientBase): Promise<void> {
    client.on("notification", ({ payload }) => {
      if (payload) void this.load(payload);
    });
    await client.query(`LISTEN ${CHANNEL}`);
  }

  /**
   * An optimization only: a replica that misses the notification loads the bundle on activation, which delays its
   * calls.
   */
  async announce(pool: pg.Pool, policy: Policy): Promise<void> {
    const { version } = policy;
    this.#policiesByVersion.set(version, Promise.resolve(policy));
    await pool.query("SELECT pg_notify($1, $2)", [CHANNEL, version]);
  }
}
