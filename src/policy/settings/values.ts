import { AsyncLocalStorage } from "node:async_hooks";
import { z } from "zod";
import { getDecimalPlaces, type Assets } from "../../gate/payments/money.ts";
import type { Limits } from "../../gate/settings.ts";
import { createListSchema, createPatternSchema, NUMERIC, createParsedSchema } from "../../shared/yaml-values.ts";
import { parseAmount, parseCount, type Amount } from "./quantities.ts";

/** The `currencies` of the file that is being parsed. A zod schema takes no parameters, so it reads them from here. */
export const declaredAssets = new AsyncLocalStorage<Assets | undefined>();

export const createCountSchema = (minimum = 1): z.ZodType<number> =>
  createParsedSchema((text) => parseCount(text, minimum)).meta(NUMERIC);
export const amount: z.ZodType<Amount> = createParsedSchema(
  (text) => parseAmount(text, declaredAssets.getStore()),
  "USD 250.00",
);

export const limits: z.ZodType<Limits> = createListSchema(amount).transform((amounts, context) => {
  const byCurrency: Limits = {};
  for (const [index, { currency, minor, text }] of amounts.entries()) {
    if (byCurrency[currency]) context.addIssue({ code: "custom", path: [index], message: `lists ${currency} twice.` });
    byCurrency[currency] = { minor, text };
  }
  return byCurrency;
});

export const decimal = createPatternSchema(/^\d{1,15}(?:\.\d{1,15})?$/, "a plain decimal such as 1.08").meta(NUMERIC);

export const currency = z
  .string()
  .refine(
    (code) => getDecimalPlaces(code, declaredAssets.getStore()) !== undefined,
    'is not an ISO 4217 currency code, or one of "currencies".',
  );

export const pointer = createPatternSchema(
  /^(?:\/(?:[^/~]|~[01])*)+$/,
  "a JSON pointer into the arguments, such as /amount",
);
