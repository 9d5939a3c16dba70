import { defineConfig } from "vite";

// Bundles the CLI and the service with their libraries. Loading them as 1,350 separate modules takes most of the
// start-up time. Every output file is directly in dist/cli, where the modules that start a worker expect its entry.
export default defineConfig({
  logLevel: "warn",
  // These are imported on demand. The first two load plugins at run time, and src/kafka/driver.ts patches the third.
  ssr: { noExternal: true, external: ["@opentelemetry/sdk-node", "node-pg-migrate", "kafkajs"] },
  build: {
    ssr: true,
    target: "esnext",
    outDir: "dist/cli",
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      input: [
        "src/cli/main.ts",
        "src/analysis/backtest/shadow-worker.ts",
        "src/analysis/reconcile/worker.ts",
        "src/audit-store/pipeline/thread-main.ts",
      ],
      // Some libraries name an error after its class, which the bundler would otherwise rename to make it unique.
      output: { chunkFileNames: "[name]-[hash].js", keepNames: true },
    },
  },
});
