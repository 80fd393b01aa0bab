import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type Config,
  remoteLog,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { type Receipt, readReceipt } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { httpLogConfig, LOG_ENV, relay, startHttpLog, startStub } from "./support/http.ts";
import { startMeddler, startRelay } from "./support/proxies.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

/** Starts a log that turns appends away while `down` says so, and returns its `log` entry. */
type StartLog = (site: TestSite, down: () => boolean) => Promise<Config>;

const LOGS: Record<string, StartLog> = {
  async "custody-translog"(site, down) {
    const url = await startMeddler(
      site,
      "TranslogService",
      await startTranslog(site),
      (_, forward) => (down() ? Promise.reject(new Error("the log is down")) : forward()),
    );
    return remoteLog(url);
  },
  async "the HTTP log"(site, down) {
    const log = await startHttpLog(site, ["--hash-only"]);
    const front = await startStub(site, (request, body) =>
      down() ? { status: 503 } : relay(log, request, body),
    );
    return httpLogConfig(front.url).log as Config;
  },
};

function strict(log: Config): Config {
  return {
    strict: true,
    precommit: undefined,
    logFile: undefined,
    log: { hashOnly: true, ...log },
  };
}

for (const [name, startLog] of Object.entries(LOGS)) {
  test(`${name}: a strict gateway precommits every call that it forwards, and says so`, async (t) => {
    const site = new TestSite(t);
    const facts = [{ name: "record", tool: "lookup", args: {}, forTools: ["echo"] }];
    const agent = await site.serveStdio(
      { ...strict(await startLog(site, () => false)), facts },
      LOG_ENV,
    );
    for (const { receiptId } of [
      await agent.call("echo", {}),
      await agent.call("throw", {}),
      await agent.call(REFUND, ARGS, site.approve(ARGS)),
    ]) {
      const { issuer, authorization } = readReceipt(site, receiptId);
      assert.equal(issuer.strict, true);
      assert.ok(authorization);
      assert.deepEqual(
        payloadOf<{ predicate: Receipt }>(authorization.envelope).predicate.issuer,
        issuer,
      );
    }
    const denied = readReceipt(site, (await agent.call(REFUND, ARGS)).receiptId);
    assert.deepEqual([denied.issuer.strict, denied.authorization], [true, undefined]);
    await site.assertVerified(4, [...TRUST_WITH_LOG, "--require-strict"]);
  });

  test(`${name}: while it is down a strict gateway forwards nothing, even in observe mode`, async (t) => {
    const site = new TestSite(t);
    site.write("policy.cedar", "forbid (principal, action, resource);");
    let down = false;
    const agent = await site.serveStdio(
      { ...strict(await startLog(site, () => down)), mode: "observe" },
      LOG_ENV,
    );
    const observed = await agent.call("echo", {});
    assertAnswer(observed, "executed");
    assert.ok(readReceipt(site, observed.receiptId).authorization);
    down = true;
    assertAnswer(await agent.call("echo", {}), "withheld");
    assert.equal(site.forwarded().length, 1);
  });

  test(`${name}: a log that fails after the forward does not hide the result`, async (t) => {
    const site = new TestSite(t);
    const agent = await site.serveStdio(
      strict(await startLog(site, () => site.has("go"))),
      LOG_ENV,
    );
    const answer = agent.call("echo", { waitFor: "go" });
    await site.untilForwarded(1);
    site.write("go", "");
    assertAnswer(await answer, "executed");
    assert.equal((await answer).logPending, true);
  });
}

test("strict needs a remote log with pinned keys, which gets only hashes", async (t) => {
  const site = new TestSite(t);
  const log = remoteLog((await startRelay(site)).url);
  for (const [changes, message] of [
    [{ strict: true }, /strict/],
    [strict({ ...log, hashOnly: false }), /hashOnly/],
    [strict({ ...log, keys: undefined }), /log.keys/],
    [strict({ url: (await startStub(site, () => undefined)).url }), /log.keys/],
  ] as const) {
    await assert.rejects(site.serveStdio(changes), message);
  }
});
