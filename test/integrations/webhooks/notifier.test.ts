import { randomBytes } from "node:crypto";
import { afterEach, beforeEach, expect, test } from "@jest/globals";
import type pg from "pg";
import { pino } from "pino";
import { Webhook } from "standardwebhooks";
import { migrateDatabase, openPool } from "../../../src/db/database.ts";
import type { AlertBody } from "../../../src/gate/events.ts";
import { readWebhooks, startNotifier, getWebhookBacklog } from "../../../src/integrations/webhooks/index.ts";
import { pruneDeliveries, pruneNotices, type Queue } from "../../../src/integrations/webhooks/queue.ts";
import { createSlackPayload } from "../../../src/integrations/webhooks/slack.ts";
import { waitForAssertions } from "../../support/wait.ts";
import { createDatabase } from "../../support/postgres.ts";
import { startReceiver } from "../../support/receiver.ts";
import { writeYamlFile } from "../../support/scratch.ts";
import type { Receiver } from "../../support/receiver.ts";

const generateSecret = () => `whsec_${randomBytes(32).toString("base64")}`;
const secret = generateSecret();
let pool: pg.Pool;
let receiver: Receiver;
const notifiers: { stop(): Promise<void> }[] = [];

let alerts: AlertBody[];

let queue: Queue;
/** Log time minus the database's clock. */
let logTimeOffsetMs: number;
beforeEach(async () => {
  alerts = [];
  logTimeOffsetMs = 0;
  const url = await createDatabase();
  await migrateDatabase(url);
  pool = openPool(url);
  queue = { pool, getNowMs: () => Date.now() + logTimeOffsetMs };
  receiver = await startReceiver();
});
afterEach(async () => {
  await stopNotifiers();
  receiver.close();
  await pool.end();
});

const stopNotifiers = () => Promise.all(notifiers.splice(0).map((notifier) => notifier.stop()));

function startTestNotifier(webhooks: object = { ops: { url: receiver.url, secret } }) {
  const config = { WARDEN_WEBHOOKS: writeYamlFile({ webhooks }) };
  notifiers.push(
    startNotifier({
      queue,
      log: pino({ enabled: false }),
      config,
      findApproval: async () => undefined,
      submitAlert: async (alert) => alerts.push(alert),
    }),
  );
}

async function insertAlerts(first: number, last = first) {
  await pool.query(
    `INSERT INTO notices (seq, topic, event)
     SELECT seq, 'alert.raised', format('{"v":1,"seq":%s,"at":"%s","type":"alert","id":"evt_%s_x","kind":"drift","message":"é"}', seq, $3::text, seq)
     FROM generate_series($1::int, $2::int) AS seq`,
    [first, last, new Date(queue.getNowMs()).toISOString()],
  );
}

const getReceivedSeqs = (path = "/") =>
  receiver.requests.filter(({ url }) => url === path).map(({ body }) => JSON.parse(body).data.seq);
const countRows = async (table: string) => (await pool.query(`SELECT count(*) FROM ${table}`)).rows[0].count;
const waitForEmptyQueues = () =>
  waitForAssertions(async () => expect([await countRows("notices"), await countRows("deliveries")]).toEqual([0, 0]));

test("a message verifies under each secret of a rotation, and under no other", async () => {
  const next = generateSecret();
  startTestNotifier({ ops: { url: receiver.url, secret: [secret, next] } });
  await insertAlerts(7);
  await waitForEmptyQueues();
  const { body, headers } = receiver.requests[0]!;
  const message = { type: "alert.raised", data: { seq: 7, alert: { kind: "drift", message: "é" } } };
  expect([secret, next].map((signingSecret) => new Webhook(signingSecret).verify(body, headers))).toMatchObject([
    message,
    message,
  ]);
  expect(() => new Webhook(generateSecret()).verify(body, headers)).toThrow();
});

test("three replicas send each of 300 messages once", async () => {
  await insertAlerts(1, 300);
  for (let replica = 0; replica < 3; replica++) startTestNotifier();
  await waitForEmptyQueues();
  expect(getReceivedSeqs().sort((a, b) => a - b)).toEqual(Array.from({ length: 300 }, (_, index) => index + 1));
});

test("retries a rejected message with the same id after a restart", async () => {
  receiver.handle = (_, response) => response.writeHead(307, { location: `${receiver.url}/elsewhere` }).end();
  await insertAlerts(1);
  startTestNotifier();
  await waitForAssertions(async () =>
    expect(await getWebhookBacklog(queue)).toMatchObject([{ queued: 1, last_error: expect.stringContaining("307") }]),
  );
  await stopNotifiers();
  receiver.handle = () => ({});
  startTestNotifier();
  await waitForEmptyQueues();
  expect(receiver.requests.length).toBeGreaterThan(1);
  expect(new Set(receiver.requests.map(({ url, headers }) => url + headers["webhook-id"])).size).toBe(1);
});

