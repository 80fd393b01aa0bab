import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:https";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { credentials, status } from "@grpc/grpc-js";
import { grpcAgent } from "../../examples/lib/agent.ts";
import {
  approvalsConfig,
  httpUrlOf,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  startVerifier,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { httpGateway } from "../../examples/lib/http-gateway.ts";
import { programPath, type ServiceName } from "../../examples/lib/repository.ts";
import { RpcClient } from "../../examples/lib/rpc.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import {
  clientConfig,
  clientCredentials,
  clientFlags,
  issueCertificate,
  issueCertificates,
  serverFlags,
} from "./support/certificates.ts";
import { health } from "./support/probes.ts";
import { startRelay } from "./support/proxies.ts";
import { requestsConfig, Terminal, waitingId } from "./support/requests.ts";
import { ARGS, assertAnswer, assertError, emptyWorkspace, TestSite } from "./support/site.ts";

const succeeds = (attempt: Promise<unknown>) =>
  attempt.then(
    () => true,
    () => false,
  );

/** Of a GET on a new connection that trusts `ca` and presents the certificate `name`. */
async function httpsStatus(site: TestSite, url: string, ca: string, name: string) {
  const identity = { cert: site.read(`tls/${name}.pem`), key: site.read(`tls/${name}.key`) };
  const request = get(url, { ca: site.read(`tls/${ca}.pem`), ...identity, agent: false });
  const [response] = await once(request, "response");
  return response.resume().statusCode;
}

test("a refund runs through services that accept only clients with their CA's certificate", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "service", "gateway");
  await issueCertificates(site, "other-ca", "outsider");
  const launch = { flags: serverFlags("service"), tls: clientCredentials(site, "gateway") };
  const allowing = (role: string) => ({ ...launch, flags: [...launch.flags, `--allow=${role}=*`] });
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]), allowing("gateway"));
  const translog = await startTranslog(site, allowing("writer"));
  const verifier = await startVerifier(site, allowing("auditor"));
  const tls = clientConfig("gateway");
  const remote = {
    approvals: { url: approvals.url, tls },
    logFile: undefined,
    log: { ...remoteLog(translog.url), tls },
  };
  const gateway = await startGateway(site, site.config(remote), launch);

  assertAnswer(await gateway.agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  await site.assertVerified(1, TRUST_WITH_LOG);
  const intruders = [
    credentials.createInsecure(),
    clientCredentials(site),
    clientCredentials(site, "outsider"),
  ];
  for (const service of [gateway, approvals, translog, verifier]) {
    assert.equal(await health(service.rpc), "SERVING");
    for (const intruder of intruders) {
      const rpc = new RpcClient(service.address, intruder);
      site.onClose(() => rpc.channel.close());
      await assert.rejects(health(rpc), { code: status.UNAVAILABLE });
    }
  }
});

test("a gateway does not trust a service whose certificate is from another CA", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "service", "gateway");
  await issueCertificates(site, "other-ca");
  const { url } = await startApprovals(site, approvalsConfig([REFUND_RULE]), {
    flags: [...serverFlags("service"), "--allow=gateway=gateway"],
  });
  const approvals = { url, timeoutMs: 500, tls: clientConfig("gateway", "other-ca") };
  await assert.rejects(site.serveStdio({ approvals }), /error: the approvals service at/);
});

test("a service's certificate must name the host, or else tls.serverName", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "gateway");
  await issueCertificate(site, "ca", "service", "DNS:approvals.test");
  const { url } = await startApprovals(site, requestsConfig(), {
    flags: [...serverFlags("service"), "--allow=gateway=gateway", "--allow=approver=gateway"],
  });
  const serve = (serverName?: string) =>
    site.serveStdio({
      approvals: { url, timeoutMs: 1000, tls: { ...clientConfig("gateway"), serverName } },
    });
  for (const wrong of [undefined, "log.test"]) {
    await assert.rejects(serve(wrong), /error: the approvals service at/);
  }
  const id = waitingId(await (await serve("approvals.test")).call(REFUND, ARGS));
  const tls = clientFlags("gateway");
  const terminal = new Terminal(site, `--url=${url}`, ...tls, "--tls-server-name=approvals.test");
  assert.deepEqual(await terminal.openIds(), [id]);
});

