import { runOpa, createOpaError } from "./opa.ts";

/** The built-ins that OPA compiles into the WASM. It delegates the others to the host, where they would fail at run time. */
export const NATIVE_BUILTINS: readonly string[] =
  `abs and array.concat array.flatten array.reverse array.slice base64.decode base64.encode base64.is_valid
  base64url.decode base64url.encode bits.and bits.lsh bits.negate bits.or bits.rsh bits.xor ceil concat contains count
  div endswith equal floor format_int glob.match graph.reachable gt gte indexof internal.member_2 internal.member_3
  intersection is_array is_boolean is_null is_number is_object is_set is_string json.filter json.is_valid json.marshal
  json.remove json.unmarshal lower lt lte max min minus mul neq net.cidr_contains net.cidr_intersects numbers.range
  object.filter object.get object.keys object.remove object.union object.union_n or plus product
  regex.find_all_string_submatch_n regex.is_valid regex.match rem replace round sort split startswith strings.replace_n
  strings.reverse substring sum to_number trim trim_left trim_prefix trim_right trim_space trim_suffix type_name union
  upper`.split(/\s+/);

/** The compiler handles these itself. */
const COMPILER_BUILTINS =
  "assign eq walk print internal.print internal.template_string rego.metadata.chain rego.metadata.rule";
const ALLOWED_BUILTINS = new Set([...NATIVE_BUILTINS, ...COMPILER_BUILTINS.split(" ")]);

export interface Capabilities {
  /** For opa's `--capabilities`. */
  json: string;
  disabledBuiltins: Set<string>;
  /** The operand count of each of `NATIVE_BUILTINS`. */
  arities: Map<string, number>;
}

export async function loadCapabilities(dir: string): Promise<Capabilities> {
  const run = await runOpa(["capabilities", "--current"], dir);
  if (!run.ok) throw createOpaError("capabilities", run);
  const current = JSON.parse(run.stdout) as { builtins: { name: string; decl: { args?: unknown[] } }[] };
  const builtins = current.builtins.filter(({ name }) => ALLOWED_BUILTINS.has(name));
  const wasm_abi_versions = [1, 2, 3].map((minor_version) => ({ version: 1, minor_version }));
  return {
    json: JSON.stringify({ ...current, builtins, wasm_abi_versions, allow_net: [] }),
    arities: new Map(
      builtins
        .filter(({ name }) => NATIVE_BUILTINS.includes(name))
        .map(({ name, decl }) => [name, decl.args?.length ?? 0]),
    ),
    disabledBuiltins: new Set(current.builtins.map(({ name }) => name).filter((name) => !ALLOWED_BUILTINS.has(name))),
  };
}

export function explainDisabledBuiltin(name: string): string {
  const advice = name.startsWith("time.")
    ? " Use input.calendar."
    : name === "sprintf"
      ? ' Write a template string, such as $"Tool {input.tool}".'
      : "";
  return `The built-in ${name} is not available in WebAssembly, where the rules run.${advice}`;
}
