import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";

const AUDIT_STORE = ["gate", "db", "kafka", "merkle"];
const AUDIT = ["audit-store", ...AUDIT_STORE, "policy"];
const ANALYSIS = ["audit", ...AUDIT, "journal", "screening", "statements", "tabular"];
const LIBRARIES = ["analysis", ...ANALYSIS, "telemetry", "keys", "identity", "evidence", "integrations"];

/** The directories that each directory of src may import, besides `shared`. docs/architecture.md has the same table. */
const ARROWS = {
  shared: [],
  gate: [],
  merkle: [],
  tabular: [],
  db: [],
  kafka: [],
  telemetry: ["gate"],
  keys: ["gate", "merkle"],
  identity: ["gate", "keys"],
  screening: ["gate", "tabular"],
  evidence: ["gate"],
  statements: ["gate", "tabular"],
  policy: ["gate", "screening", "tabular"],
  journal: ["gate", "db", "merkle", "policy"],
  integrations: ["gate", "db"],
  "audit-store": AUDIT_STORE,
  audit: AUDIT,
  analysis: ANALYSIS,
  app: LIBRARIES,
  client: [],
  http: ["app", "client", "db", "identity", "telemetry"],
  proxy: ["client"],
  console: [],
  server: [...LIBRARIES, "app", "client", "http"],
  cli: [...LIBRARIES, "app", "client", "http", "proxy", "server"],
};

/** Matches the names of zod schemas and of constants, which `http` may import from any library directory. */
const SCHEMA_OR_CONSTANT = "^[A-Z]|Schema$";

function createImportRule([directory, imports]) {
  const isStandalone = directory === "client" || directory === "console";
  const allowed = isStandalone ? imports : ["shared", ...imports];
  const forbidden = Object.keys(ARROWS).filter((other) => other !== directory && !allowed.includes(other));
  const patterns = forbidden.map((other) => {
    const allowsSchemas = directory === "http" && LIBRARIES.includes(other);
    return {
      regex: `^(\\.\\./)+${other}/`,
      message: `src/${directory} may import only: ${allowed.join(", ") || "itself"}.`,
      allowTypeImports: directory === "console" || allowsSchemas,
      ...(allowsSchemas && { allowImportNamePattern: SCHEMA_OR_CONSTANT }),
    };
  });
  return {
    files: [`src/${directory}/**`],
    rules: { "@typescript-eslint/no-restricted-imports": ["error", { patterns }] },
  };
}

export default defineConfig(
  globalIgnores(["dist", ".cache", ".warden", "**/node_modules", "**/.venv"]),
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-module-boundary-types": "error", eqeqeq: ["error", "smart"] },
  },
  {
    files: ["{test,bench,eval}/**"],
    rules: {
      "@typescript-eslint/no-explicit-any": "off",
      "no-restricted-syntax": [
        "error",
        {
          selector: "ExpressionStatement > CallExpression[callee.object.name='fc'][callee.property.name='assert']",
          message: "Await fc.assert, or the test passes before the property is checked.",
        },
      ],
    },
  },
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  Object.entries(ARROWS).map(createImportRule),
);
