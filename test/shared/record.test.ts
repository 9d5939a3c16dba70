import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { decodeFields, encodeFields } from "../../src/shared/record.ts";
import { openTemporaryDatabase, SpillList } from "../../src/shared/spill.ts";

test("records with any characters survive a spill list", async () => {
  const field = fc.string({ unit: fc.constantFrom("a", "\x1e", "\x1f", "\0", ";", ",", "😀"), maxLength: 3 });
  const records = await fc.sample(fc.array(field, { minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 301 });
  using database = openTemporaryDatabase(1);
  const list = new SpillList<string[]>(database, {
    codec: { encode: encodeFields, decode: decodeFields },
    blockLength: 4,
  });
  for (const record of records) list.push(record);
  expect([...list]).toEqual(records);
});
