import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "@jest/globals";
import { CLI, runCli } from "../support/cli.ts";
import { ROOT } from "../support/root.ts";
import { startService } from "../support/service.ts";

const execFileAsync = promisify(execFile);
const readPage = (page: string) => readFileSync(join(ROOT, page), "utf8");
const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((file) => file.endsWith(".md"))
    .map((file) => `docs/${file}`),
];

test("the README's first payment returns the outcomes in its comments", async () => {
  const script = /## A first payment[^]*?```sh\n([^]*?)```/.exec(readPage("README.md"))![1]!;
  const warden = await startService();
  try {
    const env = { ...process.env, ...warden.env, WARDEN_URL: warden.url, WARDEN_TOKEN: "" };
    const { stdout } = await execFileAsync("bash", ["-ec", script.replace("dist/cli/main.js", CLI.join(" "))], {
      cwd: ROOT,
      env,
    });
    const extractMatches = (source: string, pattern: RegExp) => [...source.matchAll(pattern)].map(([, word]) => word);
    expect(extractMatches(stdout, /"outcome":"(\w+)"/g)).toEqual(extractMatches(script, /\/v1\/decide .*# (\w+)/g));
    expect(stdout).toMatch(/pending .*USD 420\.00[^]*\/console\//);
  } finally {
    await warden.stop();
  }
});

test("every command and option that the manual names exists", async () => {
  const commandMatches = PAGES.flatMap((page) => [
    ...readPage(page)
      .replaceAll("\\\n", "")
      .matchAll(/(?:^|`)warden ((?:[a-z]+(?:-[a-z]+)* ?)+)([^`\n|#]*)/gm),
  ]);
  const optionsByCommand = new Map<string, Set<string>>();
  for (const [, words, rest] of commandMatches) {
    const command = words!.trim().split(" ").slice(0, 3).join(" ");
    optionsByCommand.set(
      command,
      new Set([
        ...(optionsByCommand.get(command) ?? []),
        ...(rest!.split(/(?:^| )-- /)[0]!.match(/--[a-z][a-z-]+/g) ?? []),
      ]),
    );
  }
  expect(optionsByCommand.size).toBeGreaterThan(30);
  const unknownNames = [];
  for (const [command, options] of optionsByCommand) {
    const [first] = command.split(" ");
    const { stdout } = await runCli([...command.split(" "), "--help"]);
    // A command with no subcommands takes the remaining words as arguments.
    const usage = stdout.includes("\nCommands:") ? command : first;
    const missingTexts = [`Usage: warden ${usage}`, ...options].filter((text) => !stdout.includes(text));
    unknownNames.push(...missingTexts.map((text) => `${command}: ${text}`));
  }
  expect(unknownNames).toEqual([]);
}, 300_000);

test("every link resolves to an existing file and heading", () => {
  const toSlug = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const brokenLinks = PAGES.flatMap((page) =>
    [
      ...readPage(page)
        .replace(/```[^]*?```|`[^`\n]*`/g, "x")
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g),
    ].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      if (!existsSync(join(ROOT, target))) return [`${page}: ${link}`];
      return !anchor || [...readPage(target).matchAll(/^#+ (.*)/gm)].some(([, heading]) => toSlug(heading!) === anchor)
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(brokenLinks).toEqual([]);
});

test("the settings page matches the output of `make docs`", async () => {
  const { stdout } = await execFileAsync(process.execPath, ["scripts/generate-settings-doc.ts"], { cwd: ROOT });
  expect(readPage("docs/settings.md")).toBe(stdout);
  expect(stdout).not.toContain("undefined");
});
