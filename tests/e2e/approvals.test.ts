import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import {
  AGENT,
  approvalsConfig,
  PRINCIPAL,
  startApprovals,
} from "../../examples/lib/deployment.ts";
import { payloadOf, tamperedWith } from "../../examples/lib/envelope.ts";
import { readBundle, readReceipt } from "../../examples/lib/receipts.ts";
import { canonical, Key, sha256, window } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { leafHash, rootOf } from "./support/merkle.ts";
import { ARGS, assertAnswer, FORMS, TestSite } from "./support/site.ts";

function markerOf(approvalId: string): string {
  return `approvals-used/${sha256(approvalId.toLowerCase()).toString("hex")}.json`;
}

for (const form of FORMS) {
  test(`${form.name}: an approved call runs once, and its replay never, even after a restart`, async (t) => {
    const site = new TestSite(t);
    const approvalId = randomUUID();
    const approval = site.approve(ARGS, { approvalId });
    const first = await form.start(site);
    const ran = await first.agent.call(REFUND, ARGS, approval);
    assertAnswer(ran, "executed");
    const used = new RegExp(
      `^approval could not be consumed: approval ${approvalId} has already been used$`,
      "i",
    );
    const replay = await first.agent.call(REFUND, ARGS, approval);
    assertAnswer(replay, "withheld", used);
    assert.equal(readReceipt(site, replay.receiptId).authorization, undefined);
    await first.stop();

    const { agent } = await form.start(site);
    assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", used);
    const respelt = site.approve(ARGS, { approvalId: approvalId.toUpperCase() });
    assertAnswer(await agent.call(REFUND, ARGS, respelt), "withheld", used);

    assert.deepEqual(
      site.forwarded().map((call) => call.arguments),
      [ARGS],
    );
    const marker = JSON.parse(site.read(markerOf(approvalId)));
    assert.deepEqual(Object.keys(marker), ["approvalId", "receiptId", "consumedAt"]);
    assert.equal(marker.receiptId, ran.receiptId);
    assert.equal(statSync(site.path(markerOf(approvalId))).mode & 0o777, 0o600);
    await site.assertVerified(4, form.trust);
  });

  test(`${form.name}: an approval that is not for exactly this call, now, is denied with a receipt`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site);
    const { approver, principal, gateway } = site.keys;
    const good = site.approve(ARGS);
    const signedBy = (...keys: Key[]) => site.approve(ARGS, {}, keys);
    const tooFew = "approval requires 2 distinct trusted signatures";
    const cases: [args: object, approval: object | undefined, error: string][] = [
      [ARGS, undefined, "malformed approval envelope"],
      [{ ...ARGS, approved: true }, undefined, "malformed approval envelope"],
      [ARGS, { ...good, note: "extra" }, "malformed approval envelope"],
      [ARGS, site.grant, "malformed approval envelope"],
      [ARGS, signedBy(approver), tooFew],
      [ARGS, signedBy(approver, approver), tooFew],
      [ARGS, signedBy(approver, principal, gateway, new Key()), tooFew],
      [{ ...ARGS, amount: 9 }, tamperedWith(good, '"amount":2500', '"amount":9'), tooFew],
      [{ ...ARGS, amount: 2501 }, good, "approval argsDigest does not match this call"],
      [{ ...ARGS, note: "" }, good, "approval argsDigest does not match this call"],
      [{ ...ARGS, amount: 25.5 }, good, "invalid approval: "],
      [{ ...ARGS, customer_id: "" }, good, "invalid approval: "],
      [ARGS, site.approve(ARGS, { approvalId: "1" }), "invalid approval: "],
      [ARGS, site.approve(ARGS, { principal: "other" }), "approval principal does not match"],
      [ARGS, site.approve(ARGS, { agent: "other" }), "approval agent does not match"],
      [ARGS, site.approve(ARGS, { tool: "echo" }), "approval tool does not match"],
      [ARGS, site.approve(ARGS, { fields: {} }), "approval beneficiary does not match"],
      [ARGS, site.approve(ARGS, window(0, 901)), "approval lifetime exceeds the maximum of 900"],
      [ARGS, site.approve(ARGS, window(300, 600)), "approval is not yet valid"],
      [ARGS, site.approve(ARGS, window(-60, 0)), "approval has expired"],
    ];
    for (const [args, approval, error] of cases) {
      const answer = await agent.call(REFUND, args, approval);
      assertAnswer(answer, "denied", new RegExp(`^approval rejected: ${error}`));
      assert.equal(readReceipt(site, answer.receiptId).approval?.status, "denied");
    }
    assert.deepEqual(site.forwarded(), []);
    assertAnswer(await agent.call(REFUND, ARGS, good), "executed");
    await site.assertVerified(cases.length + 1, form.trust);
  });

  test(`${form.name}: a "*" rule covers every tool, and a rule that names one wins`, async (t) => {
    const site = new TestSite(t);
    const approvals = approvalsConfig([{ tool: "*" }, REFUND_RULE]);
    const { agent } = await form.start(site, { approvals });
    const one = [site.keys.approver];
    assertAnswer(await agent.call("echo", {}), "denied", /^approval rejected/);
    assertAnswer(await agent.call("echo", {}, site.approve({}, { tool: "echo" }, one)), "executed");
    assertAnswer(
      await agent.call(REFUND, ARGS, site.approve(ARGS, {}, one)),
      "denied",
      /requires 2/,
    );
  });
}

