import { afterAll, expect, test } from "@jest/globals";
import { publishClearances } from "../../../src/app/screening/publish-clearances.ts";
import { BundleArchive } from "../../../src/journal/bundles.ts";
import { PolicyCache } from "../../../src/journal/policy-cache.ts";
import { buildBundle, loadPolicy } from "../../../src/policy/bundle/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { buildPaymentsYaml } from "../../support/gate.ts";
import { openJournals } from "../../support/journal.ts";

const fixture = await openJournals(buildPaymentsYaml());
afterAll(() => fixture.close());

test("publishing a clearance needs a signature and a second admin where other versions do", async () => {
  const { journal, pool } = fixture;
  const bundles = new BundleArchive(pool);
  const yaml = buildPaymentsYaml({ top: "# Kept\npublishing: { second_admin: true }" });
  const lists = { own: [{ id: "P1", name: "Dorian Velkovic", account: "", kind: "person" as const }] };
  const live = await buildBundle({ settings: parseSettings(yaml), yaml, lists, rego: {} });
  await bundles.store(live);
  await journal.submit({ type: "activate", policy: await loadPolicy(live), by: "ana", reason: "Add a list" });

  const match = { decision: "dec_1_a", name: "Dorian Velkovich", entry: "P1", listed_name: "Dorian Velkovic" };
  const proposeClearance = async (payee: string, list = "own") =>
    (await journal.submit({ type: "clearance", act: "propose", ...match, payee, list, by: "tomas", reason: "Seen" }))
      .id;
  const policies = new PolicyCache(async (version) => loadPolicy(await bundles.fetch(version)));
  const publishAs = (by: string, id: string, verifyBundleSignature = async () => {}) =>
    publishClearances(
      { journal, pool, bundles, policies, verifyBundleSignature },
      { proposals: [id], by, reason: "Ok" },
    );
  const [first, second] = [await proposeClearance("ACCT7"), await proposeClearance("ACCT8")];

  await expect(publishAs("ana", "clr_999_none")).rejects.toMatchObject({ code: "clearance_not_found" });
  await expect(publishAs("ana", await proposeClearance("ACCT7", "gone"))).rejects.toThrow("has no lists/gone.csv");
  await expect(publishAs("ana", first, () => Promise.reject(new Error()))).rejects.toThrow("cannot sign");
  expect((await publishAs("ana", first)).state).toBe("proposed");
  await expect(publishAs("ana", first)).rejects.toMatchObject({ code: "second_admin_required" });
  await expect(publishAs("ben", second)).rejects.toMatchObject({ code: "proposal_pending" });
  const { state, version } = await publishAs("ben", first);
  expect([state, journal.policy.settings.clearances]).toMatchObject(["active", [{ payee: "ACCT7", entry: "P1" }]]);
  const { files } = await bundles.fetch(version);
  expect(files["policy.yaml"]!.bytes.toString()).toContain("# Kept");
  expect(files["lists/own.jsonl"]!.sha256).toBe(live.files["lists/own.jsonl"]!.sha256);
  await expect(publishAs("ana", first)).rejects.toMatchObject({ code: "already_published" });
});
