import { getErrorMessage } from "../../shared/errors.ts";
import type { RuleInput, RuleResult } from "../../gate/input.ts";
import type { Policy } from "../../gate/policy.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { CUSTOM_RULES_PREFIX } from "../bundle/format.ts";
import { describeBuiltinError } from "./builtin-error.ts";
import { TIMED_OUT, runWithTimeout, runWithCpuTimeout } from "./deadline.ts";
import type { Engine } from "./engine.ts";

const EVALUATION_TIMEOUT_MS = 100;
const BATCH_TIMEOUT_MS = 250;
export const POLICY_ERROR = "policy_error";

export type Evaluator = Pick<Policy, "evaluate" | "runWithTimeout">;

function createErrorRuling(reason: string): RuleResult {
  const message = `A rule failed on this call: ${reason}. Tell whoever keeps the policy.`;
  return { grant: false, deny: [{ code: POLICY_ERROR, message }], review: [] };
}

function evaluateOrDeny(engine: Engine, input: RuleInput): RuleResult {
  try {
    return engine.evaluate(input);
  } catch (error) {
    const reason = describeBuiltinError(getErrorMessage(error)) ?? getErrorMessage(error);
    return createErrorRuling(
      reason.includes("opa_malloc") ? "it ran out of memory" : escapeInvisible(reason.replace(CUSTOM_RULES_PREFIX, "")),
    );
  }
}

/** Creates an evaluator without a timeout. Use it only for the shipped controls, which run in linear time. */
export function createUntimedEvaluator(engine: Engine): Evaluator {
  return { evaluate: (input) => evaluateOrDeny(engine, input), runWithTimeout: (work) => work() };
}

export function createTimedEvaluator(engine: Engine): Evaluator {
  let inBatch = false;
  return {
    evaluate(input) {
      if (inBatch) return evaluateOrDeny(engine, input);
      const ruling = runWithCpuTimeout(EVALUATION_TIMEOUT_MS, () => evaluateOrDeny(engine, input));
      return ruling === TIMED_OUT ? createErrorRuling(`it ran for more than ${EVALUATION_TIMEOUT_MS} ms`) : ruling;
    },
    runWithTimeout(work) {
      if (inBatch) return work();
      inBatch = true;
      try {
        const result = runWithTimeout(BATCH_TIMEOUT_MS, work);
        if (result !== TIMED_OUT) return result;
      } finally {
        inBatch = false;
      }
      return work();
    },
  };
}