test("a receipt keeps only trusted signatures, and the upstream never sees the approval", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const approval = site.approve(ARGS);
  const { receiptId } = await agent.call(REFUND, ARGS, new Key().sign(approval));

  const record = readReceipt(site, receiptId).approval;
  assert.deepEqual(record?.envelope, approval);
  assert.deepEqual(record.approverKeyids, [site.keys.approver.id, site.keys["second-approver"].id]);
  assert.equal(record.consumedAt, record.checkedAt);
  assert.deepEqual(site.forwarded()[0]?._meta, {
    "agent-custody/receipt": receiptId,
    "agent-custody/agent": AGENT,
    "agent-custody/principal": PRINCIPAL,
    "agent-custody/observed": {},
  });
});

test("the log holds the authorization, then the spent leaf, then the receipt", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const approvalId = randomUUID();
  const { receiptId } = await agent.call(REFUND, ARGS, site.approve(ARGS, { approvalId }));

  const { envelope, treeHead } = readBundle(site, receiptId);
  const leaves = site.lines("log.jsonl").map((line) => JSON.parse(line));
  assert.deepEqual(leaves, [
    canonical(readReceipt(site, receiptId).authorization?.envelope),
    `agent-custody/spent/v1 ${sha256(approvalId).toString("hex")}`,
    canonical(envelope),
  ]);
  assert.ok(site.keys.gateway.signed(envelope) && site.keys.gateway.signed(treeHead));
  assert.equal(payloadOf(treeHead).rootHash, rootOf(leaves.map(leafHash)).toString("hex"));
});

test("a key that is trusted twice counts once", async (t) => {
  const site = new TestSite(t);
  const { approver } = site.keys;
  site.writeKey("second-approver", approver);
  const agent = await site.serveStdio();
  const answer = await agent.call(REFUND, ARGS, site.approve(ARGS, {}, [approver, approver]));
  assertAnswer(answer, "denied", /requires 2 distinct trusted signatures/);
});

test("a marker that another program left, even an empty one, counts as spent", async (t) => {
  const site = new TestSite(t);
  const approvalId = randomUUID();
  site.write(markerOf(approvalId), "");
  const agent = await site.serveStdio();
  const answer = await agent.call(REFUND, ARGS, site.approve(ARGS, { approvalId }));
  assertAnswer(answer, "withheld", /already been used/);
});

