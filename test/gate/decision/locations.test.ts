import { posix } from "node:path";
import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { parsePaths, parseUrls } from "../../../src/gate/decision/locations.ts";

const tool = { paths: [{ arg: "/from" }, { arg: "/to/files" }], urls: [{ arg: "/url" }] };
const parsePath = (from) => parsePaths(tool, { from })[0];
const parseUrl = (url) => parseUrls(tool, { url })[0];
const generateConcatenation = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(""));

describe("a path", () => {
  test.each([
    ["/data/a/../b/./c//d/", "/data/b/c/d"],
    ["/data/../../etc/passwd", "/etc/passwd"],
    ["/", "/"],
    ["/data/100% done/a%20b..c", "/data/100% done/a%20b..c"],
    ["/data/résumé №1…txt", "/data/résumé №1…txt"],
  ])("%j is %j", (input, path) => {
    expect(parsePath(input)).toEqual({ rule: 0, path });
  });

  test.each([
    ["data/a", "absolute"],
    ["~/a", "absolute"],
    ["", "absolute"],
    ["file:///data/a", "absolute"],
    ["/data/..\\etc", "backslash"],
    ["/data/a\0.txt", "control"],
    ["/data/.\u200b./etc", "invisible"],
    ["/data/%2e%2E/etc", "encoded"],
    ["/data/..%2fetc", "encoded"],
    ["/data/%25252e%25252e/etc", "encoded"],
    ["/data/%c0%ae%c0%ae/etc", "encoded"],
    ["/data/%u002e%u002e/etc", "encoded"],
    ["/data/a%00.txt", "encoded"],
    ["/data/．．/etc", "look-alike"],
    ["/data/..／etc", "look-alike"],
    ["/data/%ef%bc%8e%ef%bc%8e/etc", "look-alike"],
    ["/data/.. /etc", '".."'],
    ["/data/..;x/etc", '".."'],
    ["/data/..%20/etc", "encoded"],
    [`/${"a".repeat(4096)}`, "longer"],
    [7, "not text"],
  ])("%j is refused", (input, expectedText) => {
    expect(parsePath(input)).toEqual({ rule: 0, path: "", problem: expect.stringContaining(expectedText) });
  });

  test("is parsed from each item of each argument that is present", () => {
    expect(parsePaths(tool, { from: null, to: { files: ["/a", ["/b"], null] } })).toEqual([
      { rule: 1, path: "/a" },
      { rule: 1, path: "", problem: "is not text" },
      { rule: 1, path: "", problem: "is not text" },
    ]);
  });

  test("within a root stays within it after a tool decodes it", async () => {
    const property = fc.property(
      generateConcatenation("/", ".", "..", "a", "%2e", "%2f", "%25", "2e", "．", "\\"),
      (tail) => {
        const input = `/data/${tail}`;
        if (!`${parsePath(input).path}/`.startsWith("/data/")) return;
        const decoded = unescape(unescape(input)).normalize("NFKC").replaceAll("\\", "/");
        expect(`${posix.normalize(decoded)}/`).toMatch(/^\/data\//);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 3000 });
  });
});

describe("a URL", () => {
  test.each([
    ["HTTPS://API.Example.com.:443/a b?to=x@y#é", "https", "api.example.com"],
    ["https://example.com?@other.example", "https", "example.com"],
    ["https://xn--mnchen-3ya.example/", "https", "xn--mnchen-3ya.example"],
    ["http://192.0.2.1/", "http", "192.0.2.1"],
    ["http://[2001:db8::1]:80/", "http", "[2001:db8::1]"],
    ["s3://Bucket/key", "s3", "bucket"],
  ])("%j is parsed into its scheme and host", (input, scheme, host) => {
    expect(parseUrl(input)).toEqual({ rule: 0, scheme, host });
  });

  test.each([
    ["https://example.com@other.example/", "user name"],
    ["https://example.com\\@other.example/", "user name"],
    ["https://example.com\\.other.example/", "ill-formed"],
    ["https://exаmple.com/", "<U+0430>"],
    ["https://example。com/", "<U+3002>"],
    ["https://%65xample.com/", "encoded"],
    ["https://exa\tmple.com/", "control"],
    ["https://a..example.com/", "ill-formed"],
    ["http://3221225985/", "shortened"],
    ["http://0xc0.0.2.1/", "shortened"],
    ["https:example.com", "absolute"],
    ["https:///example.com", "absolute"],
    ["//example.com", "absolute"],
    [" https://example.com", "absolute"],
    ["javascript:alert(1)", "absolute"],
    ["https://example.com:99999/", "not a valid"],
    [{}, "not text"],
  ])("%j is refused", (input, expectedText) => {
    expect(parseUrl(input)).toEqual({ rule: 0, scheme: "", host: "", problem: expect.stringContaining(expectedText) });
  });

  test("that is accepted has the same host by RFC 3986 and by the WHATWG", async () => {
    const property = fc.property(
      generateConcatenation("a.example", "b", "@", "\\", "/", ":", "8", "#", "?", ".", "%2e", " "),
      (tail) => {
        const { host, problem } = parseUrl(`https://${tail}`);
        if (problem) return;
        const byRfc = tail.split(/[/?#]/)[0].split("@").at(-1).split(":")[0];
        expect([byRfc, new URL(`https://${tail}`).hostname].map((name) => name.replace(/\.$/, ""))).toEqual([
          host,
          host,
        ]);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 3000 });
  });
});
