import { cacheCredential, type CredentialProvider } from "./credentials.ts";
import { resolveTraceparent } from "./tracing.ts";
import { Transport, type Connection, type SendOptions } from "./transport.ts";
import type { Approval, CredentialAnswer, CredentialRequest, DecideRequest, Decision } from "./wire.ts";
import type { ResultAnswer, ResultRequest, ToolsAnswer } from "./wire.ts";

export interface RecordRequest {
  kind: "prompt" | "evidence" | "artifact";
  text: string;
  source?: string;
  /** When the text was valid, in ISO 8601. Evidence without it cannot be cited. */
  as_of?: string;
  /** For evidence: no external party could have written the text. */
  trusted?: boolean;
  /** For evidence: the text contains private data. */
  private?: boolean;
}

export interface RecordAnswer {
  id: string;
  seq: number;
  hash: string;
  bytes: number;
  classification?: { untrusted: boolean; private: boolean; instructions: boolean; findings: string[] };
  /** For evidence: the sanitized text inside delimiter tags. Pass this to the model, never the original. */
  fenced?: string;
}

/** Warden's routes for tool servers and orchestrators. Each method retries until it gets a response or throws `NoVerdict`. */
export class Api {
  readonly #transport: Transport;

  constructor(connection: Connection = {}) {
    this.#transport = new Transport(connection);
  }

  /** `traceparent` is a W3C trace context header. Default: that of the active OpenTelemetry span. */
  decide(body: DecideRequest, traceparent?: string): Promise<Decision> {
    return this.#transport.send("POST", "/v1/decide", { body, traceparent: resolveTraceparent(traceparent) });
  }

  report(
    id: string,
    body: ResultRequest,
    options?: Pick<SendOptions, "retryForMs" | "background">,
  ): Promise<ResultAnswer> {
    return this.#transport.send("POST", `/v1/decisions/${encodeURIComponent(id)}/result`, { ...options, body });
  }

  /** Resolves as soon as the approval is no longer pending, or after `waitS` seconds. */
  approval(id: string, waitS = 0, signal?: AbortSignal): Promise<Approval> {
    const path = `/v1/approvals/${encodeURIComponent(id)}?wait=${waitS}`;
    return this.#transport.send("GET", path, { longPollMs: waitS * 1000, signal });
  }

  /** Lists the tools that the agent and principal in `credential` may use. */
  tools(credential: string): Promise<ToolsAnswer> {
    return this.#transport.send("POST", "/v1/tools", { body: { credential } });
  }

  record(run: string, body: RecordRequest): Promise<RecordAnswer> {
    return this.#transport.send("POST", `/v1/runs/${encodeURIComponent(run)}/records`, { body });
  }

  /** Needs the orchestrator role. */
  credential(body: CredentialRequest): Promise<CredentialAnswer> {
    return this.#transport.send("POST", "/v1/credentials", { body });
  }

  /** Returns a function that returns a valid credential, and renews it as needed. Needs the orchestrator role. */
  createCredentialProvider(body: CredentialRequest & { ttl_s?: number }): CredentialProvider {
    return cacheCredential(async () => (await this.credential(body)).credential);
  }
}
