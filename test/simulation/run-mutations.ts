// Applies each mutation in turn, and exits with status 1 unless the simulator detects all of them.
import { MUTATIONS } from "./mutations.ts";
import { runSimulator } from "./run-process.ts";

const MAX_FAULTS = "30000";

for (const [name, { expectedInvariant }] of Object.entries(MUTATIONS)) {
  const { seed, violations } = (await runSimulator("--mutation", name, "--faults", MAX_FAULTS)).at(-1)!;
  const [, message] = violations.find(([invariant]) => invariant === expectedInvariant) ?? [];
  // The violation must be the mutation's effect, and not a bug that the seed finds anyway.
  const isDetected = message !== undefined && (await runSimulator("--seed", `${seed}`))[0]!.violations.length === 0;
  if (isDetected) console.log(`${name}: seed ${seed} violates "${expectedInvariant}": ${message}`);
  else {
    console.log(`${name}: NOT DETECTED in ${MAX_FAULTS} faults, or seed ${seed} also fails without the mutation`);
    process.exitCode = 1;
  }
}
