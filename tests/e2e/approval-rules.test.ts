// Thresholds, tiers, whose keys count, and changing those keys under a running gateway.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  AGENT,
  approvalsConfig,
  type Config,
  startApprovals,
} from "../../examples/lib/deployment.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { Key } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import {
  BOTH,
  names,
  ONE_PERSON_RULE,
  requestsConfig,
  Terminal,
  waitingId,
  withRequests,
} from "./support/requests.ts";
import {
  ARGS,
  assertAnswer,
  assertError,
  FORMS,
  TestSite,
  TRUST_WITH_LOG_FILE,
} from "./support/site.ts";

const TOO_FEW = /requires \d distinct trusted signature/;
const TIERED = {
  ...REFUND_RULE,
  tiers: {
    GBP: [
      { upTo: 4999, minApprovers: 0 },
      { upTo: 100_000, minApprovers: 1 },
    ],
  },
};

function keyFiles(...people: string[]): string[] {
  return people.map((name) => `keys/${name}.pub`);
}

function addKey(site: TestSite, name: string): Key {
  const key = new Key();
  site.writeKey(name, key);
  return key;
}

test("a threshold of three needs three keys, and the verifier holds the receipt to them", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  for (const name of ["third", "fourth"]) addKey(site, name);
  const approvals = {
    ...requestsConfig({}, [{ ...REFUND_RULE, minApprovers: 3 }]),
    trustedKeys: keyFiles(...BOTH, "third", "fourth"),
  };
  const agent = await site.serveStdio({ approvals });
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "denied", /requires 3/);
  const id = waitingId(await agent.call(REFUND, ARGS));
  await terminal.approve(id, ...BOTH);
  assertAnswer(await agent.call(REFUND, ARGS), "denied", /2 of 3 signed/);
  await terminal.approve(id, "fourth");
  assertAnswer(await agent.call(REFUND, ARGS), "executed");

  const trust = [...TRUST_WITH_LOG_FILE, "--approval-key=keys/fourth.pub"];
  await site.assertVerified(4, [...trust, "--require-approvers=refund=3"]);
  for (const flags of [TRUST_WITH_LOG_FILE, [...trust, "--require-approvers=refund=4"]]) {
    assert.equal((await site.cli("verify", "--markdown", "receipts", ...flags)).code, 1);
  }
});

for (const form of FORMS) {
  test(`${form.name}: the amount picks the tier, and any doubt picks the strictest`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site, withRequests({}, [TIERED]));
    const cases: [needed: number, args: object][] = [
      [0, { amount: 0, currency: "GBP" }],
      [0, { amount: 4999, currency: "GBP" }],
      [1, { amount: 5000, currency: "GBP" }],
      [1, { amount: 100_000, currency: "GBP" }],
      [2, { amount: 100_001, currency: "GBP" }],
      [2, { amount: -1, currency: "GBP" }],
      [2, { currency: "GBP" }],
      [2, { amount: 1 }],
      [2, { amount: 1, currency: "USD" }],
      [2, { amount: 1, currency: "gbp" }],
    ];
    for (const [needed, args] of cases) {
      const answer = await agent.call(REFUND, args);
      const { approval } = readReceipt(site, answer.receiptId);
      assert.equal(approval?.requiredApprovers ?? 0, needed, JSON.stringify(args));
      if (needed === 0) assertAnswer(answer, "executed");
      else assertAnswer(answer, "denied", RegExp(`0 of ${needed} signed`));
    }
    const unreadable = [
      '"amount":1.5',
      '"amount":"1"',
      '"amount":null',
      '"amount":1,"Amount":900000',
      '"amount":900000,"amount":1',
      '"amount":1,"CURRENCY":"KWD"',
      '"amount":4999.00000000000000001',
    ];
    for (const members of unreadable) {
      assertAnswer(await agent.call(REFUND, `{"currency":"GBP",${members}}`), "denied");
    }
    assert.equal(site.forwarded().length, 2);

    for (const [amount, status] of [
      [100_000, "executed"],
      [100_001, "denied"],
    ] as const) {
      const args = { ...ARGS, amount };
      const approval = site.approve(args, {}, [site.keys.approver]);
      assertAnswer(await agent.call(REFUND, args, approval), status);
    }
    await site.assertVerified(cases.length + unreadable.length + 2, form.trust);
  });
}

