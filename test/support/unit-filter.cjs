const { startsProcess } = module.require("./test-imports.cjs");

/** Files that run the Rego compiler through src/, or that generate thousands of events or statements. */
const SLOW_PATHS = [
  "analysis/backtest/backtest",
  "audit/replay/replay",
  "policy/compiler/",
  "policy/mapping/custom-rules",
  "statements/formats",
];

const isSlow = (path) => SLOW_PATHS.some((prefix) => path.includes(`/test/${prefix}`));

/** The jest filter of `make test-unit`, which jest loads as CommonJS. It keeps the quick files that start no process. */
module.exports = function filterUnitTests(paths) {
  return { filtered: paths.filter((path) => !startsProcess(path) && !isSlow(path)) };
};
