import assert from "node:assert/strict";
import { test } from "node:test";
import { credentials, status } from "@grpc/grpc-js";
import {
  approvalsConfig,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  startVerifier,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { programPath, type ServiceName } from "../../examples/lib/repository.ts";
import { RpcClient } from "../../examples/lib/rpc.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import {
  clientConfig,
  clientCredentials,
  issueCertificates,
  serverFlags,
} from "./support/certificates.ts";
import { health } from "./support/probes.ts";
import { startRelay } from "./support/proxies.ts";
import { ARGS, assertAnswer, assertError, emptyWorkspace, TestSite } from "./support/site.ts";

test("a refund runs through services that accept only clients with their CA's certificate", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "service", "gateway");
  await issueCertificates(site, "other-ca", "outsider");
  const launch = { flags: serverFlags("service"), tls: clientCredentials(site, "gateway") };
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]), launch);
  const translog = await startTranslog(site, launch);
  const verifier = await startVerifier(site, launch);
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
    flags: serverFlags("service"),
  });
  const approvals = { url, timeoutMs: 500, tls: clientConfig("gateway", "other-ca") };
  await assert.rejects(site.serveStdio({ approvals }), /error: the approvals service at/);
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
