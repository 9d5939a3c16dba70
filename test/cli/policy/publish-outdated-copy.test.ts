import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { ROOT } from "../../support/root.ts";
import { createPolicyDirectory } from "../../support/scratch.ts";
import { startService } from "../../support/service.ts";

function writeList(directory: string, rowCount: number): string {
  const rows = Array.from({ length: rowCount }, (_, index) => `${index},Firm ${index}\n`);
  mkdirSync(join(directory, "lists"), { recursive: true });
  writeFileSync(join(directory, "lists/own.csv"), `id,name\n${rows.join("")}`);
  return directory;
}

function createCheckout(rowCount: number): string {
  return writeList(createPolicyDirectory(readFileSync(join(ROOT, "rego/policy.yaml"), "utf8")), rowCount);
}

test("a checkout with no base version cannot silently remove a row that another admin added", async () => {
  const service = await startService({ policy: createCheckout(50) });
  try {
    const publishAs = async (admin: string, directory: string) =>
      service.runCli(["policy", "publish", directory, "--reason", "Lists"], {
        WARDEN_TOKEN: await service.getToken("admin", admin),
      });
    const current = createCheckout(51);
    expect(await publishAs("bruno", current)).toMatchObject({ status: 0 });
    expect(await publishAs("carol", createCheckout(50))).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/remove 1 of the list's 51 names.*--confirm-removals/s),
    });
    expect(await publishAs("carol", writeList(current, 50))).toMatchObject({ status: 0 });
  } finally {
    await service.stop();
  }
});
