import assert from "node:assert/strict";
import { test } from "node:test";
import { status } from "@grpc/grpc-js";
import { grpcAgent, jsonBytes } from "../../examples/lib/agent.ts";
import {
  AGENT_TOKEN,
  approvalsConfig,
  deploy,
  startApprovals,
  startGateway,
  startTranslog,
  startVerifier,
  TRUST,
} from "../../examples/lib/deployment.ts";
import type { Methods } from "../../examples/lib/messages.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import type { Service } from "../../examples/lib/service.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { fileContaining, health, listServices, metric } from "./support/probes.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

interface Subject {
  api: string;
  start(site: TestSite): Promise<Service>;
  /** A method that succeeds on a fresh service. */
  method: keyof Methods;
  request?: object;
}

const SUBJECTS: Subject[] = [
  {
    api: "GatewayService",
    start: (site) => startGateway(site, site.config()),
    method: "GatewayService/ListTools",
  },
  {
    api: "ApprovalsService",
    start: (site) => startApprovals(site, approvalsConfig([REFUND_RULE])),
    method: "ApprovalsService/GetRules",
  },
  {
    api: "TranslogService",
    start: (site) => startTranslog(site),
    method: "TranslogService/GetHead",
  },
  {
    api: "VerifierService",
    start: (site) => startVerifier(site),
    method: "VerifierService/Verify",
    request: { bundle: jsonBytes({ envelope: {}, treeHead: {}, inclusion: {} }) },
  },
];

for (const { api, start, method, request = {} } of SUBJECTS) {
  const name = method.slice(api.length + 1);
  const call = ({ rpc }: Service, timeoutMs?: number) =>
    rpc.call(method, request, { token: AGENT_TOKEN, timeoutMs });

  test(`${api} reports health, describes itself and counts its RPCs`, async (t) => {
    const service = await start(new TestSite(t));
    assert.equal(await health(service.rpc), "SERVING");
    assert.ok((await listServices(service.rpc)).includes(`agent_custody.v1.${api}`));
    assert.ok(
      (await fileContaining(service.rpc, `agent_custody.v1.${api}`)).includes(`${name}Request`),
    );
    await call(service);
    await call(service);
    assert.equal(
      await metric(service, "custody_rpc_requests_total", { method: name, code: "OK" }),
      2,
    );
    assert.equal(await metric(service, "custody_rpc_duration_seconds_count", { method: name }), 2);
  });

  test(`${api} serves on after an RPC outlives its deadline`, async (t) => {
    const service = await start(new TestSite(t));
    await call(service);
    service.child.process.kill("SIGSTOP");
    await until("it is stopped", () => service.child.status("State").startsWith("T"));
    await assert.rejects(call(service, 50), { code: status.DEADLINE_EXCEEDED });
    service.child.process.kill("SIGCONT");
    await call(service);
    assert.equal(await health(service.rpc), "SERVING");
  });

  test(`${api} exits with 0 on SIGTERM under load, having answered or turned away every RPC`, async (t) => {
    const service = await start(new TestSite(t));
    await call(service);
    const outcomes = Array.from({ length: 100 }, () =>
      call(service).then(
        () => status.OK,
        (error) => error.code,
      ),
    );
    await outcomes[0];
    assert.equal(await service.child.stop(), 0);
    // gRPC itself cancels an RPC that arrives as the server shuts down.
    const orderly = [status.OK, status.UNAVAILABLE, status.CANCELLED];
    assert.deepEqual(
      (await Promise.all(outcomes)).filter((code) => !orderly.includes(code)),
      [],
    );
  });
}

test("a draining gateway turns new calls away, and finishes the one under way", async (t) => {
  const site = new TestSite(t);
  const { agent, child, rpc } = await startGateway(site, site.config());
  const underWay = agent.call("echo", { waitFor: "go" });
  await site.untilForwarded(1);
  const exit = child.stop();
  await until("it reports the drain", async () => (await health(rpc)) === "NOT_SERVING");
  await assert.rejects(agent.call("echo", {}), { code: status.UNAVAILABLE });
  site.write("go", "");
  assertAnswer(await underWay, "executed");
  assert.equal(await exit, 0);
  await site.assertVerified(1);
});

test("a call whose deadline passes still runs to its receipt", async (t) => {
  const site = new TestSite(t);
  const { rpc } = await startGateway(site, site.config());
  const impatient = grpcAgent(rpc, { token: AGENT_TOKEN, timeoutMs: 1000 });
  await assert.rejects(impatient.call("echo", { waitFor: "go" }), {
    code: status.DEADLINE_EXCEEDED,
  });
  await site.untilForwarded(1);
  site.write("go", "");
  const id = await until("the receipt is written", () => receiptIds(site)[0]);
  assert.equal(readReceipt(site, id).execution.status, "executed");
});

test("the metrics count calls by status and the log's leaves", async (t) => {
  const site = new TestSite(t);
  const { gateway, translog } = await deploy(site, site.config());
  const approval = site.approve(ARGS);
  for (const offered of [undefined, undefined, approval, approval])
    await gateway.agent.call(REFUND, ARGS, offered);
  for (const [outcome, count] of Object.entries({
    denied: 2,
    executed: 1,
    withheld: 1,
    error: 0,
  })) {
    assert.equal(await metric(gateway, "custody_gateway_calls_total", { status: outcome }), count);
  }
  const { treeSize } = await translog.rpc.call("TranslogService/GetHead", {});
  assert.equal(await metric(translog, "custody_log_leaves"), treeSize);
});

test("a service does not share a port that is taken", async (t) => {
  const site = new TestSite(t);
  const { address } = await startVerifier(site);
  const args = [...TRUST, `--listen=${address}`, "--metrics-listen=127.0.0.1:0"];
  assertError(
    await site.spawn({ command: programPath("custody-verifier"), args }).finish(),
    /cannot listen on/,
  );
});
