import type { Event } from "../../gate/events.ts";
import { executeCommand } from "../../gate/commands/execute.ts";
import { followEvent } from "../../gate/commands/follow.ts";
import { toIdentifierKey } from "../../gate/payments/account.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Settings } from "../../gate/settings.ts";
import type { ActivePolicy } from "../../gate/state/entries.ts";
import { SINGLETON_KEYS } from "../../gate/state/keys.ts";
import { fillCounters } from "./fill-counters.ts";
import { SnapshotState, type Snapshot } from "./snapshot-state.ts";
import { simulateEvent, type AssumedVote, type SimulationResult, type SimulationOptions } from "./simulation.ts";

/** Returns a past policy with only its settings, which is all that following its events needs. */
function createSettingsOnlyPolicy(version: string, settings: Settings): Policy {
  return {
    version,
    // The backtest activates policies itself, so it disables the requirement for a second administrator.
    settings: { ...settings, publishing: { second_admin: false } },
    toIdentifierKey,
    evaluate: throwUnsupported,
    validate: throwUnsupported,
    findListedAccounts: throwUnsupported,
    findListedNames: throwUnsupported,
    screen: throwUnsupported,
    runWithTimeout: throwUnsupported,
  };
}

function throwUnsupported(): never {
  throw new Error(
    "A past policy has only its settings: recorded calls are not validated, screened or evaluated again.",
  );
}

/** The gate's state in a backtest: rebuilt from the events before the period, then simulated under `policy`. */
export class SimulationState {
  readonly policy: Policy;
  readonly equivalentVersions: Set<string>;
  readonly #simulationOptions: SimulationOptions;
  readonly #state: SnapshotState;
  #recordedPolicy: Policy | undefined;
  #isActivated = false;

  constructor(policy: Policy, assume: AssumedVote, snapshot?: Snapshot) {
    this.policy = policy;
    this.equivalentVersions = new Set([policy.version]);
    this.#simulationOptions = { assume, equivalentVersions: this.equivalentVersions };
    this.#state = new SnapshotState(snapshot);
  }

  /** Loads the policy that is active in the snapshot. Call it before any event is applied. */
  async loadSnapshotPolicy(loadSettings: (version: string) => Promise<Settings>): Promise<void> {
    const active = await this.#readActivePolicy();
    if (active) this.#recordedPolicy = createSettingsOnlyPolicy(active.version, await loadSettings(active.version));
  }

  /** Applies a policy activation from before the period. */
  async activate(version: string, settings: Settings, { seq, at }: Event): Promise<void> {
    const policy = (this.#recordedPolicy = createSettingsOnlyPolicy(version, settings));
    const context = { policy, seq, now: Date.parse(at) };
    const filledCounterIds = await fillCounters(this.#state, context, await this.#readActivePolicy());
    await this.#state.mapItems([{ type: "activate", policy, by: "backtest", reason: "" } as const], (command, state) =>
      executeCommand(command, { ...context, state, filledCounterIds }),
    );
  }

  /** Applies other events from before the period. */
  async applyPastEvents(events: Event[]): Promise<void> {
    const policy = this.#recordedPolicy;
    if (!policy) return;
    await this.#state.mapItems(events, (event, state) =>
      followEvent(event, { state, policy, seq: event.seq, now: Date.parse(event.at) }),
    );
  }

  /** Simulates events of the period under one shared timeout. The first batch activates `policy` at its first event. */
  async simulateBatch(batch: Event[]): Promise<SimulationResult[]> {
    const { policy } = this;
    if (!this.#isActivated && batch[0]) {
      await this.activate(policy.version, policy.settings, batch[0]);
      this.#isActivated = true;
    }
    return this.#state.mapItems(
      batch,
      (event, state) =>
        simulateEvent(event, { state, policy, seq: event.seq, now: Date.parse(event.at) }, this.#simulationOptions),
      (attempt) => policy.runWithTimeout(attempt),
    );
  }

  close(): void {
    this.#state.close();
  }

  async #readActivePolicy(): Promise<ActivePolicy | undefined> {
    const [entry] = await this.#state.mapItems([SINGLETON_KEYS.policy], (key, state) => state.get(key));
    return entry as ActivePolicy | undefined;
  }
}
