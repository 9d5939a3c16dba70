import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { streamCsv } from "../tabular/csv.ts";
import { readPrefix, streamText } from "../tabular/text.ts";
import { readBai2 } from "./bai2.ts";
import { readCamt } from "./camt/index.ts";
import type { TableOptions } from "./csv/entries.ts";
import { inferHeader, streamHeaderlessRows } from "./csv/headerless.ts";
import { readTableStatement } from "./csv/index.ts";
import { createStatementError, type ReadContext, type StatementFormat } from "./entry.ts";
import { readMt940 } from "./mt940.ts";
import { readOfx } from "./ofx.ts";

export const MAX_FILE_BYTES = 4 * 2 ** 30;
const HEAD_LENGTH = 1 << 16;
const TEXT_READERS = { camt: readCamt, mt940: readMt940, bai2: readBai2, ofx: readOfx };

export interface ReadOptions extends TableOptions {
  encoding?: string | undefined;
  /** Lowers the limit on a workbook's unpacked size. */
  maxWorkbookBytes?: number;
}

/** Hashes the file, and tests in the same pass whether it is valid UTF-8. */
async function scanFile(path: string, file: string): Promise<{ sha256: string; head: Buffer; isUtf8: boolean }> {
  const [hash, decoder] = [createHash("sha256"), new TextDecoder("utf-8", { fatal: true })];
  let [head, isUtf8, byteCount] = [undefined as Buffer | undefined, true, 0];
  const createSizeError = (): Error =>
    new WardenError(
      "statement_too_large",
      `${file}: the file is larger than ${MAX_FILE_BYTES / 2 ** 30} GiB. Split it by period.`,
      "too_large",
    );
  try {
    if ((await stat(path)).size > MAX_FILE_BYTES) throw createSizeError();
    for await (const bytes of createReadStream(path, { highWaterMark: 2 ** 18 }) as AsyncIterable<Buffer>) {
      if ((byteCount += bytes.length) > MAX_FILE_BYTES) throw createSizeError();
      head ??= bytes;
      hash.update(bytes);
      try {
        if (isUtf8) decoder.decode(bytes, { stream: true });
      } catch {
        isUtf8 = false;
      }
    }
  } catch (cause) {
    if (cause instanceof WardenError) throw cause;
    throw new WardenError("file_unreadable", `${file}: cannot be read: ${getErrorMessage(cause)}`, "invalid", {
      cause,
    });
  }
  if (!head) throw createStatementError(file, 1, "the file is empty.");
  return { sha256: hash.digest("hex"), head, isUtf8 };
}

function detectFormat(head: string, file: string): StatementFormat {
  const start = head.trimStart();
  if (/^OFXHEADER\s*:/i.test(start) || (start.startsWith("<") && /<OFX[\s>]|<\?OFX\s/i.test(start))) return "ofx";
  if (start.startsWith("<")) {
    if (/BkToCstmr|<!DOCTYPE(?!\s+html)/i.test(start)) return "camt";
    throw createStatementError(file, 1, "the file is XML or HTML, but not camt.052, camt.053, camt.054 or OFX.");
  }
  if (/^01,[^,\n]*,[^,\n]*,\d{6}/.test(start) && /^01,[^]{0,400}?(?:[\r\n/]\s*(?:02|88|99),|$)/.test(start))
    return "bai2";
  // eslint-disable-next-line no-control-regex -- SOH may start a message.
  if (/(?:^|[\r\n\x01]|\{4:|@@)[ \t]*:(?:20:[^]{0,200}?:25P?:|60[FM]:[CD])/.test(start) || /^(?::20:|\{1:)/.test(start))
    return "mt940";
  if (start.startsWith("%PDF") || start.includes("\0")) {
    throw createStatementError(
      file,
      1,
      "the file is a PDF, an .xls workbook or other binary data. Export it as camt, MT940, BAI2, OFX, CSV or .xlsx.",
    );
  }
  return "table";
}

/** Reads the statement file at `path` into `context.sink`. The content determines the format, whatever the file's name. */
export async function readStatementFile(
  path: string,
  context: ReadContext,
  options: ReadOptions = {},
): Promise<{ format: StatementFormat; sha256: string }> {
  const { file, sink } = context;
  const { sha256, head, isUtf8 } = await scanFile(path, file);
  const headText = head.toString("latin1");
  if (headText.startsWith("PK\x03\x04")) {
    // Banks deliver camt files in ZIP archives. A workbook's first member has one of these names.
    if (
      !/^(?:\[Content_Types\]|_rels|docProps|xl\/|customXml)/.test(headText.slice(30, 50)) &&
      !headText.includes("xl/")
    )
      throw createStatementError(
        file,
        1,
        "the file is a ZIP archive, but not an .xlsx workbook. Unpack it, and give the files inside.",
      );
    const { streamWorkbook } = await import("../tabular/workbook.ts");
    await readTableStatement(
      (spec) => streamWorkbook(path, spec, file, options.maxWorkbookBytes ?? MAX_FILE_BYTES),
      context,
      options,
    );
    return { format: "table", sha256 };
  }
  // A byte order mark overrides the encoding. Without one, bank files that are not UTF-8 are mostly Windows-1252.
  const isAssumed = options.encoding === undefined && !isUtf8 && !/^(?:\xff\xfe|\xfe\xff|\xef\xbb\xbf)/.test(headText);
  const declaredEncoding = /^\s*<\?xml[^>]*encoding=["']((?:iso|windows)[\w-]+)/i.exec(headText)?.[1];
  if (isAssumed && !declaredEncoding)
    sink.addNote(`${file} is not UTF-8, and was read as windows-1252. Use --encoding to change that.`);
  const openText = (): AsyncGenerator<string> =>
    streamText(path, isAssumed ? (declaredEncoding ?? "windows-1252") : options.encoding);
  const headChunks = openText();
  const prefix = await readPrefix(headChunks, HEAD_LENGTH).finally(() => headChunks.return(undefined));
  const format = detectFormat(prefix, file);
  const isInferable = format === "table" && Object.keys(options.columns ?? {}).length === 0;
  const header = isInferable ? inferHeader(prefix) : undefined;
  if (header) {
    sink.addNote(
      `${file} has no header row. Its columns were read as: ${header.headings.map((heading) => heading || "unused").join(", ")}.`,
    );
    await readTableStatement((spec) => streamHeaderlessRows(openText(), file, header, spec), context, options);
  } else if (format === "table")
    await readTableStatement((spec) => streamCsv(openText(), file, spec), context, options);
  else await TEXT_READERS[format](openText(), context);
  return { format, sha256 };
}
