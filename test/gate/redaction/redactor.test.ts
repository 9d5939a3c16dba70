import { generateKeyPairSync, hash, randomUUID } from "node:crypto";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { isCardNumber } from "../../../src/gate/redaction/card-numbers.ts";
import { mayBeSensitive, Redactor, redactText } from "../../../src/gate/redaction/redactor.ts";

const computeHash = (text: string) => hash("sha256", text);
const redact = (text: string) => redactText(text, computeHash);
const maskHashes = (text: string) => text.replace(/redacted:[a-p]{20}/g, "#");
const appendCheckDigit = (digits: string) => [..."0123456789"].map((digit) => digits + digit).find(isCardNumber)!;
const VISA = "4111111111111111";

test.each([
  "4111 1111 1111 1111",
  "4111-1111-1111-1111",
  "4111.1111.1111.1111",
  "4111_1111/1111\n1111",
  "4111 - 1111 - 1111 - 1111",
  "4111,1111,1111,1111",
  "4111\u00a01111\u20111111\u200b1111",
  "4111%201111%201111%201111",
  "41111111 11111111",
  [...VISA].join(" "),
  [...VISA].join("\u200b"),
  "４１１１ １１１１ １１１１ １１１１",
  "٤١١١١١١١١١١١١١١١",
  "४१११-१111-1111-1111",
  `𝟒${"𝟏".repeat(15)}`,
])("%j gets the hash of its digits", (spelling) => {
  expect(redact(`Pay ${spelling}.`)).toBe(`Pay ${redact(VISA)}.`);
  expect(maskHashes(redact(spelling))).toBe("#");
});

test.each([
  ...["4222222222222", "5555555555554444", "2223003122003222", "3782 822463 10005", "3056 930902 5904"],
  ...["6011111111111117", "3530111333300000", "6200000000000005", "6205 5000 0000 0000 004", "6759649826438453"],
])("the issuer of %s is known", (card) => {
  expect(maskHashes(redact(card))).toBe("#");
});

test.each([
  ["card4111111111111111exp", "card#exp"],
  ["4111 1111 1111 1111 12/28 123", "# 12/28 123"],
  ["2027-01-08 4111 1111 1111 1111", "2027-01-08 #"],
  ["4111111111111111 5555555555554444", "# #"],
  ["4111 1111 1111 1111 5555 5555 5555 4444", "# #"],
  ["1.4111 1111 1111 1111", "1.#"],
  ["DE89370400440532013000 4111111111111111", "DE89370400440532013000 #"],
])("%j becomes %j", (text, expected) => {
  expect(maskHashes(redact(text))).toBe(expected);
});

test.each([
  ...["4111111111111112", "INV-2027010812345678", "1799408604093", "20270108113022", "2027-01-08 11:30:22.123456"],
  ...["0.4111111111111111", "4,222,222,222,222", "4111, 1111, 1111, 1111", "30-56-93 09025904", "4102444800000"],
  ...["41111111-1111-1111-a111-111111111111", "0xab4111111111111111cd00ef", "41111111111111111111111"],
  ...["task-1234567890abcdefghijklmn", "ASIAPACIFICTRADINGCO", "pk_live_abcdefghijklmnop", "Bearer bonds of 2027"],
])("%s is left alone", (text) => {
  expect(redact(text)).toBe(text);
});

const createDigitsArbitrary = (length: number) =>
  fc.string({ unit: fc.constantFrom(..."0123456789"), minLength: length, maxLength: length });

test("an IBAN is left alone even if its digits contain a card number", async () => {
  const property = fc.property(
    createDigitsArbitrary(14),
    fc.constantFrom(["DE", 2], ["ES", 4], ["AT", 0]),
    (digits, layout) => {
      const [country, padding] = layout as [string, number];
      const bban = appendCheckDigit(`4${digits}`) + "7".repeat(padding);
      const countryDigits = [...country].map((letter) => parseInt(letter, 36)).join("");
      const iban = country + String(98n - (BigInt(`${bban}${countryDigits}00`) % 97n)).padStart(2, "0") + bban;
      for (const text of [iban, `to ${iban.match(/.{1,4}/g)!.join(" ")} today`]) expect(redact(text)).toBe(text);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a card number is found after any short word, and a second pass changes nothing", async () => {
  const word = fc.constantFrom("to", "no", "CC", "at", "is", "by", "be", "de", "fi", "card", "PAN:", "#");
  const property = fc.property(
    createDigitsArbitrary(14),
    word,
    fc.constantFrom("", " ", "-"),
    (digits, prefix, separator) => {
      const card = appendCheckDigit(`4${digits}`).match(/.{4}/g)!.join(separator);
      const redacted = redact(`${prefix} ${card} on the 5th of May`);
      expect(maskHashes(redacted)).toBe(`${prefix} # on the 5th of May`);
      expect(redact(redacted)).toBe(redacted);
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 3000 });
});

const BODY = "a1B2c3D4e5".repeat(4);
const PEM = generateKeyPairSync("ed25519").privateKey.export({ format: "pem", type: "pkcs8" }).toString().trim();

// The prefixes are apart from the bodies, so that secret scanners do not report this file.
test.each([
  ...["sk_live_", "rk_test_", "whsec_", "ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-", "sk-ant-api03-"].map(
    (prefix) => prefix + BODY,
  ),
  ...["xoxb-12-", "AIza", "npm_", "hooks.slack.com/services/T1/B1/", "eyJhbGc.eyJzdWI."].map((prefix) => prefix + BODY),
  `AKIA${"A2".repeat(8)}`,
  `ASIA${"A2".repeat(8)}:${BODY}`,
  PEM,
  PEM.replaceAll("\n", "\\n"),
])("the secret key in case %# is replaced whole", (key) => {
  expect(maskHashes(redact(`Use "${key}" now`))).toBe('Use "#" now');
});

test("a key with no prefix is recognized by its label", () => {
  expect(maskHashes(redact(`aws_secret_access_key = ${BODY}; Authorization: Bearer ${BODY}`))).toBe(
    "aws_secret_access_key = #; Authorization: Bearer #",
  );
  const value = { SecretAccessKey: BODY, idempotency_key: BODY };
  expect(mayBeSensitive(value)).toBe(true);
  expect(maskHashes(JSON.stringify(new Redactor(computeHash).redactJson(value)))).toBe(
    `{"SecretAccessKey":"#","idempotency_key":"${BODY}"}`,
  );
});

test("numbers and property names are redacted, and no property is lost", () => {
  const value = { list: [Number(VISA), 1799408604093], [VISA]: 1, "4111 1111 1111 1111": 2 };
  const redacted = new Redactor(computeHash).redactJson(value);
  expect(maskHashes(JSON.stringify(redacted))).toBe('{"list":["#",1799408604093],"#":1,"#":2}');
});

test("a value with nothing to redact is returned as it is", () => {
  const value = { id: randomUUID(), to: "DE89 3704 0044 0532 0130 00", items: [{ amount: 12.5 }] };
  expect(new Redactor(computeHash).redactJson(value)).toBe(value);
});

test("a decision's id is left alone even if its digits form a card number, so that its result can be reported", () => {
  for (let seqLength = 1; seqLength <= 12; seqLength++) {
    const id = `dec_${VISA.slice(0, seqLength)}_${VISA.slice(seqLength).padEnd(20, "a")}`;
    expect([mayBeSensitive(id), redact(`Returned: ${id}.`)]).toEqual([false, `Returned: ${id}.`]);
  }
  expect(maskHashes(redact(`dec_1_${VISA}`))).toBe("dec_1_#");
});
