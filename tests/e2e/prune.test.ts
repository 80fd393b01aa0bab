// `approvals prune`, and the horizon that keeps a pruned approval from running again.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { approvalsConfig, startApprovals } from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf } from "../../examples/lib/envelope.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { sha256, window } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { BOTH, Terminal, waitingId, withRequests } from "./support/requests.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

const USED = "approvals-used";
const PRUNED = /issued before .* has been pruned/;

function markers(site: TestSite): string[] {
  return readdirSync(site.path(USED)).filter((name) => name.endsWith(".json"));
}

/** Leaves the marker of a use of `approval` just after its issue. */
function markSpent(site: TestSite, approval: Envelope): void {
  const { approvalId, issuedAt } = payloadOf<{ approvalId: string; issuedAt: string }>(approval);
  const marker = { approvalId, receiptId: crypto.randomUUID(), consumedAt: issuedAt };
  site.write(`${USED}/${sha256(approvalId).toString("hex")}.json`, `${JSON.stringify(marker)}\n`);
}

function freshApproval(site: TestSite, args: Record<string, unknown> = ARGS): Envelope {
  return site.approve(args, window(0, 600));
}

test("by default prune removes only what has outlived the cap, which raising the cap cannot revive", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const agent = await site.serveStdio();
  const [recent, unspent] = [site.approve(ARGS), site.approve(ARGS, window(-800, 100))];
  assertAnswer(await agent.call(REFUND, ARGS, recent), "executed");
  const old = site.approve(ARGS, window(-1000, 1000));
  markSpent(site, old);
  site.write(`${USED}/${"0".repeat(64)}.json`, "");
  site.write(`${USED}/notes.txt`, "not a marker");

  const store = site.read(`${USED}/.store`);
  assert.match(await terminal.output("prune", "--dry-run"), /^would remove 1 markers? and keep 2/);
  assert.deepEqual([markers(site).length, site.read(`${USED}/.store`)], [3, store]);
  assert.match(await terminal.output("prune"), /^removed 1 markers? and kept 2/);
  assert.deepEqual([markers(site).length, site.has(`${USED}/notes.txt`)], [2, true]);
  assertAnswer(await agent.call(REFUND, ARGS, recent), "withheld", /already been used/);
  assertAnswer(await agent.call(REFUND, ARGS, unspent), "executed");

  const approvals = { ...approvalsConfig([REFUND_RULE]), maxLifetimeSeconds: 86_400 };
  const lenient = await site.serveStdio({ approvals });
  await terminal.output("prune");
  assertAnswer(await lenient.call(REFUND, ARGS, old), "withheld", PRUNED);
  assert.equal(site.forwarded().length, 2);
  await site.assertVerified(4);
});

test("the horizon only rises, never passes the present, and binds a running service", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site, "--config=approvals.json");
  const { url } = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  const agent = await site.serveStdio({ approvals: { url } });
  const [spent, unspent] = [site.approve(ARGS), site.approve(ARGS)];
  assertAnswer(await agent.call(REFUND, ARGS, spent), "executed");
  for (const time of [window(0, 60).expiresAt, "yesterday"]) {
    assertError(await terminal.run("prune", `--before=${time}`), /a time in the past/);
  }

  await terminal.output("prune", "--before=now");
  const { horizon } = JSON.parse(site.read(`${USED}/.store`));
  assert.deepEqual(markers(site), []);
  assert.ok((await terminal.output("prune", "--before=2020-01-01")).includes(horizon));
  for (const approval of [spent, unspent]) {
    assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", PRUNED);
  }
  assertAnswer(await agent.call(REFUND, ARGS, freshApproval(site)), "executed");
});

test("replays that race with prunes never run", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const agents = [await site.serveStdio(), await site.serveStdio()];
  const calls = Array.from({ length: 20 }, (_, amount) => {
    const args = { ...ARGS, amount };
    return [args, site.approve(args)] as const;
  });
  const replayAll = () =>
    Promise.all(agents.flatMap((agent) => calls.map((call) => agent.call(REFUND, ...call))));
  await replayAll();
  assert.equal(site.forwarded().length, calls.length);

  let prunes = 0;
  const pruning = async () => {
    for (; prunes < 10; prunes++) await terminal.output("prune", "--before=now");
  };
  await Promise.all([
    pruning(),
    pruning(),
    until("the prunes are done", async () => (await replayAll()) && prunes >= 10),
  ]);
  await replayAll();
  assert.equal(site.forwarded().length, calls.length);
});

test("a request whose approval falls behind the horizon asks again, and warns of no run", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const agent = await site.serveStdio(withRequests());
  await terminal.approve(waitingId(await agent.call(REFUND, ARGS)), ...BOTH);
  await terminal.output("prune", "--before=now");
  assertAnswer(await agent.call(REFUND, ARGS), "withheld", PRUNED);

  const id = waitingId(await agent.call(REFUND, ARGS));
  assert.deepEqual((await terminal.show(id)).ranBefore, []);
  await terminal.approve(id, ...BOTH);
  assertAnswer(await agent.call(REFUND, ARGS), "executed");
});

test("--before now replaces a lost store with one that refuses all earlier approvals", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const approval = site.approve(ARGS);
  const before = await site.serveStdio();
  assertAnswer(await before.call(REFUND, ARGS, approval), "executed");
  await before.close();
  site.remove(USED);

  assertError(await terminal.run("prune"), /does not exist.*--before now/);
  await terminal.output("prune", "--before=now");
  assertError(await site.cli("gateway", "--config=gateway.json"), /spent-store/);
  site.remove("receipts/journal/spent-store");
  const after = await site.serveStdio();
  assertAnswer(await after.call(REFUND, ARGS, approval), "withheld", PRUNED);
  assertAnswer(await after.call(REFUND, ARGS, freshApproval(site)), "executed");
});

test("a call that a crash cut off is not reported as unsent once its marker is pruned", async (t) => {
  const site = new TestSite(t);
  const args = { ...ARGS, waitFor: "never" };
  const doomed = await site.serveStdio();
  const cutOff = assert.rejects(doomed.call(REFUND, args, site.approve(args)));
  await site.untilForwarded(1);
  await doomed.child.stop("SIGKILL");
  await cutOff;
  await new Terminal(site).output("prune", "--before=now");

  await site.serveStdio();
  assert.deepEqual(
    receiptIds(site).map((id) => readReceipt(site, id).execution.status),
    ["error"],
  );
  await site.assertVerified(1);
});
