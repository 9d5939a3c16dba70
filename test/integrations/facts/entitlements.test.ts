import { afterAll, expect, jest, test } from "@jest/globals";
import { startCerbos } from "../../support/cerbos.ts";
import { waitForAssertions } from "../../support/wait.ts";
import { startReceiver } from "../../support/receiver.ts";
import { openTestFacts, createFactRequest } from "./request.ts";

const cerbos = await startCerbos({ initiate: ["alice"], initiate_below_1000: ["bob"] });
afterAll(() => cerbos.stop());

test("returns the scopes that Cerbos grants each principal for the tool", async () => {
  const facts = openTestFacts({ entitlements: cerbos.entitlements });
  const getScopes = async (principal: string) => (await facts.gather(createFactRequest({}, principal))).entitlements;
  expect(await getScopes("alice")).toEqual(["payments.initiate"]);
  expect(await getScopes("bob")).toEqual(["payments.initiate_below_1000"]);
  expect(await facts.gather(createFactRequest({}, "carol"))).toEqual({
    facts: createFactRequest().facts,
    entitlements: [],
  });
  expect(await facts.probe()).toEqual([{ name: "entitlements" }]);
});

test("caches scopes for exactly two seconds, so that a revocation takes effect", async () => {
  const cached = openTestFacts({ entitlements: cerbos.entitlements });
  const direct = openTestFacts({ entitlements: { ...cerbos.entitlements, cache: 0 } });
  const start = Math.ceil(performance.now());
  const clock = jest.spyOn(performance, "now").mockReturnValue(start);
  await cached.gather(createFactRequest());
  cerbos.setGrants({ initiate: ["bob"] });
  await waitForAssertions(async () =>
    expect(await direct.gather(createFactRequest())).toEqual({ facts: createFactRequest().facts, entitlements: [] }),
  );
  clock.mockReturnValue(start + 1999);
  expect(cached.gather(createFactRequest())).toMatchObject({ entitlements: ["payments.initiate"] });
  clock.mockReturnValue(start + 2000);
  expect(await cached.gather(createFactRequest())).toMatchObject({ entitlements: [] });
  clock.mockRestore();
  expect(() => openTestFacts({ entitlements: { ...cerbos.entitlements, cache: "10s" } })).toThrow("at most 2s");
});

test("grants no scopes after an outage or a malformed response, and does not cache the failure", async () => {
  const service = await startReceiver(() => ({ decision: "true" }));
  const facts = openTestFacts({ entitlements: { url: service.url } });
  const expectedFailure = { entitlements: [], problems: [{ code: "source_unavailable", ref: "entitlements" }] };
  expect(await facts.gather(createFactRequest())).toMatchObject(expectedFailure);
  service.handle = () => ({ decision: true });
  expect((await facts.gather(createFactRequest())).entitlements).toHaveLength(2);
  service.close();
  expect(await facts.gather(createFactRequest({}, "bob"))).toMatchObject(expectedFailure);
});
