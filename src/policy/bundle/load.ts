import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { FactNames } from "../../gate/payments/check-facts.ts";
import type { Policy } from "../../gate/policy.ts";
import type { Settings } from "../../gate/settings.ts";
import { toIdentifierKey } from "../../screening/index.ts";
import { getValidator, type Validator } from "../arguments/validate.ts";
import {
  createBundleError,
  getBundleFile,
  parseBundleJson,
  OUTLINE_PATH,
  SETTINGS_PATH,
  WASM_PATH,
  type Bundle,
  type BundleFile,
} from "./format.ts";
import { Engine } from "../runtime/engine.ts";
import { createTimedEvaluator, createUntimedEvaluator } from "../runtime/evaluator.ts";
import { loadLists } from "./lists.ts";
import type { Outline } from "./outline.ts";
import { probePolicy } from "./probe.ts";
import { loadShippedBundle } from "./shipped.ts";
import { compileWasm, type WasmModule } from "../runtime/webassembly.ts";

const modules = new LRUCache<string, Promise<WasmModule>>({ max: 8 });

function getWasmModule({ bytes, sha256 }: BundleFile): Promise<WasmModule> {
  const module = modules.get(sha256) ?? compileWasm(bytes);
  modules.set(sha256, module);
  return module;
}

async function compileValidators(settings: Settings): Promise<Map<string, Validator>> {
  const validators = new Map<string, Validator>();
  for (const [name, tool] of Object.entries(settings.tools)) {
    try {
      validators.set(name, getValidator(tool.args));
    } catch (cause) {
      throw createBundleError(`the schema of ${name} is not valid (${getErrorMessage(cause)})`, cause);
    }
    await setImmediate();
  }
  return validators;
}

async function loadAndProbe(bundle: Bundle): Promise<Policy> {
  const settings = parseBundleJson<Settings>(bundle, SETTINGS_PATH);
  const wasmFile = getBundleFile(bundle, WASM_PATH);
  const validators = await compileValidators(settings);
  const { blocked, findListedAccounts, screener } = await loadLists(bundle);
  const { reads, facts } = parseBundleJson<Outline>(bundle, OUTLINE_PATH);
  const engine = await Engine.start(
    await getWasmModule(wasmFile),
    reads,
    getBundleFile(bundle, SETTINGS_PATH).bytes,
    blocked,
  );
  // Compare the WASM hashes: nothing guarantees that a bundle's WASM was compiled from the Rego sources that it contains.
  const isShippedWasm = wasmFile.sha256 === getBundleFile(await loadShippedBundle(), WASM_PATH).sha256;
  const policy: Policy = {
    version: bundle.version,
    settings,
    factNames: facts?.length ? FactNames.fromPaths(facts) : undefined,
    validate(tool, args) {
      const validator = validators.get(tool);
      if (!validator) throw new WardenError("internal", `The policy has no tool ${tool} to validate.`, "internal");
      return validator(args);
    },
    toIdentifierKey,
    findListedAccounts,
    findListedNames: (name) => screener.findListedNames(name),
    screen: (name, attributes) => screener.screen(name, attributes),
    ...(isShippedWasm ? createUntimedEvaluator(engine) : createTimedEvaluator(engine)),
  };
  probePolicy(policy, blocked);
  return policy;
}

/** Loads and smoke-tests `bundle` without affecting the active policy. Throws `invalid_bundle` on failure. */
export async function loadPolicy(bundle: Bundle): Promise<Policy> {
  try {
    return await loadAndProbe(bundle);
  } catch (cause) {
    throw cause instanceof WardenError ? cause : createBundleError(getErrorMessage(cause), cause);
  }
}
