import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parseAllDocuments } from "yaml";
import { Config } from "../../src/server/config.ts";
import { RELEASE } from "../../src/shared/release.ts";
import { ROOT } from "../support/root.ts";

function renderChart(...settings: string[]) {
  const args = ["template", "gate", join(ROOT, "deploy/helm/warden"), ...settings.flatMap((value) => ["--set", value])];
  const text = execFileSync(join(ROOT, ".cache/bin/helm"), args, { encoding: "utf8" });
  const resources = parseAllDocuments(text).map((document) => document.toJS());
  const workloads = resources.filter(({ kind }) => ["Deployment", "StatefulSet", "Job"].includes(kind));
  const pods = Object.fromEntries(workloads.map(({ metadata, spec }) => [metadata.name, spec.template.spec]));
  return { resources, pods };
}

test("each process has its own secret and valid settings, and only the API has the private keys", () => {
  const { resources, pods } = renderChart("kafka.brokers=kafka:9092", "env.WARDEN_MAX_BACKLOG=5000000");
  expect(resources.map(({ kind }) => kind)).not.toContain("Secret");
  const summaries = Object.entries(pods).map(([name, { containers, volumes }]) => {
    const [{ image, env, envFrom, securityContext }] = containers;
    expect([image, securityContext.readOnlyRootFilesystem]).toEqual([`warden:${RELEASE}`, true]);
    const settings = Object.fromEntries(
      env.filter(({ value }: any) => value).map(({ name, value }: any) => [name, value]),
    );
    expect(Config.strict().parse(settings)).toMatchObject({ WARDEN_MAX_BACKLOG: 5_000_000 });
    return [name, envFrom[0].secretRef.name, volumes.some(({ secret }: any) => secret?.secretName === "warden-keys")];
  });
  expect(summaries.sort()).toEqual([
    ["gate-api", "warden-api", true],
    ["gate-archiver", "warden-archiver", false],
    ["gate-migrate", "warden-owner", false],
    ["gate-relay", "warden-relay", false],
  ]);
});

test("without brokers no relay runs, and without API clients only replicas reach each other", () => {
  const { resources, pods } = renderChart("networkPolicy.apiClients=null");
  expect(Object.keys(pods).sort()).toEqual(["gate-api", "gate-archiver", "gate-migrate"]);
  const policies = resources.filter(({ kind }) => kind === "NetworkPolicy");
  const [{ podSelector, egress }] = policies.map(({ spec }) => spec);
  const [replicas, ports] = [[{ podSelector }], [{ port: 8711 }]];
  expect(podSelector.matchLabels["app.kubernetes.io/component"]).toBe("api");
  expect(policies.map(({ spec }) => spec.ingress)).toEqual([
    [{ from: replicas, ports }],
    undefined,
    undefined,
    undefined,
  ]);
  expect(egress).toContainEqual({ to: replicas, ports });
  expect(pods["gate-api"].containers[0].env).toEqual(
    expect.arrayContaining([
      { name: "WARDEN_PEER_HOST", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
      { name: "WARDEN_PEER_PORT", value: "8711" },
    ]),
  );
});

test.each([
  { settings: [], kind: "StatefulSet", claimTemplates: ["state"], volume: undefined },
  {
    settings: ["api.stateClaimName=heads"],
    kind: "Deployment",
    claimTemplates: undefined,
    volume: { claimName: "heads" },
  },
])("the API saves its checkpoints on a persistent volume, as a $kind", ({ settings, ...expected }) => {
  const { resources } = renderChart(...settings);
  const { kind, spec } = resources.find(({ metadata, spec }) => metadata.name === "gate-api" && spec.template);
  const { containers, volumes } = spec.template.spec;
  expect({
    kind,
    claimTemplates: spec.volumeClaimTemplates?.map(({ metadata }: any) => metadata.name),
    volume: volumes.find(({ name }: any) => name === "state")?.persistentVolumeClaim,
  }).toEqual(expected);
  expect(containers[0].volumeMounts).toContainEqual({ name: "state", mountPath: "/var/lib/warden-state" });
  expect(containers[0].env).toContainEqual({ name: "WARDEN_STATE_DIR", value: "/var/lib/warden-state/heads" });
});
