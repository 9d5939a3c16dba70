import { pipeline, type Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { createInflateRaw } from "node:zlib";
import { decodeXML } from "entities";
import { Parser } from "saxen";
import { openPromise, type Entry, type ZipFile } from "yauzl";

/** The limit on one element's text or tag, and on one cell, in characters. */
export const MAX_TEXT_LENGTH = 1 << 20;
const MAX_DEPTH = 64;
const CHUNK_BYTES = 1 << 16;

/** Receives the content of an XML part. Element names have no namespace prefix. */
export interface XmlHandler {
  onOpen(name: string, getAttributes: () => Record<string, string> | false): void;
  onClose?(name: string): void;
  onText?(text: string): void;
  /** Receives each chunk in place of the parser, and calls `parse` for the text that it does not handle itself. */
  onChunk?(chunk: string, parse: (text: string) => void): void;
}

function toLocalName(name: string): string {
  return name.length < 3 ? name : name.slice(name.indexOf(":") + 1);
}

/** The ZIP archive of a workbook, whose XML parts are parsed as streams. */
export class WorkbookArchive implements Disposable {
  readonly #zip: ZipFile;
  /** By lowercase path, because part names ignore case. */
  readonly #entries = new Map<string, Entry>();

  private constructor(zip: ZipFile) {
    this.#zip = zip;
  }

  static async open(path: string, maxUnpackedBytes: number): Promise<WorkbookArchive> {
    using cleanup = new DisposableStack();
    const archive = cleanup.use(new WorkbookArchive(await openPromise(path, { autoClose: false })));
    if (archive.#zip.entryCount > 65_535) throw new Error("it has more than 65535 parts");
    let unpackedBytes = 0;
    for await (const entry of archive.#zip.eachEntry()) {
      if ((unpackedBytes += entry.uncompressedSize) > maxUnpackedBytes)
        throw new Error(`it unpacks to more than ${maxUnpackedBytes / 2 ** 20} MiB. Save it as CSV`);
      archive.#entries.set(entry.fileName.toLowerCase(), entry);
    }
    cleanup.move();
    return archive;
  }

  hasPart(path: string): boolean {
    return this.#entries.has(path.toLowerCase());
  }

  /** Inflates with larger chunks than the library's, because each chunk costs a round trip to the thread pool. */
  async *#streamText(entry: Entry): AsyncGenerator<string> {
    const name = JSON.stringify(entry.fileName);
    if (!entry.canDecodeFileData()) throw new Error(`its part ${name} is encrypted, or has an unknown compression`);
    let stream: Readable = await this.#zip.openReadStreamPromise(entry, { decodeFileData: false });
    // The loop below receives any error.
    if (entry.compressionMethod !== 0)
      stream = pipeline(stream, createInflateRaw({ chunkSize: CHUNK_BYTES }), () => undefined);
    const decoder = new StringDecoder();
    let byteCount = 0;
    for await (const bytes of stream as AsyncIterable<Buffer>) {
      if ((byteCount += bytes.length) > entry.uncompressedSize)
        throw new Error(`its part ${name} is larger than the ${entry.uncompressedSize} bytes that it declares`);
      yield decoder.write(bytes);
    }
  }

  /** Passes the part at `path` to `handler`, and yields after each chunk. */
  async *streamPart(path: string, handler: XmlHandler): AsyncGenerator<void> {
    const entry = this.#entries.get(path.toLowerCase());
    if (!entry) throw new Error(`it has no part ${JSON.stringify(path)}`);
    let [depth, lengthSinceTag] = [0, 0];
    const parser = new Parser()
      .on("openTag", (name, getAttributes) => {
        if (++depth > MAX_DEPTH) throw new Error(`its elements are nested more than ${MAX_DEPTH} deep`);
        lengthSinceTag = 0;
        handler.onOpen(toLocalName(name), getAttributes);
      })
      .on("closeTag", (name) => {
        depth--;
        handler.onClose?.(toLocalName(name));
      })
      .on("text", (text) => handler.onText?.(text.includes("&") ? decodeXML(text) : text))
      .on("cdata", (text) => handler.onText?.(text))
      .on("attention", () => {
        throw new Error("it has a DOCTYPE, which can declare entities");
      });
    const parse = (text: string): void => {
      if (lengthSinceTag > MAX_TEXT_LENGTH) throw new Error(`it has a text of over ${MAX_TEXT_LENGTH} characters`);
      lengthSinceTag += text.length;
      parser.write(text);
    };
    for await (const chunk of this.#streamText(entry)) {
      if (handler.onChunk) handler.onChunk(chunk, parse);
      else parse(chunk);
      yield;
    }
    parser.end();
  }

  async readPart(path: string, handler: XmlHandler): Promise<void> {
    const steps = this.streamPart(path, handler);
    while (!(await steps.next()).done);
  }

  [Symbol.dispose](): void {
    this.#zip.close();
  }
}
