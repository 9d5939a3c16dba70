// The conventional design, as a baseline: lock the budget row, query OPA, store the key and the event, commit. It does
// less work than Warden: it keeps a running total instead of a rolling window, and checks no token, schema or name.
import { Agent, createServer, request } from "node:http";
import { json, text } from "node:stream/consumers";
import { openPool, runTransaction } from "../../src/db/database.ts";

const [port, opaUrl, database] = process.argv.slice(2) as [string, string, string];
const pool = openPool(database, { max: 8 });
const agent = new Agent({ keepAlive: true });
await pool.query(`
  CREATE TABLE budgets (agent text PRIMARY KEY, count bigint, minor bigint);
  CREATE TABLE decisions (key text PRIMARY KEY, event text);
  INSERT INTO budgets VALUES ('agent-0', 0, 0)`);

function queryOpa(input: unknown): Promise<string> {
  return new Promise((resolve, reject) => {
    const opaRequest = request(`${opaUrl}/v1/data/warden/decision`, { method: "POST", agent }, (opaResponse) =>
      resolve(text(opaResponse)),
    );
    opaRequest.on("error", reject).end(JSON.stringify({ input }));
  });
}

createServer(async (incoming, response) => {
  if (incoming.method !== "POST") return void response.end();
  const { key, input }: any = await json(incoming);
  const result = await runTransaction(pool, async (client) => {
    const lockSql = "SELECT count, minor FROM budgets WHERE agent = $1 FOR UPDATE";
    input.usage.budgets = (await client.query({ name: "lock", text: lockSql, values: [input.agent] })).rows;
    const decision = await queryOpa(input);
    const storeSql = `WITH stored AS (INSERT INTO decisions VALUES ($1, $2))
      UPDATE budgets SET count = count + 1, minor = minor + $4 WHERE agent = $3 AND $5`;
    const values = [
      key,
      JSON.stringify({ input, decision }),
      input.agent,
      input.payment.minor,
      decision.includes('"deny":[]'),
    ];
    await client.query({ name: "store", text: storeSql, values });
    return decision;
  });
  response.end(result);
}).listen(Number(port), "127.0.0.1");
