export type WasmModule = object;

const HEADER_BYTES = 8;
const EXPORT_SECTION = 7;
const GLOBAL = 3;

function readLeb128(bytes: Buffer, start: number): [value: number, end: number] {
  for (let value = 0, offset = start; ; offset++) {
    value += (bytes.readUInt8(offset) & 0x7f) * 128 ** (offset - start);
    if (bytes.readUInt8(offset) < 0x80) return [value, offset + 1];
  }
}

function encodeLeb128(value: number): number[] {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...encodeLeb128(value >>> 7)];
}

/** Adds a `stack_pointer` export to the module. The linker makes the stack pointer global 0, but does not export it. */
function exportStackPointer(bytes: Buffer): Buffer {
  for (let offset = HEADER_BYTES; offset < bytes.length;) {
    const [size, start] = readLeb128(bytes, offset + 1);
    if (bytes[offset] === EXPORT_SECTION) {
      const [count, entries] = readLeb128(bytes, start);
      const name = Buffer.from("stack_pointer");
      const added = Buffer.from([name.length, ...name, GLOBAL, 0]);
      const section = Buffer.concat([
        Buffer.from(encodeLeb128(count + 1)),
        bytes.subarray(entries, start + size),
        added,
      ]);
      const head = Buffer.from([EXPORT_SECTION, ...encodeLeb128(section.length)]);
      return Buffer.concat([bytes.subarray(0, offset), head, section, bytes.subarray(start + size)]);
    }
    offset = start + size;
  }
  throw new Error("its policy.wasm is not a module that exports anything");
}

export function compileWasm(bytes: Buffer): Promise<WasmModule> {
  // TypeScript declares WebAssembly only together with the browser's globals.
  const { WebAssembly } = globalThis as unknown as { WebAssembly: { compile(bytes: Buffer): Promise<WasmModule> } };
  return WebAssembly.compile(exportStackPointer(bytes));
}
