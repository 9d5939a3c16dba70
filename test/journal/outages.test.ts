import { afterEach, expect, test } from "@jest/globals";
import { acknowledgeLoss } from "../../src/app/journal/acknowledge.ts";
import { createTransfer } from "../support/calls.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { openJournals, submitCall } from "../support/journal.ts";
import { waitForAssertions } from "../support/wait.ts";

let fixture: Awaited<ReturnType<typeof openJournals>>;
afterEach(() => fixture.close());

test("a running replica refuses calls when the database loses commits, until the loss is acknowledged", async () => {
  fixture = await openJournals(buildPaymentsYaml());
  const { journal, pool } = fixture;
  await pool.query("CREATE TABLE backup AS SELECT * FROM head");
  const call = createTransfer("1");
  await submitCall(journal, call);
  await pool.query(
    "DELETE FROM head; INSERT INTO head SELECT * FROM backup; DELETE FROM outbox WHERE first_seq > 0; DELETE FROM changes WHERE first_seq > 0",
  );
  for (let attempt = 0; attempt < 3; attempt++)
    await expect(submitCall(journal, call)).rejects.toMatchObject({ code: "commits_lost", kind: "unavailable" });
  await waitForAssertions(() => expect(fixture.events.at(-1)).toMatchObject({ type: "alert", kind: "commits_lost" }));
  await acknowledgeLoss({ journal }, { by: "admin", reason: "Ledger checked" });
  await pool.query(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()",
  );
  await waitForAssertions(() => journal.checkReadiness(), 10_000);
  expect((await submitCall(journal, createTransfer("1"))).outcome).toBe("allow");
});

test("readiness names the cause while the disk is full, and the probe adds no event", async () => {
  fixture = await openJournals(buildPaymentsYaml());
  const { journal, pool } = fixture;
  await pool.query(`
    CREATE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN RAISE EXCEPTION 'No space left on device' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER disk_full BEFORE INSERT ON outbox EXECUTE FUNCTION fail_write()`);
  const idleReplica = await fixture.openJournal();
  await expect(idleReplica.checkReadiness()).rejects.toThrow("Commits are failing: No space left on device");
  await expect(submitCall(journal, createTransfer("1"))).rejects.toThrow("No space left on device");
  await expect(journal.checkReadiness()).rejects.toThrow("Commits are failing: No space left on device");

  await pool.query("DROP TRIGGER disk_full ON outbox");
  await idleReplica.checkReadiness();
  expect((await pool.query("SELECT size FROM head")).rows).toEqual([{ size: 1 }]);
  await journal.checkReadiness();
});

test("while another session locks the head, readiness says so, and a stop waits for the lock", async () => {
  fixture = await openJournals(buildPaymentsYaml());
  const journal = await fixture.openJournal();
  const holder = await fixture.pool.connect();
  await holder.query("BEGIN; SELECT FROM head FOR UPDATE");
  await expect(journal.checkReadiness()).rejects.toThrow(
    /Commits are failing: (Another session has locked|A test commit)/,
  );
  const stop = journal.submit({ type: "stop", kind: "all_writes", target: "", by: "admin", reason: "Outage" });
  holder.release(true);
  expect(await stop).toMatchObject({ kind: "all_writes" });
});
