import { expect, test } from "@jest/globals";
import { createMappingGate, listCodes } from "../../support/mapping.ts";

test("a constrained argument that is omitted, null or empty is denied, unless its rule is optional", async () => {
  const { pay } = await createMappingGate(`paths:
      - { arg: /directory, roots: [/data] }
      - { arg: /attachment, roots: [/data], optional: true }
    urls: [{ arg: /url, domains: [example.com] }]`);
  const args = { directory: "/data", url: "https://example.com" };
  expect(pay(args).outcome).toBe("allow");
  expect(listCodes(pay({ ...args, attachment: "/etc/passwd" }))).toEqual(["path_not_allowed"]);
  for (const omitted of [{}, { directory: null, url: null }, { directory: [], url: [] }]) {
    expect(pay(omitted).reasons).toMatchObject([
      { code: "path_not_allowed", ref: "/directory" },
      { code: "url_not_allowed", ref: "/url" },
    ]);
  }
});

test("a variant need not have an inherited argument that its schema excludes", async () => {
  const { pay } = await createMappingGate(`paths: [{ arg: /file, roots: [/data] }]
    variants:
      - { when: { /operation: status }, args: { type: object, properties: {} } }
      - { when: { /operation: upload }, args: { type: object, properties: { file: { type: string } } } }`);
  expect(pay({ operation: "status" }).outcome).toBe("allow");
  expect(listCodes(pay({ operation: "upload" }))).toEqual(["path_not_allowed"]);
});
