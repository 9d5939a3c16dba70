import { Ajv, type Options } from "ajv";
import ajvDraft04 from "ajv-draft-04";
import ajvFormats from "ajv-formats";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { JsonObject } from "../../shared/json.ts";
import { patternEngine } from "./patterns.ts";

type Dialect = new (options: Options) => Ajv;

const DIALECTS: [name: RegExp, dialect: Dialect][] = [
  [/\/draft\/2020-12\/schema#?$/, Ajv2020],
  [/\/draft\/2019-09\/schema#?$/, Ajv2019],
  [/\/draft-0[67]\/schema#?$/, Ajv],
  [/\/draft-04\/schema#?$/, ajvDraft04.default],
];

/** Formats that schema generators emit as annotations. They define no constraint to validate. */
const HINT_FORMATS = `path file-path directory-path base64 base64url cuid cuid2 nanoid ulid emoji jwt e164 cidrv4 cidrv6
  uuid1 uuid3 uuid4 uuid5 uint uint8 uint16 uint32 uint64 int8 int16 decimal enum color textarea iri iri-reference
  idn-email idn-hostname`.split(/\s+/);

/** Cached per dialect, because compiling a meta-schema takes tens of milliseconds. */
const metaValidators = new Map<Dialect, Ajv>();

function findSchemaError(schema: JsonObject, dialect: Dialect): string | undefined {
  const metaValidator = metaValidators.getOrInsertComputed(
    dialect,
    () => new dialect({ strict: false, validateFormats: false, code: { optimize: false } }),
  );
  if (metaValidator.validateSchema(schema)) return undefined;
  const [first] = metaValidator.errors ?? [];
  return `${first?.instancePath || "it"} ${first?.message}`;
}

/** Returns the dialect that `declared` names or, without a `$schema`, the newest draft in which `schema` is valid. */
function detectDialect(declared: unknown, schema: JsonObject): Dialect {
  const candidates = DIALECTS.filter(
    ([name]) => declared === undefined || (typeof declared === "string" && name.test(declared)),
  );
  let firstError: string | undefined;
  for (const [, dialect] of candidates) {
    const error = findSchemaError(schema, dialect);
    if (error === undefined) return dialect;
    firstError ??= error;
  }
  throw new Error(firstError ?? "$schema must name draft 4, 6, 7, 2019-09 or 2020-12");
}

/** Uses decimal arithmetic, because 0.07 / 0.01 is not an integer in floating point. */
function isMultiple(value: number, unit: number): boolean {
  const toScaledInteger = (number: number): [digits: bigint, exponent: number] => {
    const [mantissa = "", exponent] = number.toExponential().split("e");
    return [BigInt(mantissa.replace(".", "")), Number(exponent) - (mantissa.split(".")[1]?.length ?? 0)];
  };
  const [[digits, exponent], [unitDigits, unitExponent]] = [toScaledInteger(value), toScaledInteger(unit)];
  const scale = 10n ** BigInt(Math.abs(exponent - unitExponent));
  return (exponent >= unitExponent ? (digits * scale) % unitDigits : digits % (unitDigits * scale)) === 0n;
}

/** Creates an Ajv instance with `sourceSchema` registered under `key`. Throws if the schema is invalid. */
export function createAjv(sourceSchema: JsonObject, key: string): Ajv {
  const { $schema, $id: _id, id: _oldId, $async: _async, ...schema } = sourceSchema;
  const rejectUnknownFormat = (warning: unknown): void => {
    const format = /^unknown format "(.*?)"/.exec(String(warning))?.[1];
    if (format !== undefined)
      throw new Error(`the format "${format}" is unknown and would check nothing. Use "pattern"`);
  };
  const ajv = new (detectDialect($schema, schema))({
    strict: false,
    allErrors: true,
    ownProperties: true,
    meta: false,
    validateSchema: false,

    code: { regExp: patternEngine },
    logger: { log: rejectUnknownFormat, warn: rejectUnknownFormat, error: rejectUnknownFormat },
  });
  ajvFormats.default(ajv);
  ajv.removeKeyword("multipleOf").addKeyword({
    keyword: "multipleOf",
    type: "number",
    errors: false,
    validate: (unit: number, value: number) => isMultiple(value, unit),
    error: { message: ({ schema: unit }) => `must be a multiple of ${String(unit)}` },
  });
  for (const format of HINT_FORMATS) ajv.addFormat(format, true);
  return ajv.addSchema(schema, key);
}
