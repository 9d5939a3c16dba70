const { default: DefaultSequencer } = module.require("@jest/test-sequencer");
const { startsLargeProcess, startsProcess } = module.require("./test-imports.cjs");

/**
 * Starts the slowest kinds of test file first, so that no worker is left alone with one at the end. Without the times
 * of an earlier run, as in CI, jest orders by file size, and some of the slowest files are the smallest.
 */
module.exports = class SlowestFirstSequencer extends DefaultSequencer {
  async sort(tests) {
    const groups = Object.groupBy(await super.sort(tests), ({ path }) => {
      if (startsLargeProcess(path)) return "largeProcess";
      return startsProcess(path) ? "process" : "unit";
    });
    return [groups.largeProcess, groups.process, groups.unit].flatMap((group) => group ?? []);
  }
};
