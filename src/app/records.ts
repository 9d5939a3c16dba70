import { hash } from "node:crypto";
import { examineEvidence, fenceEvidence } from "../evidence/index.ts";
import { parseSeqFromId } from "../gate/events.ts";
import type { CallerToken } from "../gate/commands/revocations.ts";
import { redactText } from "../gate/redaction/redactor.ts";
import { readRecordText } from "../journal/record-texts.ts";
import { WardenError } from "../shared/errors.ts";
import type { Dependencies } from "./dependencies.ts";
import { quoteIdentifier } from "../shared/text.ts";

export interface RecordRequest {
  run: string;
  /** The caller's subject. */
  by: string;
  token?: CallerToken;
  kind: "prompt" | "evidence" | "artifact";
  text: string;
  source?: string;
  as_of?: string;
  trusted?: boolean;
  private?: boolean;
}

export interface CreatedRecord {
  id: string;
  seq: number;
  hash: string;
  bytes: number;
  classification?: Awaited<ReturnType<typeof examineEvidence>>["classification"];
  /** For evidence: the sanitized text between delimiter tags, to be passed to the model. */
  fenced?: string;
}

/**
 * Stores `request.text` outside the log, without its card numbers and secret keys, and logs the hash of the stored text.
 * Evidence is also classified and sanitized.
 */
export async function createRecord(
  { journal, authenticator }: Dependencies<"journal" | "authenticator">,
  request: RecordRequest,
): Promise<CreatedRecord> {
  const { run, by, kind, source, as_of, token } = request;
  const text = redactText(request.text, authenticator.keys.computeKeyedHash);
  const evidence = kind === "evidence" ? await examineEvidence(request.text, request) : undefined;
  const metadata = {
    hash: hash("sha256", text),
    bytes: Buffer.byteLength(text),
    classification: evidence?.classification,
  };
  const { id, seq } = await journal.submit(
    { type: "record", run, kind, source, as_of, by, token, ...metadata },
    { text },
  );
  return { id, seq, ...metadata, fenced: evidence && fenceEvidence(evidence.cleaned, { id, source, as_of }) };
}

export async function getRecord(
  { pool }: Dependencies<"pool">,
  id: string,
): Promise<{ id: string; hash: string; text: string }> {
  // A malformed id may contain NUL, which Postgres rejects in a parameter.
  const text = parseSeqFromId(id) === undefined ? undefined : await readRecordText(pool, id);
  if (text) return { id, hash: hash("sha256", text), text: text.toString() };
  const message = `No record has the id ${quoteIdentifier(id)}, or its text has been erased.`;
  throw new WardenError("record_not_found", message, "not_found");
}
