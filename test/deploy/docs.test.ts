import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { readSourcesFile } from "../../src/integrations/facts/config.ts";
import { TOPICS } from "../../src/gate/events.ts";
import { readWebhooks } from "../../src/integrations/webhooks/index.ts";
import { writeYamlFile } from "../support/scratch.ts";

Object.assign(process.env, {
  LEDGER_TOKEN: "token",
  ERP_DATABASE_URL: "postgres://erp.example.com/erp",
  FEATURE_STORE_URL: "postgres://features.example.com/features",
  PAGER_SECRET: `whsec_${randomBytes(32).toString("base64")}`,
  TREASURY_SLACK_URL: "https://slack.example.com/hook",
});

function extractYamlExamples(page: string, startPattern: RegExp) {
  const blocks = Array.from(readFileSync(page, "utf8").matchAll(/^```yaml\n([^]*?)^```/gm), ([, block]) => block!);
  return blocks.filter((block) => startPattern.test(block)).map(writeYamlFile);
}

test("the manual's sources files load", () => {
  const files = extractYamlExamples("docs/facts.md", /^(sources|entitlements):/).map(readSourcesFile);
  expect(files.map(({ sources }) => Object.keys(sources))).toEqual([
    ["ledger", "vendors", "invoices"],
    [],
    ["exposure"],
  ]);
});

test("the manual's webhooks file loads, and every topic is listed", () => {
  expect(extractYamlExamples("docs/operators.md", /^webhooks:/).flatMap(readWebhooks)).toMatchObject([
    { name: "pager" },
    { name: "treasury" },
  ]);
  expect(TOPICS.filter((topic) => !readFileSync("docs/operators.md", "utf8").includes(`| \`${topic}\``))).toEqual([]);
});
