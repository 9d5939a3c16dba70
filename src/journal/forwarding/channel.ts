import type { Duplex } from "node:stream";

/** Exchanges JSON messages over `stream`, one on each line. The messages of one turn of the event loop share a write. */
export class Channel<Outgoing, Incoming> {
  /** Resolves when the stream has closed, for any reason. */
  readonly closed: Promise<void>;
  readonly #stream: Duplex;
  #unsentText = "";

  constructor(stream: Duplex, onMessage: (message: Incoming) => void) {
    this.#stream = stream;
    this.closed = new Promise((resolve) => stream.on("error", () => stream.destroy()).once("close", () => resolve()));
    let partialLine = "";
    // `node:readline` would also split at U+2028, which JSON does not escape.
    stream.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop()!;
      try {
        for (const line of lines) if (!stream.destroyed) onMessage(JSON.parse(line) as Incoming);
      } catch {
        stream.destroy();
      }
    });
  }

  get isOpen(): boolean {
    return this.#stream.writable;
  }

  send(message: Outgoing): void {
    if (this.#unsentText === "") queueMicrotask(() => this.#flushMessages());
    this.#unsentText += `${JSON.stringify(message)}\n`;
  }

  close(): void {
    this.#stream.destroy();
  }

  #flushMessages(): void {
    if (this.isOpen) this.#stream.write(this.#unsentText);
    this.#unsentText = "";
  }
}