test("every certificate and the CA can be replaced with no restart", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "old-ca", "old");
  await issueCertificates(site, "new-ca", "new");
  const install = (name: string, ...authorities: string[]) => {
    for (const end of ["key", "pem"])
      site.write(`tls/live.${end}`, site.read(`tls/${name}.${end}`));
    site.write("tls/ca.pem", authorities.map((ca) => site.read(`tls/${ca}.pem`)).join(""));
  };
  install("old", "old-ca");
  const flags = serverFlags("live");
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]), {
    flags: [...flags, "--allow=gateway=old", "--allow=gateway=new"],
  });
  const translog = await startTranslog(site, {
    flags: [...flags, "--allow=reader=*", "--http=127.0.0.1:0"],
  });
  const relay = await startRelay(site, approvals);
  const gateway = await startGateway(
    site,
    site.config({ approvals: { url: relay.url, tls: clientConfig("live") } }),
    { flags: [...flags, "--http-listen=127.0.0.1:0"], tls: clientCredentials(site, "old") },
  );
  const fronts = [(await httpGateway(site, gateway.child)).url, await httpUrlOf(translog)];
  const refund = () => gateway.agent.call(REFUND, ARGS, site.approve(ARGS));
  assertAnswer(await refund(), "executed");

  /** Whether each port takes a new connection from a client that trusts only `ca`. */
  const accept = (name: string, ca: string) =>
    Promise.all([
      ...[approvals, translog, gateway].map(({ address }) => {
        const rpc = new RpcClient(address, clientCredentials(site, name, ca));
        return succeeds(health(rpc)).finally(() => rpc.channel.close());
      }),
      ...fronts.map((url) => succeeds(httpsStatus(site, url, ca, name))),
    ]);
  const untilAccept = (name: string, ca: string, expected: boolean[]) =>
    until(`the ports answer ${name} with ${expected}`, async () => {
      const answers = await accept(name, ca);
      return isDeepStrictEqual(answers, expected) || sleep(200, false);
    });
  assert.deepEqual(await accept("new", "new-ca"), [false, false, false, false, false]);

  install("new", "old-ca", "new-ca");
  await untilAccept("old", "new-ca", [true, true, true, true, true]);
  install("new", "new-ca");
  // The log's HTTP port is for outsiders, and asks for no certificate.
  await untilAccept("old", "new-ca", [false, false, false, false, true]);
  assert.deepEqual(await accept("new", "new-ca"), [true, true, true, true, true]);
  // Makes the gateway connect afresh, as a client under the new CA.
  relay.pointAt(approvals);
  await until("a refund runs", async () => (await refund()).status === "executed");
});

test("with --optional-client-cert a token is enough, and with --trust-proxy MCP is plain", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "gateway");
  const flags = [...serverFlags("gateway"), "--optional-client-cert", "--http-listen=127.0.0.1:0"];
  const launch = { flags, tls: clientCredentials(site) };
  const { agent, rpc, child } = await startGateway(site, site.config(), launch);
  assertAnswer(await agent.call("echo", {}), "executed");
  await assert.rejects(grpcAgent(rpc, { grant: site.grant }).call("echo", {}), {
    code: status.UNAUTHENTICATED,
  });
  const front = await httpGateway(site, child);
  const client = await front.connect({ tls: { ca: site.read("tls/ca.pem") } });
  assertAnswer(await client.call("echo", {}), "executed");

  const proxied = await startGateway(site, site.config(), { flags: [...flags, "--trust-proxy"] });
  const plain = await httpGateway(site, proxied.child);
  assert.match(plain.url, /^http:/);
  assertAnswer(await (await plain.connect()).call("echo", {}), "executed");
});

test("no service listens beyond loopback without mutual TLS", async (t) => {
  const workspace = emptyWorkspace(t);
  // None of these files exists, so a service that missed the address would still not listen.
  const services: [ServiceName, ...string[]][] = [
    ["custody-gateway", "--config=gateway.json"],
    ["custody-approvals", "--config=approvals.json"],
    ["custody-translog", "--dir=translog", "--key=log.key"],
    ["custody-verifier", "--issuer-key=gateway.pub"],
  ];
  for (const [name, ...required] of services) {
    const run = (...flags: string[]) =>
      workspace.spawn({ command: programPath(name), args: [...required, ...flags] }).finish();
    const needsTls = /is not a loopback address, so it needs mutual TLS/;
    assertError(await run("--listen=0.0.0.0:0"), needsTls);
    assertError(await run("--listen=[::]:0"), needsTls);
    assertError(await run("--listen=127.0.0.1:0", "--metrics-listen=0.0.0.0:0"), needsTls);
    assertError(
      await run("--listen=0.0.0.0:0", "--tls-cert=a.pem", "--tls-key=a.key"),
      /--tls-client-ca/,
    );
  }
});

test("a gateway does not call beyond loopback without mutual TLS", async (t) => {
  const site = new TestSite(t);
  // Not a loopback address, yet it could lead only to this test's own port.
  const url = `grpc://0.0.0.0:${(await startRelay(site)).port}`;
  await assert.rejects(
    site.serveStdio({ approvals: { url } }),
    /approvals.url is not a loopback address, so approvals.tls must/,
  );
  await assert.rejects(
    site.serveStdio({ logFile: undefined, log: remoteLog(url) }),
    /log.url is not a loopback address, so log.tls must/,
  );
});
