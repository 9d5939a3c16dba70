import { Warden, type Connection } from "../client/index.ts";
import { Transport } from "../client/transport.ts";

/** Warden's client, with the routes that only a proxy needs. */
export class ProxyClient extends Warden {
  readonly #transport: Transport;

  constructor(connection: Connection) {
    super(connection);
    this.#transport = new Transport(connection);
  }

  /** Returns the key of the latest call with this content, or a new key if that call's resend window has ended. */
  async resolveContentKey(credential: string, contentKey: string): Promise<string> {
    const body = { credential, content_key: contentKey };
    return (await this.#transport.send<{ idempotency_key: string }>("POST", "/v1/tools/key", { body })).idempotency_key;
  }

  async reportToolChange(credential: string, tool: string, pin: string): Promise<void> {
    await this.#transport.send("POST", "/v1/tools/changes", { body: { credential, tool, pin } });
  }
}
