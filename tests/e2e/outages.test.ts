import assert from "node:assert/strict";
import { test } from "node:test";
import { status } from "@grpc/grpc-js";
import {
  AGENT_TOKEN,
  approvalsConfig,
  type Config,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { metric } from "./support/probes.ts";
import { silence, startMeddler, startRelay } from "./support/proxies.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const RULES = approvalsConfig([REFUND_RULE]);
/** For RPCs that are meant to time out. It leaves ample time for those that are not. */
const timeoutMs = 1500;

function withLog(site: TestSite, url: string, changes: Config = {}): Config {
  return site.config({ logFile: undefined, log: { ...remoteLog(url), timeoutMs, ...changes } });
}

test("while the log is down, a plain call is log-pending and a precommitted one is withheld", async (t) => {
  const site = new TestSite(t);
  const translog = await startTranslog(site);
  const relay = await startRelay(site, translog);
  const gateway = await startGateway(site, withLog(site, relay.url));
  assert.equal((await gateway.agent.call("echo", {})).logPending, false);
  relay.pointAt(undefined);
  await translog.child.stop("SIGKILL");

  const approval = site.approve(ARGS);
  const [plain, refund] = await Promise.all([
    gateway.agent.call("echo", {}),
    gateway.agent.call(REFUND, ARGS, approval),
  ]);
  assertAnswer(plain, "executed");
  assertAnswer(refund, "withheld", /^the log did not commit the authorization/);
  assert.deepEqual([plain.logPending, refund.logPending], [true, true]);
  assert.equal(JSON.parse(plain.raw)._meta["agent-custody/log-pending"], true);
  const fetched = gateway.rpc.call(
    "GatewayService/GetReceipt",
    { receiptId: plain.receiptId },
    { token: AGENT_TOKEN },
  );
  await assert.rejects(fetched, { code: status.NOT_FOUND });

  relay.pointAt(await startTranslog(site));
  await until("the waiting receipts are filed", () => receiptIds(site).length === 3);
  assert.equal(await metric(gateway, "custody_gateway_outbox_receipts"), 0);
  assertAnswer(await gateway.agent.call(REFUND, ARGS, approval), "executed");
  await site.assertVerified(4, TRUST_WITH_LOG);
});

test("a log-pending receipt survives kill -9, and the next gateway files it", async (t) => {
  const site = new TestSite(t);
  const relay = await startRelay(site);
  const first = await startGateway(site, withLog(site, relay.url, { timeoutMs: 100 }));
  const answer = await first.agent.call("echo", {});
  assert.equal(answer.logPending, true);
  await first.child.stop("SIGKILL");

  relay.pointAt(await startTranslog(site));
  await startGateway(site, withLog(site, relay.url));
  assert.equal(readReceipt(site, answer.receiptId).execution.status, "executed");
  await site.assertVerified(1, TRUST_WITH_LOG);
});

test("an append whose answer is lost is retried without a second leaf", async (t) => {
  const site = new TestSite(t);
  const translog = await startTranslog(site);
  let losing = true;
  const url = await startMeddler(site, "TranslogService", translog, async (_, forward) => {
    const response = await forward();
    if (losing) throw new Error("the answer was lost");
    return response;
  });
  const { agent } = await startGateway(site, withLog(site, url));
  assert.equal((await agent.call("echo", {})).logPending, true);
  losing = false;
  await until("the receipt is filed", () => receiptIds(site).length === 1);
  assert.equal((await translog.rpc.call("TranslogService/GetHead", {})).treeSize, 1);
  await site.assertVerified(1, TRUST_WITH_LOG);
});

for (const [what, changes] of [
  ["signs with another key than the pinned one", { keys: ["keys/principal.pub"] }],
  ["has another id than the pinned one", { logId: "another-log" }],
] as const) {
  test(`a log that ${what} is not believed`, async (t) => {
    const site = new TestSite(t);
    const { url } = await startTranslog(site);
    const { agent } = await startGateway(site, withLog(site, url, changes));
    assertAnswer(
      await agent.call(REFUND, ARGS, site.approve(ARGS)),
      "withheld",
      /tree head was refused/,
    );
    assert.deepEqual([site.forwarded(), receiptIds(site)], [[], []]);
  });
}

test("a log that answers with the proof of another leaf is not believed", async (t) => {
  const site = new TestSite(t);
  let firstAnswer: object | undefined;
  const url = await startMeddler(
    site,
    "TranslogService",
    await startTranslog(site),
    async (_, forward) => {
      firstAnswer ??= await forward();
      return firstAnswer;
    },
  );
  const { agent } = await startGateway(site, withLog(site, url));
  assert.equal((await agent.call("echo", {})).logPending, false);
  assertAnswer(
    await agent.call(REFUND, ARGS, site.approve(ARGS)),
    "withheld",
    /proof does not put the leaf/,
  );
});

test("while the approvals service is down nothing protected runs, and afterwards the approval works", async (t) => {
  const site = new TestSite(t);
  const service = await startApprovals(site, RULES);
  const relay = await startRelay(site, service);
  const agent = await site.serveStdio({ mode: "observe", approvals: { url: relay.url } });
  relay.pointAt(undefined);
  await service.child.stop("SIGKILL");
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "denied", /the approvals service/);
  assert.deepEqual(site.forwarded(), []);

  relay.pointAt(await startApprovals(site, RULES));
  await until(
    "the refund runs",
    async () => (await agent.call(REFUND, ARGS, approval)).status === "executed",
  );
  await site.assertVerified(receiptIds(site).length);
});

test("a consume whose answer is lost withholds the call, and the approval stays spent", async (t) => {
  const site = new TestSite(t);
  const service = await startApprovals(site, RULES);
  let consumes = 0;
  const url = await startMeddler(site, "ApprovalsService", service, async (method, forward) => {
    const response = await forward();
    return method.endsWith("Consume") && ++consumes === 1 ? silence() : response;
  });
  const agent = await site.serveStdio({ approvals: { url, timeoutMs } });
  const approval = site.approve(ARGS);
  assertAnswer(
    await agent.call(REFUND, ARGS, approval),
    "withheld",
    /^approval could not be consumed/,
  );
  assert.equal(consumes, 1, "a consume is never retried");
  assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", /already been used/);
  assert.deepEqual(site.forwarded(), []);
  await site.assertVerified(2);
});

test("an approvals replica with a store of its own cannot spend an approval again", async (t) => {
  const site = new TestSite(t);
  const relay = await startRelay(site, await startApprovals(site, RULES));
  const agent = await site.serveStdio({ approvals: { url: relay.url } });
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");

  relay.pointAt(await startApprovals(site, { ...RULES, usedDir: "another-store" }));
  const answer = await until("the replica is reached", async () => {
    const replay = await agent.call(REFUND, ARGS, approval);
    return replay.status === "denied" ? undefined : replay;
  });
  assertAnswer(answer, "withheld", /store/);
  assert.equal(site.forwarded().length, 1);
});
