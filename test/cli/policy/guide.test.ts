import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { writeFiles } from "../../policy/support.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { ROOT } from "../../support/root.ts";
import { runCli } from "../../support/cli.ts";
import { startService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const GUIDE = readFileSync(join(ROOT, "docs/compliance.md"), "utf8");
/** The commands that are expected to exit 1, because they report findings. */
const COMMANDS_WITH_FINDINGS = /^warden (policy diff|lists check|policy backtest)/;

test("the compliance guide works when followed from top to bottom", async () => {
  const service = await startService();
  const cwd = createScratchDirectory();
  const env = { ...service.env, WARDEN_URL: service.url };
  const settings = join(cwd, "policy/policy.yaml");
  let output = "";
  try {
    for (let n = 0; n < 3; n++) await service.decide(createTransfer("900"));
    for (const [, prose = "", kind, block = ""] of GUIDE.matchAll(/([^]*?)```(\w+)\n([^]*?)```/g)) {
      const file = /Save this as `(.+?)`/.exec(prose)?.[1];
      if (file) writeFiles(cwd, { [file]: block });
      else if (kind === "text") expect(output).toContain(block);
      else if (kind === "yaml") {
        // The block replaces the line with the same prefix, or is appended if there is none.
        const lines = readFileSync(settings, "utf8").split("\n");
        const lineIndex = lines.findIndex((line) => line.trim().startsWith(block.slice(0, 10)));
        if (lineIndex < 0) lines.push(block);
        else lines[lineIndex] = lines[lineIndex]!.replace(/\S.*/, block.trim());
        writeFileSync(settings, lines.join("\n"));
      } else {
        for (const line of block.match(/^warden .*/gm) ?? []) {
          const args = line.match(/"[^"]*"|\S+/g)!.map((word) => word.replaceAll('"', ""));
          const { status, stdout, stderr } = await runCli(args.slice(1), { env, cwd });
          expect({ line, status, stderr }).toMatchObject({ line, status: COMMANDS_WITH_FINDINGS.test(line) ? 1 : 0 });
          output += stdout;
        }
      }
    }
    expect(output).toContain("Newly denied: 1 call, USD 900.00");
    expect(output).toContain("list internal: removed");
    expect((await runCli(["policy", "test", "policy"], { cwd })).status).toBe(0);
  } finally {
    await service.stop();
  }
}, 600_000);