test("tiers read the mapped fields, and a band above minApprovers raises the strictest", async (t) => {
  const site = new TestSite(t);
  const rule = {
    tool: REFUND,
    fields: { amount: "pence", currency: "unit" },
    tiers: { GBP: [{ upTo: 10, minApprovers: 0 }, { minApprovers: 2 }] },
  };
  const agent = await site.serveStdio(withRequests({}, [rule]));
  assertAnswer(await agent.call(REFUND, { pence: 10, unit: "GBP" }), "executed");
  for (const args of [
    { pence: 11, unit: "GBP", amount: 1 },
    { amount: 1, currency: "GBP" },
  ]) {
    assertAnswer(await agent.call(REFUND, args), "denied", /0 of 2 signed/);
  }
});

test("a rule's own keys replace the general ones, for that rule alone", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const treasurer = addKey(site, "treasurer");
  const rules = [{ ...ONE_PERSON_RULE, trustedKeys: keyFiles("treasurer") }, { tool: "echo" }];
  const agent = await site.serveStdio(withRequests({}, rules));
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "denied", TOO_FEW);
  const echo = site.approve({}, { tool: "echo" }, [treasurer]);
  assertAnswer(await agent.call("echo", {}, echo), "denied", TOO_FEW);

  const id = waitingId(await agent.call(REFUND, ARGS));
  assert.deepEqual(names((await terminal.show(id)).eligible), ["treasurer"]);
  assertError(await terminal.sign(id, "approver"), /may not approve/);
  await assert.rejects(terminal.deny(id), /may not decide/);
  await terminal.approve(id, "treasurer");
  assertAnswer(await agent.call(REFUND, ARGS), "executed");
});

for (const form of FORMS) {
  test(`${form.name}: excludeGrantSigners gives no credit to whoever signed a link of the grant`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const delegator = addKey(site, "delegator");
    const parent = site.signGrant({ agent: "planner", agentKey: delegator.publicPem });
    const { issuedAt, expiresAt } = JSON.parse(atob(parent.payload));
    const link = { agent: AGENT, parent, issuedAt, expiresAt };
    site.write("grant.json", site.signGrant(link, delegator));
    const approvals = {
      ...requestsConfig({}, [{ ...ONE_PERSON_RULE, excludeGrantSigners: true }, { tool: "echo" }]),
      trustedKeys: keyFiles("principal", "delegator", "approver"),
    };
    const { agent } = await form.start(site, { approvals });
    const granters = [site.keys.principal, delegator];
    assertAnswer(
      await agent.call(REFUND, ARGS, site.approve(ARGS, {}, granters)),
      "denied",
      TOO_FEW,
    );
    const echo = site.approve({}, { tool: "echo" }, granters);
    assertAnswer(await agent.call("echo", {}, echo), "executed");

    const id = waitingId(await agent.call(REFUND, ARGS));
    for (const name of ["principal", "delegator"]) {
      assertError(await terminal.sign(id, name), /signed the agent's grant/);
    }
    await terminal.approve(id, "approver");
    assertAnswer(await agent.call(REFUND, ARGS), "executed");
    await terminal.deny(waitingId(await agent.call(REFUND, {})), "anyone may say no", "principal");
  });
}

/** Each starts a gateway, and returns it with a way to rewrite its approvals. */
const RELOADERS = {
  async embedded(site: TestSite, approvals: Config) {
    const rewrite = (next: Config) => site.write("gateway.json", site.config({ approvals: next }));
    return { agent: await site.serveStdio({ approvals }), rewrite, file: "gateway.json" };
  },
  async "custody-approvals"(site: TestSite, approvals: Config) {
    const { url } = await startApprovals(site, approvals);
    const rewrite = (next: Config) => site.write("approvals.json", next);
    return {
      agent: await site.serveStdio({ approvals: { url } }),
      rewrite,
      file: "approvals.json",
    };
  },
};

