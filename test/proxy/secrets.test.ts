import { expect, test } from "@jest/globals";
import { createRedactor, listCommandSecrets, listHttpSecrets } from "../../src/proxy/secrets.ts";

test("a short secret is redacted as a whole word, and a setting is not redacted", () => {
  const env = { DB_PASSWORD: "hunter2", CARD_PIN: "4821", MAX_TOKENS: "4096", DEBUG_SECRETS: "true" };
  const redact = createRedactor(listCommandSecrets([], env));
  expect(redact(String.raw`pw=hunter2 "a\nhunter2" 4821 T-148210 4096 true`)).toBe(
    String.raw`pw=[secret] "a\n[secret]" [secret] T-148210 4096 true`,
  );
});

test("secrets are found in arguments, URLs and Basic authorization", () => {
  const args = ["--api-key=k1x", "--token", "k2x", "--tools=all", "postgres://shop:k%403x@db/shop"];
  const headers: [string, string][] = [["Authorization", `Basic ${btoa("shop:k5x")}`]];
  const secrets = [...listCommandSecrets(args, {}), ...listHttpSecrets("https://bank.example/mcp?key=k4x", headers)];
  expect(createRedactor(secrets)("k1x k2x k@3x k%403x k4x k5x all shop")).toBe(`${"[secret] ".repeat(6)}all shop`);
});
