import { hash } from "node:crypto";
import type { Api } from "../api.ts";

export type Prompt = [role: string, content: unknown];

// JSON escapes a character to at most 6 bytes, and Warden accepts 4 MiB.
const MAX_RECORD_LENGTH = 500_000;
const MAX_RECORDED_PROMPTS = 10_000;

/** Records the prompts and tool output of a run, for `warden audit why`. */
export class Recorder {
  readonly #api: Api;
  readonly #recordedPrompts = new Set<string>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Records each prompt once for each run. */
  async recordPrompts(run: string, prompts: Prompt[]): Promise<void> {
    for (const [role, content] of prompts) {
      const text = formatText(content);
      const digest = hash("sha256", JSON.stringify([run, role, text]));
      if (!text || this.#recordedPrompts.has(digest)) continue;
      // Added before the request, so that parallel tool calls do not record the same prompt.
      this.#recordedPrompts.add(digest);
      if (this.#recordedPrompts.size > MAX_RECORDED_PROMPTS)
        this.#recordedPrompts.delete(this.#recordedPrompts.values().next().value!);
      await this.#api.record(run, { kind: "prompt", text: truncateText(text), source: role }).catch((error) => {
        this.#recordedPrompts.delete(digest);
        throw error;
      });
    }
  }

  async recordArtifact(run: string, tool: string, text: string): Promise<void> {
    await this.#api.record(run, { kind: "artifact", text: truncateText(text), source: tool });
  }

  /** Returns the fenced text. */
  async recordEvidence(run: string, tool: string, text: string, asOf: string): Promise<string> {
    const { fenced } = await this.#api.record(run, {
      kind: "evidence",
      text: text.toWellFormed(),
      source: tool,
      as_of: asOf,
    });
    return fenced ?? "";
  }
}

export function formatText(value: unknown): string {
  if (typeof value === "string") return value;
  return JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? String(item) : item)) ?? "";
}

/** Returns the parsed value if `text` is JSON, and otherwise `text` itself. */
export function parseJsonText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function truncateText(text: string): string {
  const suffix = text.length > MAX_RECORD_LENGTH ? `\n[truncated from ${text.length} characters]` : "";
  return text.slice(0, MAX_RECORD_LENGTH).toWellFormed() + suffix;
}
