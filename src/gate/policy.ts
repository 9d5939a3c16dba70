import type { Reason } from "./call.ts";
import type { RuleInput, RuleResult } from "./input.ts";
import type { Json } from "../shared/json.ts";
import type { FactNames } from "./payments/check-facts.ts";
import type { NameMatch, PayeeAttributes } from "./screening.ts";
import type { Settings } from "./settings.ts";

/** A loaded bundle, as the gate uses it. Everything is synchronous and deterministic. */
export interface Policy {
  readonly version: string;
  readonly settings: Settings;
  /** The facts that custom rules read. */
  readonly factNames?: FactNames;
  /** `invalid_args` reasons, each naming a field and never quoting a value. The tool must exist. */
  validate(tool: string, args: Json): Reason[];
  toIdentifierKey(text: string): string;
  /** Returns the identifier keys of the listed accounts that are `account` in any notation. */
  findListedAccounts(account: string): readonly string[];
  /** Returns the exact matches of `screen`, without the cost of near matching. */
  findListedNames(name: string): NameMatch[];
  screen(name: string, attributes?: PayeeAttributes): NameMatch[];
  /** Never throws: a rule that throws or times out gives a `policy_error` denial. */
  evaluate(input: RuleInput): RuleResult;
  /**
   * Runs many evaluations under one timeout, which is cheaper than a timeout for each. If it expires, `work` is
   * restarted with a timeout on each evaluation, so `work` must be safe to abort at any point.
   */
  runWithTimeout<T>(work: () => T): T;
}