for (const [name, start] of Object.entries(RELOADERS)) {
  test(`${name}: the very next call sees a key added, removed, replaced or deleted`, async (t) => {
    const site = new TestSite(t);
    const config = approvalsConfig([ONE_PERSON_RULE]);
    const { agent, rewrite, file } = await start(site, config);
    const counts = async (key: Key) =>
      (await agent.call(REFUND, ARGS, site.approve(ARGS, {}, [key]))).status === "executed";
    const { approver, gateway } = site.keys;
    const newcomer = addKey(site, "newcomer");
    assert.deepEqual([await counts(approver), await counts(newcomer)], [true, false]);

    rewrite({ ...config, trustedKeys: keyFiles("newcomer", "missing", "gateway") });
    assert.deepEqual([await counts(approver), await counts(newcomer)], [false, true]);
    assert.equal(await counts(gateway), false);

    site.write(file, "{ half-written");
    assert.deepEqual([await counts(approver), await counts(newcomer)], [false, true]);
    const successor = addKey(site, "newcomer");
    assert.deepEqual([await counts(newcomer), await counts(successor)], [false, true]);
    site.remove("keys/newcomer.pub");
    assert.equal(await counts(successor), false);

    // Only keys reload, so the rule still asks for one person.
    rewrite(approvalsConfig([{ ...REFUND_RULE, trustedKeys: keyFiles("second-approver") }]));
    assert.equal(await counts(approver), false);
    assert.equal(await counts(site.keys["second-approver"]), true);
  });

  test(`${name}: a removed key's signature leaves a request that it had completed`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const { agent, rewrite } = await start(site, requestsConfig());
    const id = waitingId(await agent.call(REFUND, ARGS));
    await terminal.approve(id, ...BOTH);
    addKey(site, "newcomer");
    rewrite({ ...requestsConfig(), trustedKeys: keyFiles("second-approver", "newcomer") });

    assert.equal(waitingId(await agent.call(REFUND, ARGS)), id);
    const { status, signers } = await terminal.show(id);
    assert.deepEqual([status, names(signers)], ["pending", ["second-approver"]]);
    await terminal.approve(id, "newcomer");
    const { receiptId } = await agent.call(REFUND, ARGS);
    const { execution, approval } = readReceipt(site, receiptId);
    assert.equal(execution.status, "executed");
    assert.equal(approval?.approverKeyids.includes(site.keys.approver.id), false);
  });
}

test("a key that is removed while its call looks up a fact no longer counts", async (t) => {
  const site = new TestSite(t);
  const facts = [{ name: "slow", tool: "echo", args: { waitFor: "go" }, forTools: [REFUND] }];
  const agent = await site.serveStdio({ facts });
  const answer = agent.call(REFUND, ARGS, site.approve(ARGS));
  await site.untilForwarded(1);
  site.remove("keys/approver.pub");
  site.write("go", "");
  assertAnswer(await answer, "withheld", TOO_FEW);
  assert.equal(site.forwarded().length, 1);
});

test("a rule that is unclear stops the gateway", async (t) => {
  const site = new TestSite(t);
  const bands = (...GBP: object[]) => ({ tiers: { GBP } });
  const cases: [rule: Config, message: RegExp][] = [
    [{ minApprovers: 65 }, /minApprovers must be/],
    [{ trustedKeys: [] }, /trustedKeys/],
    [{ trustedKeys: keyFiles("missing") }, /missing\.pub/],
    [{ trustedKeys: keyFiles("gateway") }, /gateway's own key/],
    [bands({ upTo: 5 }), /minApprovers is missing/],
    [bands({ upto: 5, minApprovers: 0 }), /unknown key .*upto/],
    [bands({ minApprovers: 0 }, { upTo: 5, minApprovers: 1 }), /upTo must be above/],
    [bands({ upTo: 5, minApprovers: 2 }, { minApprovers: 1 }), /must not fall/],
  ];
  for (const [rule, message] of cases) {
    site.write("gateway.json", site.config(withRequests({}, [{ tool: REFUND, ...rule }])));
    assertError(await site.cli("gateway", "--config=gateway.json"), message);
  }
});

test("check warns of a rule that has too few keys ever to be met", async (t) => {
  const site = new TestSite(t);
  for (const rule of [
    { minApprovers: 3 },
    { tiers: { GBP: [{ minApprovers: 3 }] } },
    { minApprovers: 2, trustedKeys: keyFiles("approver") },
  ]) {
    site.write("gateway.json", site.config(withRequests({}, [{ tool: REFUND, ...rule }])));
    const report = await site.cliOrThrow("check", "--config=gateway.json");
    assert.match(report, /WARN.*needs more distinct trustedKeys/, JSON.stringify(rule));
  }
});
