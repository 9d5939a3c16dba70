// Runs the service for pytest. Prints its settings as one JSON line, and stops when standard input closes.
import { once } from "node:events";
import { startClientEnvironment } from "./environment.ts";

const { service, env } = await startClientEnvironment();
const tokens = { approver: await service.getToken("approver"), auditor: await service.getToken("auditor") };
console.log(JSON.stringify({ env, tokens }));
await once(process.stdin.resume(), "end");
await service.stop();
process.exit();