test("a call that the policy denies does not cost its approval", async (t) => {
  const site = new TestSite(t);
  site.write("policy.cedar", "forbid (principal, action, resource);");
  const agent = await site.serveStdio();
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "denied", /^policy0$/);
  site.write("policy.cedar", "permit (principal, action, resource);");
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
});

test("an approval that expires during a fact lookup leaves the call withheld", async (t) => {
  const site = new TestSite(t);
  const facts = [{ name: "slow", tool: "lookup", args: { waitFor: "go" }, forTools: [REFUND] }];
  const agent = await site.serveStdio({ facts });
  const validity = window(-1, 2);
  const answer = agent.call(REFUND, ARGS, site.approve(ARGS, validity));
  await until("the approval expires", () => Date.now() >= Date.parse(validity.expiresAt));
  site.write("go", "");
  assertAnswer(
    await answer,
    "withheld",
    /^approval rejected before the call was forwarded: approval has expired$/,
  );
  assert.deepEqual(
    site.forwarded().map((call) => call.name),
    ["lookup"],
  );
  await site.assertVerified(1);
});

test("a usedDir that vanishes under a running gateway withholds every approved call", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
  site.remove("approvals-used");
  assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", /could not be consumed/);
  assert.equal(site.forwarded().length, 1);
});

test("custody-approvals checks without spending, spends once, and says who spent", async (t) => {
  const site = new TestSite(t);
  const { rpc } = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  const approvalId = randomUUID();
  const call = {
    principal: PRINCIPAL,
    agent: AGENT,
    tool: REFUND,
    arguments: jsonBytes(ARGS),
    approval: jsonBytes(site.approve(ARGS, { approvalId })),
  };
  const consume = async (receiptId: string, changes = {}) =>
    (await rpc.call("ApprovalsService/Consume", { call, receiptId, ...changes })).outcome;

  assert.deepEqual((await rpc.call("ApprovalsService/GetRules", {})).rules, [REFUND_RULE]);
  assert.equal((await rpc.call("ApprovalsService/Check", { call })).verdict?.approved, true);
  const uncovered = { call: { ...call, tool: "echo" } };
  assert.equal((await rpc.call("ApprovalsService/Check", uncovered)).verdict, null);
  assert.equal(
    await consume("a", { call: { ...call, agent: "other" } }),
    "CONSUME_OUTCOME_REJECTED",
  );
  assert.notEqual(await consume("b", { storeId: "another store" }), "CONSUME_OUTCOME_SPENT");
  assert.equal((await rpc.call("ApprovalsService/GetSpend", { approvalId })).spent, false);

  assert.equal(await consume("c"), "CONSUME_OUTCOME_SPENT");
  assert.equal(await consume("c"), "CONSUME_OUTCOME_ALREADY_USED");
  assert.equal((await rpc.call("ApprovalsService/GetSpend", { approvalId })).receiptId, "c");
});

test("an approval is valid at the instant of issue and invalid at the instant of expiry", async (t) => {
  const site = new TestSite(t);
  const { rpc } = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  const validity = { issuedAt: "2030-01-01T00:00:00.000Z", expiresAt: "2030-01-01T00:15:00.000Z" };
  const approval = jsonBytes(site.approve(ARGS, validity));
  const call = {
    principal: PRINCIPAL,
    agent: AGENT,
    tool: REFUND,
    arguments: jsonBytes(ARGS),
    approval,
  };
  for (const [checkTime, error] of [
    ["2029-12-31T23:59:59.999Z", "approval is not yet valid"],
    [validity.issuedAt, ""],
    ["2030-01-01T00:14:59.999Z", ""],
    [validity.expiresAt, "approval has expired"],
  ]) {
    const { verdict } = await rpc.call("ApprovalsService/Check", { call, checkTime });
    assert.deepEqual([verdict?.approved, verdict?.error], [error === "", error], checkTime);
  }
});
