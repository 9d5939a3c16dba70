export default {
  roots: ["<rootDir>/test"],
  // test/providers has its own node_modules, which jest need not index.
  modulePathIgnorePatterns: ["<rootDir>/test/providers/node_modules"],
  testEnvironment: "<rootDir>/test/support/environment.js",
  testMatch: ["**/*.test.ts"],
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": "<rootDir>/test/support/strip-types.js" },
  testSequencer: "<rootDir>/test/support/sequencer.cjs",
  globalSetup: "<rootDir>/test/support/global-setup.js",
  globalTeardown: "<rootDir>/test/support/global-teardown.js",
  testTimeout: 300_000,
  // Many tests spend their time waiting for a server.
  maxWorkers: 3,
  // Node never frees a finished test file's ES modules, and each WASM instance can trigger a full garbage collection,
  // whose cost grows with that heap. A worker whose heap exceeds this limit is replaced before its next file.
  workerIdleMemoryLimit: "200MB",
};
