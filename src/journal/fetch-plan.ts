import { forEachPrefetchKey } from "../gate/commands/execute.ts";
import { SINGLETON_KEYS } from "../gate/state/keys.ts";
import type { Job } from "./job.ts";
import type { Replica } from "./replica.ts";

/** Divides jobs by whether the cache has the state entries that they are expected to read. */
export interface FetchPlan {
  readyJobs: Job[];
  /** The jobs that need one of `missingKeys`. */
  waitingJobs: Job[];
  missingKeys: Set<string>;
  /** The uncached keys that are treated as absent. The commit must verify that they are. */
  assumedAbsentKeys: Set<string>;
}

const SINGLETON_KEY_LIST = Object.values(SINGLETON_KEYS);

/** With `assumesAbsence`, a key that rarely has an entry, such as an idempotency key, is not fetched. */
export function planFetch(replica: Replica, jobs: Job[], assumesAbsence: boolean): FetchPlan {
  const { cache, activePolicy } = replica;
  const plan: FetchPlan = { readyJobs: [], waitingJobs: [], missingKeys: new Set(), assumedAbsentKeys: new Set() };
  let missCount = 0;
  const requireKey = (key: string, isLikelyAbsent = false): void => {
    if (!cache.getEntry(key).isMissing) return;
    if (isLikelyAbsent && assumesAbsence) return void plan.assumedAbsentKeys.add(key);
    plan.missingKeys.add(key);
    missCount++;
  };
  for (const key of SINGLETON_KEY_LIST) requireKey(key);
  const lacksSingleton = missCount > 0;
  for (const job of jobs) {
    const earlierMissCount = missCount;
    if (typeof job.work !== "function") forEachPrefetchKey(job.work, activePolicy, requireKey);
    if (job.requiredKeys) for (const key of job.requiredKeys) requireKey(key);
    (lacksSingleton || missCount > earlierMissCount ? plan.waitingJobs : plan.readyJobs).push(job);
  }
  return plan;
}
