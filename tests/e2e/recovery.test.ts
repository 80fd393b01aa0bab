import assert from "node:assert/strict";
import { test } from "node:test";
import type { Answer } from "../../examples/lib/agent.ts";
import {
  approvalsConfig,
  type Config,
  remoteLog,
  startApprovals,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { readBundle, readReceipt, receiptFile, receiptIds } from "../../examples/lib/receipts.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { inParallel, until } from "../../examples/lib/wait.ts";
import { silence, startMeddler } from "./support/proxies.ts";
import { ARGS, assertAnswer, TestSite, TRUST_WITH_LOG_FILE } from "./support/site.ts";

const HELD = { ...ARGS, waitFor: "never" };

for (const remote of [false, true]) {
  const form = remote ? "with remote services" : "embedded";
  const trust = remote ? TRUST_WITH_LOG : TRUST_WITH_LOG_FILE;

  /** Starts whatever must outlive a gateway, and returns the config changes that point at it. */
  const backEnd = async (site: TestSite): Promise<Config> =>
    remote
      ? {
          approvals: { url: (await startApprovals(site, approvalsConfig([REFUND_RULE]))).url },
          logFile: undefined,
          log: remoteLog((await startTranslog(site)).url),
        }
      : {};

  test(`${form}: calls cut off by kill -9 get one receipt each, outcome unknown, and are not sent again`, async (t) => {
    const site = new TestSite(t);
    const changes = await backEnd(site);
    const doomed = await site.serveStdio(changes);
    const approval = site.approve(HELD);
    const cutOff = Promise.allSettled([
      doomed.call(REFUND, HELD, approval),
      doomed.call("echo", HELD),
    ]);
    await site.untilForwarded(2);
    await doomed.child.stop("SIGKILL");
    await cutOff;
    assert.deepEqual(receiptIds(site), []);

    const [agent] = await Promise.all([site.serveStdio(changes), site.serveStdio(changes)]);
    for (const { _meta } of site.forwarded()) {
      const { execution } = readReceipt(site, String(_meta?.["agent-custody/receipt"]));
      assert.equal(execution.status, "error");
      assert.match(execution.error ?? "", /the outcome is unknown/);
    }
    assertAnswer(await agent.call(REFUND, HELD, approval), "withheld", /already been used/);
    assert.equal(site.forwarded().length, 2);
    await site.assertVerified(3, trust);
  });

  test(`${form}: after kill -9 under load, every forwarded call has its receipt and none runs twice`, async (t) => {
    const site = new TestSite(t);
    const changes = await backEnd(site);
    const calls = Array.from({ length: 200 }, (_, amount) => ({ ...ARGS, amount })).map((args) => ({
      args,
      approval: site.approve(args),
    }));
    const doomed = await site.serveStdio(changes);
    const answered: Answer[] = [];
    await assert.rejects(
      inParallel(calls, 32, async ({ args, approval }) => {
        if (answered.push(await doomed.call(REFUND, args, approval)) === 60)
          doomed.child.stop("SIGKILL");
      }),
      /ended without answering/,
    );

    const agent = await site.serveStdio(changes);
    await inParallel(calls, 32, ({ args, approval }) => agent.call(REFUND, args, approval));
    const forwarded = site.forwarded();
    assert.equal(new Set(forwarded.map((call) => call.arguments.amount)).size, forwarded.length);
    const statusOf = (id: unknown) => readReceipt(site, String(id)).execution.status;
    for (const { receiptId } of answered) assert.equal(statusOf(receiptId), "executed");
    for (const { _meta } of forwarded)
      assert.match(statusOf(_meta?.["agent-custody/receipt"]), /executed|error/);
    await site.assertVerified(receiptIds(site).length, trust);
  });

  test(`${form}: a receipt file lost in a crash is written again`, async (t) => {
    const site = new TestSite(t);
    const changes = await backEnd(site);
    const doomed = await site.serveStdio(changes);
    const { receiptId } = await doomed.call(REFUND, ARGS, site.approve(ARGS));
    const { envelope } = readBundle(site, receiptId);
    await doomed.child.stop("SIGKILL");
    site.write(receiptFile(receiptId), "");

    await site.serveStdio(changes);
    assert.deepEqual(readBundle(site, receiptId).envelope, envelope);
    await site.assertVerified(1, trust);
  });
}

test("a call killed before its approval was spent is withheld, and the approval still works", async (t) => {
  const site = new TestSite(t);
  const service = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  let consuming = false;
  const url = await startMeddler(site, "ApprovalsService", service, (method, forward) => {
    consuming = method.endsWith("Consume");
    return consuming ? silence() : forward();
  });
  const doomed = await site.serveStdio({ approvals: { url } });
  const approval = site.approve(ARGS);
  const cutOff = assert.rejects(doomed.call(REFUND, ARGS, approval));
  await until("the gateway asks to consume", () => consuming);
  await doomed.child.stop("SIGKILL");
  await cutOff;

  const agent = await site.serveStdio({ approvals: { url: service.url } });
  assert.deepEqual(
    receiptIds(site).map((id) => readReceipt(site, id).execution.status),
    ["withheld"],
  );
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
  await site.assertVerified(2);
});

test("a starting gateway leaves a live one's calls alone", async (t) => {
  const site = new TestSite(t);
  const first = await site.serveStdio();
  const underWay = first.call("echo", { waitFor: "go" });
  await site.untilForwarded(1);
  await site.serveStdio();
  assert.deepEqual(receiptIds(site), []);
  site.write("go", "");
  assertAnswer(await underWay, "executed");
  await site.assertVerified(1);
});

test("a log line torn by a crash is dropped, and the log grows on from the last whole one", async (t) => {
  const site = new TestSite(t);
  const first = await site.serveStdio();
  await first.call("echo", {});
  await first.close();
  site.write("log.jsonl", `${site.read("log.jsonl")}"{\\"payload`);
  assertAnswer(await (await site.serveStdio()).call("echo", {}), "executed");
  await site.assertVerified(2);
});
