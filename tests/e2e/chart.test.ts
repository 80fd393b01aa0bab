// What the chart renders and refuses, with no cluster.

import assert from "node:assert/strict";
import { createPublicKey, X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { Key } from "../../examples/lib/signing.ts";
import {
  assertRefused,
  CHART,
  INBOX,
  type Objects,
  REPLICAS_EXAMPLE,
  render,
  type ServiceSpec,
  type Strings,
  selects,
  template,
  type WorkloadSpec,
} from "./support/kube.ts";
import { filesOf } from "./support/kube-volumes.ts";
import { emptyWorkspace } from "./support/site.ts";

const SERVICES = ["approvals", "gateway", "translog", "verifier"];
const BUDGETS = [{ id: "refunds", currency: "GBP", limit: 5_000_000 }];
const NO_REQUESTS = { enabled: false };

function podOf(objects: Objects, service: string) {
  const kind = service === "verifier" ? "Deployment" : "StatefulSet";
  return objects.one<WorkloadSpec>(kind, `custody-${service}`).spec.template;
}

function configOf(objects: Objects, service: string) {
  return JSON.parse(objects.one("ConfigMap", `custody-${service}`).data?.[`${service}.json`] ?? "");
}

test("replicas that would split a store are refused, by what they would split", async (t) => {
  const home = emptyWorkspace(t);
  const shared = { replicas: 2, sharedClaim: "markers" };
  const cases: [object, RegExp][] = [
    [{ gateway: { replicas: 2 } }, /split the receipts and the journals: set gateway.database/],
    [{ translog: { replicas: 2 } }, /split the log: set translog.database/],
    [{ approvals: { replicas: 2, requests: NO_REQUESTS } }, /split the spent approvals:/],
    [{ approvals: shared }, /split the requests:/],
    [{ approvals: { ...shared, requests: NO_REQUESTS, budgets: BUDGETS } }, /split the budgets:/],
  ];
  for (const [values, reason] of cases) assertRefused(await template(home, values), reason);

  const markersOnly = await render(home, { approvals: { ...shared, requests: NO_REQUESTS } });
  assert.equal(configOf(markersOnly, "approvals").usedDir, "/var/lib/custody-shared/used");
  const onDatabase = await render(home, { approvals: { budgets: BUDGETS } }, REPLICAS_EXAMPLE);
  const { dbEnv, usedDir, requests, operations } = configOf(onDatabase, "approvals");
  assert.deepEqual(
    { usedDir, requests, operations },
    { usedDir: undefined, requests: { dbEnv }, operations: { dbEnv, budgets: BUDGETS } },
  );
});

test("values that are misspelt, unsafe or incomplete are refused", async (t) => {
  const home = emptyWorkspace(t);
  const ownTool = { config: { upstream: { url: "https://tools.example/mcp" } } };
  const cases: [object, RegExp][] = [
    [{ aprovals: {} }, /aprovals/],
    [{ gateway: { database: { secret: "x" } } }, /gateway.database.*secret/],
    [{ gateway: { replicas: "2" } }, /gateway.replicas/],
    [{ gateway: { config: { logFile: "log.jsonl" } } }, /logFile/],
    [{ gateway: { files: { "policy.cedar": "" } } }, /writes policy.cedar itself/],
    [{ gateway: { network: { grpcFrom: [{}] } } }, /grpcFrom/],
    [{ approvals: { tools: [{ tool: "ping", minAprovers: 2 }] } }, /minAprovers/],
    [{ keys: { approvers: { alice: new Key().privatePem } } }, /keys.approvers.alice/],
    [{ clients: { agent: { roles: ["writer"] } } }, /clients.agent.roles/],
    [{ clients: { auditor: null } }, /nobody could call the verifier/],
    [{ gateway: ownTool }, /must not guard your upstreams/],
    [{ trial: { enabled: false }, gateway: ownTool }, /set approvals.tools, .*keys.approvers/],
    [{ pods: { terminationGracePeriodSeconds: 10 } }, /killed in mid-call/],
    [{ approvals: { http: { enabled: true } } }, /inboxUrl/],
    [{ moveToDatabase: true }, /gateway stopped first/],
  ];
  for (const [values, reason] of cases) assertRefused(await template(home, values), reason);
});

test("each pod is read-only and bounded, drains, and holds no private key but its own", async (t) => {
  const objects = await render(emptyWorkspace(t));
  const privateKeys: Record<string, string[]> = {};
  for (const service of SERVICES) {
    const { metadata, spec } = podOf(objects, service);
    const [container] = spec.containers;
    assert.equal(container.securityContext.readOnlyRootFilesystem, true);
    assert.ok(container.resources.requests?.cpu && container.resources.limits?.memory);
    assert.ok(container.lifecycle?.preStop.sleep.seconds);
    const budgets = objects
      .all<{ selector: { matchLabels: Strings } }>("PodDisruptionBudget")
      .filter((budget) => selects(budget.spec.selector.matchLabels, metadata.labels));
    assert.equal(budgets.length, 1);
    assert.doesNotMatch(JSON.stringify(spec), /"custody-(trial-people|ca)"/);
    privateKeys[service] = spec.volumes
      .flatMap((volume) => Object.entries(filesOf(volume, objects, String) ?? {}))
      .filter(([, text]) => text.includes("PRIVATE KEY"))
      .map(([name]) => name);
  }
  assert.deepEqual(privateKeys, {
    approvals: ["tls.key"],
    gateway: ["gateway.key", "tls.key"],
    translog: ["log.key", "tls.key"],
    verifier: ["tls.key"],
  });
});

test("made keys are pairs, differ from one release to the next, and give way to yours", async (t) => {
  const home = emptyWorkspace(t);
  const [first, second] = [await render(home), await render(home)];
  for (const name of ["gateway", "log"]) {
    const entry = (objects: Objects, end: string) =>
      objects.secret(`custody-${name}-key`, `${name}.${end}`);
    const derived = createPublicKey(entry(first, "key")).export({ type: "spki", format: "pem" });
    assert.equal(entry(first, "pub"), derived);
    assert.notEqual(entry(first, "key"), entry(second, "key"));
  }
  const [ours, people] = [{ existingSecret: "ours" }, { alice: new Key().publicPem }];
  const own = {
    keys: { gateway: ours, log: ours, principals: people, approvers: people },
    tls: { source: "existing" },
  };
  const objects = await render(home, own, `--values=${CHART}/examples/own-tools.yaml`);
  assert.deepEqual(objects.names("Secret"), []);
});

test("cert-manager is asked for the Secrets and names that Helm would have made", async (t) => {
  const home = emptyWorkspace(t);
  interface Certificate {
    secretName: string;
    dnsNames: string[];
    isCA?: boolean;
    issuerRef: { name: string };
  }
  const byHelm = await render(home);
  const namesByHelm = byHelm
    .names("Secret")
    .filter((name) => name.endsWith("-tls"))
    .map((name) => [name, new X509Certificate(byHelm.secret(name, "tls.crt")).subjectAltName]);

  const objects = await render(home, { tls: { source: "cert-manager" } });
  const certificates = objects.all<Certificate>("Certificate").map(({ spec }) => spec);
  const leaves = certificates.filter(({ isCA }) => !isCA);
  assert.ok(leaves.length > 0);
  assert.deepEqual(
    leaves.map(({ secretName, dnsNames }) => [secretName, `DNS:${dnsNames.join(", DNS:")}`]),
    namesByHelm,
  );
  assert.ok(!objects.names("Secret").some((name) => /-(tls|ca)$/.test(name)));
  for (const { issuerRef } of leaves) {
    const { ca } = objects.one<{ ca: { secretName: string } }>("Issuer", issuerRef.name).spec;
    assert.ok(certificates.some(({ isCA, secretName }) => isCA && secretName === ca.secretName));
  }

  const issuerRef = { name: "company", kind: "ClusterIssuer" };
  const own = await render(home, { tls: { source: "cert-manager", certManager: { issuerRef } } });
  assert.deepEqual(own.names("Issuer"), []);
  assert.deepEqual(
    own.all<Certificate>("Certificate").map(({ spec }) => spec.issuerRef),
    leaves.map(() => issuerRef),
  );
});

test("network policies admit the services' own traffic, agents and scrapes, and no more", async (t) => {
  type Selector = { matchLabels: Strings };
  type Peer = { podSelector?: Selector; namespaceSelector?: Selector };
  type Rule = { ports: { port: number }[]; from?: Peer[]; to?: Peer[] };
  type Policy = { podSelector: Selector; policyTypes: string[]; ingress: Rule[]; egress?: Rule[] };
  const describe = ({ ports, from, to }: Rule) => {
    const peers = (from ?? to)?.map(({ podSelector, namespaceSelector }) => {
      const labels = (podSelector ?? namespaceSelector)?.matchLabels ?? {};
      return labels["app.kubernetes.io/component"] ?? Object.entries(labels).flat().join("=");
    });
    return `${ports[0]?.port} ${from ? "from" : "to"} ${peers?.join() || "anywhere"}`;
  };
  const rulesOf = (objects: Objects, service: string) => {
    const { spec } = objects.one<Policy>("NetworkPolicy", `custody-${service}`);
    assert.ok(selects(spec.podSelector.matchLabels, podOf(objects, service).metadata.labels));
    assert.deepEqual(spec.policyTypes, ["Ingress", "Egress"]);
    return [...spec.ingress, ...(spec.egress ?? [])].map(describe);
  };
  const home = emptyWorkspace(t);
  const objects = await render(home, { approvals: INBOX });
  const [agents, monitoring] = [
    "agent-custody/agent=true",
    "kubernetes.io/metadata.name=monitoring",
  ];
  assert.deepEqual(rulesOf(objects, "gateway"), [
    ...[`8791 from ${agents}`, `8790 from ${agents}`, `9791 from ${monitoring}`],
    ...["53 to anywhere", "8792 to approvals", "8793 to translog"],
  ]);
  assert.deepEqual(rulesOf(objects, "approvals"), ["8792 from gateway", `9792 from ${monitoring}`]);
  assert.deepEqual(rulesOf(objects, "translog"), ["8793 from gateway", `9793 from ${monitoring}`]);
  assert.deepEqual(rulesOf(objects, "verifier"), [`9794 from ${monitoring}`]);

  const database = { to: [{ podSelector: { matchLabels: { app: "postgres" } } }] };
  const replicas = await render(home, { networkPolicy: { database } }, REPLICAS_EXAMPLE);
  assert.deepEqual(
    SERVICES.filter((service) => rulesOf(replicas, service).includes("5432 to app=postgres")),
    ["approvals", "gateway", "translog"],
  );
});

test("the ServiceMonitor finds each service once, and alerts and dashboards go out whole", async (t) => {
  const on = { enabled: true };
  const objects = await render(emptyWorkspace(t), {
    monitoring: { serviceMonitor: on, prometheusRule: on, dashboards: on },
  });
  const { selector, endpoints, jobLabel } = objects.one<{
    selector: { matchLabels: Strings; matchExpressions: [{ key: string }] };
    endpoints: [{ port: string }];
    jobLabel: string;
  }>("ServiceMonitor", "custody-metrics").spec;
  const jobs = objects
    .all<ServiceSpec>("Service")
    .filter(({ metadata }) => selects(selector.matchLabels, metadata.labels))
    .filter(({ metadata }) => selector.matchExpressions[0].key in metadata.labels)
    .filter(({ spec }) => spec.ports.some(({ name }) => name === endpoints[0].port))
    .map(({ metadata }) => metadata.labels[jobLabel]);
  assert.deepEqual(
    jobs,
    SERVICES.map((service) => `custody-${service}`),
  );

  const read = (name: string) => readFileSync(`${CHART}/files/${name}`, "utf8");
  const { groups } = objects.one<{ groups: { rules: { alert?: string }[] }[] }>(
    "PrometheusRule",
    "custody-alerts",
  ).spec;
  assert.deepEqual(
    groups.flatMap(({ rules }) => rules.flatMap(({ alert }) => alert ?? [])),
    read("alerts.yaml").match(/(?<=- alert: )\w+/g),
  );
  assert.deepEqual(
    objects
      .all("ConfigMap")
      .filter(({ metadata }) => metadata.labels.grafana_dashboard)
      .flatMap(({ data = {} }) => Object.values(data)),
    readdirSync(`${CHART}/files/dashboards`).map((name) => read(`dashboards/${name}`)),
  );
});

test("the chart names the image of the programs' own version", async (t) => {
  const home = emptyWorkspace(t);
  const version = (await home.cliOrThrow("--version")).trim().split(" ").at(-1);
  const [{ image }] = podOf(await render(home), "gateway").spec.containers;
  assert.equal(image, `ghcr.io/OWNER/agent-custody:${version}`);
});
