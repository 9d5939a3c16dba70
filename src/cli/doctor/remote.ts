import type pg from "pg";
import { readKafkaSettings } from "../../kafka/settings.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { ensureTopic } from "../../kafka/admin.ts";
import { withTopic } from "../../kafka/topic.ts";
import { openFacts } from "../../integrations/facts/index.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { isObject } from "../../shared/json.ts";
import type { Settings } from "../../gate/settings.ts";
import { createExternalIssuers } from "../../identity/authenticator.ts";
import { readWebhooks, getWebhookBacklog } from "../../integrations/webhooks/index.ts";
import { parseJsonResponse, sendRequest } from "../../integrations/outbound/request.ts";
import { getServiceUrl } from "../api.ts";
import type { Config } from "../../server/config.ts";
import { createFailure, createOkResult, createWarning } from "./finding.ts";
import type { CheckResult } from "./finding.ts";
import { readLogClock } from "./journal.ts";

const TIMEOUT_MS = 3000;
const MAX_WEBHOOK_DELAY_S = 300;

export async function* checkBroker(config: Config): AsyncGenerator<CheckResult> {
  const kafka = readKafkaSettings(config);
  yield* kafka ? checkTopic(kafka) : [createOkResult("KAFKA_BROKERS is unset, so the archiver reads the outbox.")];
}

async function* checkTopic(kafka: KafkaSettings): AsyncGenerator<CheckResult> {
  let start: number;
  try {
    ({ start } = await withTopic(kafka, (topic) => topic.fetchOffsetRange()));
  } catch (error) {
    const isTopicMissing = error instanceof WardenError && error.code === "topic_missing";
    yield isTopicMissing
      ? createOkResult(`${error.message} The relay creates it.`)
      : createFailure(`${getErrorMessage(error)}. Check the KAFKA_ settings.`);
    return;
  }
  yield createOkResult(`Kafka at ${kafka.brokers.join(",")} has the topic ${kafka.topic}.`);
  for (const { message } of await ensureTopic(kafka)) yield createFailure(message);
  if (start > 0)
    yield createWarning(`The broker has deleted the topic's first ${start} messages. Verify from an export instead.`);
}

export async function* checkIdentity(config: Config): AsyncGenerator<CheckResult> {
  createExternalIssuers(config);
  for (const name of ["WARDEN_TOKEN_JWKS_URL", "WARDEN_CREDENTIAL_JWKS_URL"] as const) {
    const url = config[name];
    if (url === undefined) continue;
    try {
      const keySet = parseJsonResponse(await sendRequest({ url, headers: {}, timeoutMs: TIMEOUT_MS }));
      const keyCount = isObject(keySet) && Array.isArray(keySet.keys) ? keySet.keys.length : 0;
      yield keyCount > 0
        ? createOkResult(`${name} lists keys: ${keyCount}.`)
        : createFailure(`${name} lists no keys. Use the issuer's jwks_uri.`);
    } catch (error) {
      yield createFailure(`${name} ${getErrorMessage(error)}.`);
    }
  }
}

export async function* checkSources(
  config: Config,
  loadActiveSettings: () => Promise<Settings | undefined>,
): AsyncGenerator<CheckResult> {
  const facts = openFacts(config);
  try {
    if (!config.WARDEN_SOURCES)
      yield createOkResult("WARDEN_SOURCES is unset, so facts come from tool servers' requests.");
    for (const { name, problem } of await facts.probe()) {
      yield problem
        ? createFailure(`Calls that need "${name}" are denied: ${problem}.`)
        : createOkResult(`"${name}" is reachable.`);
    }
    const settings = await loadActiveSettings();
    if (settings) yield* facts.findMismatches(settings).map(createFailure);
  } finally {
    await facts.close();
  }
}

export async function* checkWebhooks(
  { WARDEN_WEBHOOKS }: Config,
  journal: pg.Pool | undefined,
): AsyncGenerator<CheckResult> {
  const names = readWebhooks(WARDEN_WEBHOOKS).map(({ name }) => name);
  yield names.length > 0
    ? createOkResult(`Configured: ${names.join(", ")}.`)
    : createWarning("No webhook is configured, so nobody is notified when a call needs approval. Set WARDEN_WEBHOOKS.");
  if (!journal) return;
  const { clock } = await readLogClock(journal);
  const queue = { pool: journal, getNowMs: () => clock.getNowMs() };
  for (const { webhook, queued, oldest_s, last_error } of await getWebhookBacklog(queue)) {
    const cause = last_error ? `It ${last_error}.` : "Check that a server with this webhook is running.";
    if (last_error || oldest_s > MAX_WEBHOOK_DELAY_S)
      yield createWarning(`Messages waiting for "${webhook}": ${queued}. ${cause}`);
  }
}

export async function* checkService(config: Config): AsyncGenerator<CheckResult> {
  const url = getServiceUrl(config);
  const response = await sendRequest({ url: `${url}/readyz`, headers: {}, timeoutMs: TIMEOUT_MS }).catch(
    () => undefined,
  );
  if (!response)
    yield createWarning(`No response from ${url}. Start the service with "warden serve", or set WARDEN_URL.`);
  else if (response.status === 200) yield createOkResult(`Ready at ${url}.`);
  else {
    const problem = await Promise.try(() => JSON.parse(String(response.body)) as unknown).catch(() => undefined);
    const detail = isObject(problem) && typeof problem.detail === "string" ? problem.detail : "Read the service's log.";
    yield createFailure(`${url}/readyz responded with status ${response.status}. ${detail}`);
  }
}
