import { loadPolicy as instantiate } from "@open-policy-agent/opa-wasm";
import type { RuleResult } from "../../gate/input.ts";
import { TimeSlicer } from "../../shared/time-slicer.ts";
import { writeJson } from "./input-writer.ts";
import type { BlockedIndex } from "../bundle/lists.ts";
import type { ReadSet } from "../bundle/outline.ts";
import type { WasmModule } from "./webassembly.ts";

export const ENTRYPOINT = "warden/decision";

/** The minimum memory available to one evaluation. Pages that are never accessed use no physical memory. */
const EVALUATION_BYTES = 64 * 2 ** 20;
const PAGE_BYTES = 65_536;
const MAX_PAGES = 32_767;
/** Upper bounds on the memory used by parsed data: per byte of settings JSON, and per blocked entry. */
const SETTINGS_EXPANSION_FACTOR = 40;
const BLOCKED_ENTRY_BYTES = 300;

/** OPA's WASM ABI, version 1.3, and the export that `compileWasm` adds. */
interface Abi {
  opa_eval(reserved: 0, entrypoint: number, data: number, input: number, size: number, heap: number, json: 0): number;
  opa_heap_ptr_get(): number;
  opa_heap_ptr_set(address: number): void;
  opa_malloc(size: number): number;
  opa_json_parse(address: number, size: number): number;
  opa_json_dump(value: number): number;
  opa_value_add_path(base: number, path: number, value: number): number;
  opa_value_free(value: number): void;
  builtins(): number;

  stack_pointer: { value: number };
}

interface LoadedModule {
  wasmInstance: { exports: Abi };
  mem: { buffer: ArrayBuffer };
  entrypoints: Record<string, number>;
}

const PLAIN_GRANT = Buffer.from('[{"result":{"grant":true,"review":[],"deny":[]}}]\0');

/**
 * An instance of compiled Rego with its data. opa-wasm only instantiates the module, and this class calls OPA's ABI
 * directly: the library cannot load data incrementally or recover from an exception, and its `evaluate` is slower.
 */
export class Engine {
  readonly #abi: Abi;
  readonly #reads: ReadSet;
  /** The memory has its full size from the start, so this view stays valid. */
  readonly #memory: Buffer;
  /** A snapshot of the initial stack and static variables. The data follows them, and evaluations never modify it. */
  readonly #initialState: { bytes: Buffer; stackPointer: number };
  #dataEnd = 0;
  #data = 0;
  readonly #entrypoint: number;
  #interrupted = false;

  private constructor(loaded: LoadedModule, reads: ReadSet) {
    const [abi, entrypoint] = [loaded.wasmInstance.exports, loaded.entrypoints[ENTRYPOINT]];
    if (entrypoint === undefined) throw new Error(`it has no entry point ${ENTRYPOINT}`);
    this.#entrypoint = entrypoint;
    this.#abi = abi;
    this.#reads = reads;
    this.#memory = Buffer.from(loaded.mem.buffer);
    const dataStart = abi.opa_heap_ptr_get();
    // This also clears the free lists, which could otherwise allocate blocks below `dataStart`.
    abi.opa_heap_ptr_set(dataStart);
    this.#initialState = {
      bytes: Buffer.from(this.#memory.subarray(0, dataStart)),
      stackPointer: abi.stack_pointer.value,
    };
  }

  static async start(module: WasmModule, reads: ReadSet, settings: Buffer, blocked: BlockedIndex): Promise<Engine> {
    let bytes = settings.length * SETTINGS_EXPANSION_FACTOR;
    const timeSlicer = new TimeSlicer();
    for (const [key, entry] of blocked) {
      bytes += BLOCKED_ENTRY_BYTES + 3 * (key.length + entry.length);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    const pages = Math.min(Math.ceil((bytes + EVALUATION_BYTES) / PAGE_BYTES), MAX_PAGES);
    const engine = new Engine(await instantiate(module, { initial: pages, maximum: pages }), reads);
    await engine.#loadData(settings, blocked, timeSlicer);
    return engine;
  }

  #readString(address: number): string {
    return this.#memory.toString("utf8", address, this.#memory.indexOf(0, address));
  }

  #parseJson(start: number, end: number): number {
    const value = this.#abi.opa_json_parse(start, end - start);
    if (value === 0) throw new Error("its data is not JSON");
    return value;
  }

  async #loadData(settings: Buffer, blocked: BlockedIndex, timeSlicer: TimeSlicer): Promise<void> {
    const [abi, memory] = [this.#abi, this.#memory];
    // Reject host built-ins. opa-wasm implements a few of them, but its results differ from OPA's.
    const hostBuiltins = Object.keys(JSON.parse(this.#readString(abi.opa_json_dump(abi.builtins()))) as object);
    if (hostBuiltins.length > 0) throw new Error(`it calls ${hostBuiltins.join(", ")}, which WebAssembly lacks`);

    const data = Buffer.concat([Buffer.from('{"blocked":{},"settings":'), settings, Buffer.from("}")]);
    const start = abi.opa_malloc(data.length);
    this.#data = this.#parseJson(start, start + data.copy(memory, start));

    const scratchOffset = memory.length - EVALUATION_BYTES / 2;
    for (const [key, entry] of blocked) {
      const path = this.#parseJson(scratchOffset, writeJson(memory, scratchOffset, ["blocked", key], true));
      const value = this.#parseJson(scratchOffset, writeJson(memory, scratchOffset, entry, true));
      if (abi.opa_value_add_path(this.#data, path, value) !== 0) throw new Error("its lists did not load");
      abi.opa_value_free(path);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    this.#dataEnd = abi.opa_heap_ptr_get();
    if (this.#dataEnd > scratchOffset) throw new Error("its settings and lists do not fit in memory");
  }

  /** Throws if a rule raises an error. If a timeout terminates this method, the next call restores the instance. */
  evaluate(input: unknown): RuleResult {
    // An interrupted evaluation leaks stack space, and a few thousand leaks would make every later call fail.
    // Creating a new instance would also fix that, but it triggers a full garbage collection in V8.
    if (this.#interrupted) {
      this.#initialState.bytes.copy(this.#memory);
      this.#abi.stack_pointer.value = this.#initialState.stackPointer;
    }
    this.#interrupted = true;
    const [memory, start] = [this.#memory, this.#dataEnd];
    const end = writeJson(memory, start, input, this.#reads);
    const result = this.#abi.opa_eval(0, this.#entrypoint, this.#data, start, end - start, (end + 8) & ~7, 0);
    this.#interrupted = false;

    let matchedBytes = 0;
    while (matchedBytes < PLAIN_GRANT.length && memory[result + matchedBytes] === PLAIN_GRANT[matchedBytes])
      matchedBytes++;
    if (matchedBytes === PLAIN_GRANT.length) return { grant: true, deny: [], review: [] };
    const ruling = (JSON.parse(this.#readString(result)) as { result?: Partial<RuleResult> }[])[0]?.result;
    if (typeof ruling?.grant === "boolean" && Array.isArray(ruling.deny) && Array.isArray(ruling.review)) {
      return ruling as RuleResult;
    }
    throw new Error("the rules gave no ruling");
  }
}
