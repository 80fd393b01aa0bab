// A real control plane on loopback: etcd, kube-apiserver and the workload controllers. It has no
// node, so its pods are admitted and never run; kube-node.ts runs them as processes.

import { createServer } from "node:net";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Outcome } from "../../../examples/lib/child.ts";
import { until } from "../../../examples/lib/wait.ts";
import { temporaryDirectory, Workspace } from "../../../examples/lib/workspace.ts";
import { issueCertificates } from "./certificates.ts";
import { CHART, KUBE_BIN, Objects, outputOf, RELEASE, runKubeTool } from "./kube.ts";
import { listenOnLoopback } from "./loopback.ts";

class Cluster {
  readonly home: Workspace;
  readonly #network: string;
  #addresses = 0;
  #namespaces = 0;

  constructor(home: Workspace, network: string) {
    this.home = home;
    this.#network = network;
  }

  /** A loopback address that nothing else uses, so that a server can have its usual ports. */
  newAddress(): string {
    return `${this.#network}.${++this.#addresses}`;
  }

  /** A new namespace that enforces the `restricted` Pod Security level. */
  async newNamespace(): Promise<Namespace> {
    const namespace = new Namespace(this, `team-${++this.#namespaces}`);
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    const metadata = { name: namespace.name, labels };
    outputOf(await namespace.create({ apiVersion: "v1", kind: "Namespace", metadata }));
    return namespace;
  }
}

export class Namespace {
  readonly cluster: Cluster;
  readonly name: string;

  constructor(cluster: Cluster, name: string) {
    this.cluster = cluster;
    this.name = name;
  }

  kubectl(args: string[], input?: string): Promise<Outcome> {
    return runKubeTool(this.cluster.home, "kubectl", [`--namespace=${this.name}`, ...args], input);
  }

  helm(args: string[], input?: string): Promise<Outcome> {
    return runKubeTool(this.cluster.home, "helm", [`--namespace=${this.name}`, ...args], input);
  }

  create(object: object, ...flags: string[]): Promise<Outcome> {
    return this.kubectl(["create", "--filename=-", ...flags], JSON.stringify(object));
  }

  async createSecret(name: string, stringData: object): Promise<void> {
    outputOf(
      await this.create({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData }),
    );
  }

  /** Installs or upgrades the release. The values are laid over any that the flags name. */
  deploy(values: object = {}, ...flags: string[]): Promise<Outcome> {
    const args = ["upgrade", "--install", RELEASE, CHART, "--reset-values", ...flags, "--values=-"];
    return this.helm(args, JSON.stringify(values));
  }

  async get(kinds: string): Promise<Objects> {
    const list = outputOf(await this.kubectl(["get", kinds, "--output=json"]));
    return new Objects(JSON.parse(list).items);
  }

  /** Waits for the controllers to bring about `condition`, and returns those objects. */
  until(what: string, kinds: string, condition: (objects: Objects) => boolean): Promise<Objects> {
    return until(what, async () => {
      const objects = await this.get(kinds);
      return condition(objects) ? objects : sleep(200, undefined);
    });
  }
}

/** 127.A.B, where A and B spell a port that this process holds, so that no other has it. */
async function reserveNetwork(home: Workspace): Promise<string> {
  const server = createServer((socket) => socket.destroy());
  const port = await listenOnLoopback(server);
  home.onClose(() => server.close());
  return `127.${port >> 8}.${port & 255}`;
}

function writeKubeconfig(home: Workspace, server: string): void {
  const trust = { "certificate-authority": "tls/ca.pem", "tls-server-name": "localhost" };
  const user = { "client-certificate": "tls/admin.pem", "client-key": "tls/admin.key" };
  home.write("kubeconfig", {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster: { server, ...trust } }],
    users: [{ name: "admin", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "admin" } }],
    "current-context": "test",
  });
}

async function startCluster(home: Workspace): Promise<Cluster> {
  const cluster = new Cluster(home, await reserveNetwork(home));
  const address = cluster.newAddress();
  const start = (program: string, ...args: string[]) =>
    home.spawn({ command: `${KUBE_BIN}/${program}`, args });
  await issueCertificates(home, "ca", "apiserver", "admin");
  writeKubeconfig(home, `https://${address}:6443`);

  const [etcd, peer] = [`http://${address}:2379`, `http://${address}:2380`];
  start(
    "etcd",
    ...["--data-dir=etcd", `--listen-client-urls=${etcd}`, `--advertise-client-urls=${etcd}`],
    ...[`--listen-peer-urls=${peer}`, `--initial-advertise-peer-urls=${peer}`],
    `--initial-cluster=default=${peer}`,
  );
  const apiserver = start(
    "kube-apiserver",
    ...[`--etcd-servers=${etcd}`, `--bind-address=${address}`, `--advertise-address=${address}`],
    ...["--tls-cert-file=tls/apiserver.pem", "--tls-private-key-file=tls/apiserver.key"],
    ...["--client-ca-file=tls/ca.pem", "--anonymous-auth=false", "--endpoint-reconciler-type=none"],
    ...["--service-account-issuer=test", "--service-account-key-file=tls/apiserver.pem"],
    "--service-account-signing-key-file=tls/apiserver.key",
    "--service-cluster-ip-range=10.96.0.0/24",
  );
  await until("kube-apiserver is ready", async () => {
    if (!apiserver.running) throw new Error(`kube-apiserver ended:\n${apiserver.stderr}`);
    const { code } = await runKubeTool(home, "kubectl", ["get", "--raw=/readyz"]);
    return code === 0 || sleep(300, false);
  });
  start(
    "kube-controller-manager",
    ...["--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false"],
    "--controllers=statefulset,deployment,replicaset,garbagecollector,serviceaccount,pvc-protection",
    ...["--kube-api-qps=500", "--kube-api-burst=500"],
  );
  return cluster;
}

/** One cluster for all the tests of a file, each of which takes a namespace of its own. */
export async function sharedCluster(): Promise<Cluster> {
  const home = new Workspace(temporaryDirectory());
  after(() => home.destroy());
  try {
    return await startCluster(home);
  } catch (error) {
    // A file that fails before its first test runs no hooks.
    await home.destroy();
    throw error;
  }
}