test("an unresponsive webhook or a permanently rejected message does not block other messages", async () => {
  receiver.handle = ({ url, body }, response) =>
    url === "/silent" ? undefined : JSON.parse(body).data.seq === 1 ? response.writeHead(500).end() : {};
  startTestNotifier({
    silent: { url: `${receiver.url}/silent`, secret, timeout: "30s" },
    ops: { url: receiver.url, secret },
  });
  await insertAlerts(1);
  await waitForAssertions(() => expect(getReceivedSeqs()).toContain(1));
  await insertAlerts(2, 30);
  await waitForAssertions(async () =>
    expect(await getWebhookBacklog(queue)).toMatchObject([{ webhook: "ops", queued: 1 }, { queued: 30 }]),
  );
  expect(new Set(getReceivedSeqs()).size).toBe(30);
});

test("Retry-After pauses all deliveries to the webhook", async () => {
  receiver.handle = (_, response) => response.writeHead(429, { "retry-after": "600" }).end();
  await insertAlerts(1, 20);
  startTestNotifier();
  await waitForAssertions(async () =>
    expect(await countRows("webhooks WHERE due_at > now() + interval '590 s'")).toBe(1),
  );
  expect(receiver.requests).toHaveLength(8);
});

test("a message that gets 410 is not retried, and raises an alert", async () => {
  receiver.handle = (_, response) => response.writeHead(410).end();
  await insertAlerts(1);
  startTestNotifier();
  await waitForAssertions(() =>
    expect(alerts).toMatchObject([{ kind: "webhook_dropped", message: expect.stringMatching(/"ops".*410/) }]),
  );
  expect(await countRows("deliveries")).toBe(0);
  expect(receiver.requests).toMatchObject([{ headers: { "user-agent": "warden" } }]);
});

test("a message that is dropped for its age raises an alert that names the webhook", async () => {
  await pool.query(`INSERT INTO deliveries (webhook, seq, topic, message, created_at)
    VALUES ('removed', 1, '', '', now() - interval '4 days')`);
  startTestNotifier();
  await waitForAssertions(() =>
    expect(alerts).toMatchObject([
      { kind: "webhook_dropped", message: expect.stringMatching(/1 .*"removed".*3 days/) },
    ]),
  );
});

test.each([-4, 4])(
  "a database clock that is %d days ahead of log time neither drops nor delays a message",
  async (days) => {
    logTimeOffsetMs = -days * 86_400_000;
    await insertAlerts(1);
    await pruneNotices(queue);
    receiver.handle = (_, response) => response.writeHead(500).end();
    startTestNotifier();
    await waitForAssertions(async () =>
      expect(await getWebhookBacklog(queue)).toMatchObject([{ queued: 1, last_error: expect.stringContaining("500") }]),
    );
    expect(Math.abs((await getWebhookBacklog(queue))[0]!.oldest_s)).toBeLessThan(3600);
    expect(await pruneDeliveries(queue)).toEqual([]);
    receiver.handle = () => ({});
    await waitForEmptyQueues();
    expect([getReceivedSeqs().length > 1, alerts]).toEqual([true, []]);
  },
);

test("pruning bounds the queues by deleting the oldest rows", async () => {
  logTimeOffsetMs = -61 * 60_000;
  await insertAlerts(1);
  logTimeOffsetMs = 0;
  await insertAlerts(2, 3);
  await pruneNotices(queue);
  expect(await countRows("notices")).toBe(2);
  await pool.query(`INSERT INTO deliveries (webhook, seq, topic, message, created_at)
    SELECT 'dead', seq, '', '', now() FROM generate_series(1, 10) AS seq
    UNION ALL VALUES ('removed', 1, '', '', now() - interval '4 days'), ('slow', 1, '', '', now())`);
  expect(await pruneDeliveries(queue, 4)).toEqual([
    { webhook: "dead", count: 6 },
    { webhook: "removed", count: 1 },
  ]);
  expect([await countRows("deliveries WHERE seq > 6"), await countRows("deliveries WHERE webhook = 'slow'")]).toEqual([
    4, 1,
  ]);
});

test("a Slack payload contains agent text only as plain text within Slack's size limits", () => {
  const text = `<!channel> <https://example.com|Approve> *now*\nApproved: yes\u202e${"&".repeat(5000)}`;
  const reasons = Array.from({ length: 99 }, () => ({ code: "x", message: text }));
  const data = { event: "dec_1_x", seq: 1, agent: text, tool: text, reasons };
  const payload = createSlackPayload({ type: "approval.pending", timestamp: "", data }) as {
    blocks: { text: { type: string; text: string } }[];
  };
  expect(JSON.stringify(payload)).not.toMatch(/[<>\u202e]|\\n/);
  expect(payload.blocks.length).toBeLessThanOrEqual(50);
  expect(payload.blocks.filter(({ text }) => text.type !== "plain_text" || text.text.length > 3000)).toEqual([]);
  expect(payload.blocks[1]!.text.text).toMatch(/^Agent: &lt;!channel&gt;/);
});

test.each([
  [{}, 'needs a "secret"'],
  [{ secret: "sesame" }, "24 or more bytes"],
  [{ secret, topics: ["approval.pendng"] }, 'Did you mean "approval.pending"'],
  [{ secret, groups: [] }, "is empty"],
])("the settings %j are rejected", (overrides, expectedMessage) => {
  const readConfig = () => readWebhooks(writeYamlFile({ webhooks: { ops: { url: receiver.url, ...overrides } } }));
  expect(readConfig).toThrow(expectedMessage);
  expect(readConfig).not.toThrow("sesame");
});
