// Reserving, budgets and retries.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import {
  AGENT,
  approvalsConfig,
  PRINCIPAL,
  remoteLog,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import type { Receipt } from "../../examples/lib/receipts.ts";
import { digest, grantDigest } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { capturing } from "./support/capture.ts";
import { listen } from "./support/mcp.ts";
import {
  assertLeft,
  assertWithheld,
  BUDGET,
  DATABASE,
  LOOKUP,
  PaymentSite,
  payment,
  RECONCILE,
  REST_TOOLS,
  RULE,
  STORES,
} from "./support/payments.ts";
import type { Fault } from "./support/provider.ts";
import { startMeddler, startRelay } from "./support/proxies.ts";

const APPROVED = { approvals: approvalsConfig([REFUND_RULE]) };
const FORBID = "forbid (principal, action, resource);";

for (const [store, setup] of STORES) {
  test(`${store}: a payment is precommitted and sent once, and a retry gets its result`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const gateway = await site.serve();
    const refund = payment();
    const first = await gateway.pay(refund);
    const [arrival] = site.provider.payments;
    assert.match(arrival?.key ?? "", /^[0-9a-f]{64}$/);
    assert.deepEqual(arrival?.args, refund.args);
    assert.deepEqual([first.isError, first.retryReceiptId], [false, undefined]);

    const { operation, authorization, execution, timestamp } = site.receipt(first.receiptId);
    const { pending: _, ...lookup } = RECONCILE;
    assert.deepEqual(operation, {
      id: refund.id,
      idempotencyKey: arrival?.key,
      status: "pending",
      originalReceiptId: first.receiptId,
      budget: { id: BUDGET.id, currency: "GBP", period: timestamp.slice(0, 10) },
      lookupDigest: digest({
        ...lookup,
        args: { key: arrival?.key },
        identityPath: "idempotencyKey",
      }),
      provenance: "observed",
    });
    assert.deepEqual([first.operation, execution.status], [operation, "executed"]);
    assert.ok(authorization);
    assert.deepEqual(
      payloadOf<{ predicate: Receipt }>(authorization.envelope).predicate.operation,
      {
        ...operation,
        status: "submitted",
      },
    );

    assert.equal(await gateway.child.stop(), 0);
    const heir = await site.serve();
    const reordered = Object.fromEntries(Object.entries(refund.args).reverse());
    const again = await heir.pay({ ...refund, args: reordered });
    assert.deepEqual({ ...again, retryReceiptId: undefined }, first);
    const retry = site.receipt(again.retryReceiptId);
    assert.deepEqual(
      [retry.execution.status, retry.execution.reason, retry.operation, retry.authorization],
      [
        "withheld",
        "existing operation: not forwarded again; the stored outcome is pending",
        operation,
        undefined,
      ],
    );
    await assertLeft(heir, BUDGET.limit - 2500);
    await site.assertSound(2);
  });

  test(`${store}: ids raced by many callers of two gateways are each sent once`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const gateways = await Promise.all([site.serve(), site.serve()]);
    const faults: (Fault | undefined)[] = [undefined, "drop answer", "drop request"];
    site.provider.fault = ({ args }) => faults[Number(args.amount) % faults.length];
    const refunds = Array.from({ length: 30 }, (_, index) => payment(index + 1));
    await Promise.all(
      refunds.map(async (refund) => {
        const callers = [...gateways, ...gateways, ...gateways];
        const answers = await Promise.all(callers.map((gateway) => gateway.pay(refund)));
        assert.equal(answers.filter((answer) => !answer.retryReceiptId).length, 1);
        const named = answers.map((answer) => answer.operation?.originalReceiptId);
        assert.equal(new Set(named).size, 1);
      }),
    );
    site.provider.fault = () => undefined;
    await assertLeft(gateways[0], BUDGET.limit - (30 * 31) / 2);
    await site.assertSound(31);
  });

  test(`${store}: two agents' gateways under load spend one budget, and no more`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const ours = await site.serve();
    site.write("other.json", site.signGrant({ principal: "user_789", agent: "other" }));
    const agents = [{ agent: "other", tokenEnv: "AGENT_TOKEN", grantFile: "other.json" }];
    const theirs = await site.serve({ grantFile: "other.json", agents });
    const answers = await Promise.all(
      Array.from({ length: 100 }, (_, index) => (index % 2 ? ours : theirs).pay(payment(300))),
    );
    const refused = answers.filter((answer) => answer.isError);
    assert.equal(refused.length, 100 - 33);
    for (const answer of refused) {
      assertWithheld(
        answer,
        /not forwarded: operation budget refunds exceeded for \d{4}-\d\d-\d\d/,
      );
    }
    await assertLeft(theirs, 100);
    await site.assertSound(34);
  });
}

test("a payment without a sound id, currency and amount is withheld, and reserves nothing", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const { id, args } = payment();
  for (const bad of [undefined, "", "order-17", `ABCDEF12${id.slice(8)}`, `${id} `, 7]) {
    const answer = await gateway.pay({ id: bad as string, args });
    assertWithheld(answer, /operation not forwarded: .*(UUID|operation id)/);
  }
  for (const currency of [undefined, "EUR", "gbp", ["GBP"]]) {
    const answer = await gateway.pay({ id, args: { ...args, currency } });
    assertWithheld(answer, /operation not forwarded: .*currency/);
  }
  for (const amount of [undefined, 0, -1, 2.5, "25", null, 2 ** 53]) {
    const answer = await gateway.pay({ id, args: { ...args, amount } });
    assertWithheld(answer, /operation not forwarded: .*amount/);
  }
  // The budget must count what the provider reads, which may ignore case.
  assert.equal((await gateway.pay({ id, args: { ...args, Amount: 9_000_000 } })).isError, true);
  assert.deepEqual(await site.list("--all"), []);
  assert.equal((await gateway.pay({ id, args })).operation?.status, "pending");
  await site.assertSound(1);
});

test("an id is bound to its principal, agent, tool and arguments", async (t) => {
  const site = await PaymentSite.open(t);
  const scopes = [REFUND, "payout"];
  const changes = {
    ...site.upstream({ tools: [...REST_TOOLS, { ...REST_TOOLS[0], name: "payout" }] }),
    ...site.operations({ tools: [RULE, { ...RULE, tool: "payout" }] }),
  };
  const under = (terms: object) => {
    site.write("grant.json", site.signGrant({ scopes, ...terms }));
    return site.serve(changes);
  };
  const gateway = await under({});
  const refund = payment();
  await gateway.pay(refund);
  const answers = {
    argsDigest: await gateway.pay({ ...refund, args: { ...refund.args, customer_id: "other" } }),
    tool: await gateway.pay(refund, "payout"),
    agent: await (await under({ agent: "other" })).pay(refund),
    principal: await (await under({ principal: "other" })).pay(refund),
  };
  for (const [field, answer] of Object.entries(answers)) {
    assertWithheld(answer, new RegExp(`operation id is already bound to different ${field}`));
    assert.equal(answer.operation, undefined);
  }
  await site.assertSound(1);
});

test("a rule names its own fields and header, and a budget keeps its currency for good", async (t) => {
  const site = await PaymentSite.open(t);
  const rule = {
    ...RULE,
    amountField: "pence",
    currencyField: "unit",
    idempotencyHeader: "X-Once",
  };
  const tools = [{ ...REST_TOOLS[0], idempotencyHeader: "X-Replaced" }, REST_TOOLS[1]];
  const serve = (budget: object) =>
    site.serve({
      ...site.upstream({ tools }),
      ...site.operations({ tools: [rule], budgets: [{ ...BUDGET, ...budget }] }),
    });
  const gateway = await serve({});
  const { operation } = await gateway.pay(payment(1, { pence: BUDGET.limit, unit: "GBP" }));
  const headers = site.provider.payments[0]?.headers ?? {};
  assert.deepEqual(
    [headers["x-once"], headers["x-replaced"], headers["idempotency-key"]],
    [operation?.idempotencyKey, undefined, undefined],
  );
  assertWithheld(await gateway.pay(payment(1, { pence: 1, unit: "GBP" })), /exceeded/);

  const euros = await serve({ currency: "EUR", limit: 1_000_000 });
  assertWithheld(await euros.pay(payment(1, { pence: 1, unit: "EUR" })), /currency/);
  const frozen = await site.serve(site.operations({ budgets: [{ ...BUDGET, limit: 0 }] }));
  assertWithheld(await frozen.pay(payment(1)), /exceeded/);
  await site.assertSound(1);
});

test("the first answer makes a payment pending or unknown, never final, and holds its budget", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const says = (body: unknown, status = 200) => ({ status, body });
  const cases: [Fault, operation: string, execution: string][] = [
    [says({ status: "succeeded" }), "pending", "executed"],
    [says({ status: "processing" }), "pending", "executed"],
    [says({ status: 7 }), "pending", "executed"],
    [says([{ status: "declined" }]), "pending", "executed"],
    [says({ status: "declined" }), "unknown", "executed"],
    [says({ status: "under review" }), "unknown", "executed"],
    [says({ status: "succeeded" }, 500), "unknown", "failed"],
    [says({ error: "no funds" }, 402), "unknown", "failed"],
    ["drop answer", "unknown", "error"],
    ["drop request", "unknown", "error"],
  ];
  for (const [fault, status, execution] of cases) {
    site.provider.next(fault);
    const refund = payment(100);
    const first = await gateway.pay(refund);
    assert.deepEqual(
      [fault, first.operation?.status, site.receipt(first.receiptId).execution.status],
      [fault, status, execution],
    );
    const again = await gateway.pay(refund);
    assert.deepEqual([again.receiptId, again.isError], [first.receiptId, first.isError]);
    if (execution === "error") assert.match(again.text, /^Operation outcome is unknown/);
    else assert.equal(again.text, first.text);
  }
  await assertLeft(gateway, BUDGET.limit - 100 * cases.length);
  await site.assertSound(cases.length + 1);
});

test("a payment is not sent again when a kept connection closes after the provider acted", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  await gateway.pay(payment());
  site.provider.next("drop answer");
  assert.equal((await gateway.pay(payment())).operation?.status, "unknown");
  const [warmUp, lost] = site.provider.payments;
  assert.equal(lost?.remotePort, warmUp?.remotePort, "the connection was not kept");
  assert.equal((await gateway.pay(payment())).operation?.status, "pending");
  await site.assertSound(3);
});

test("a retry while the payment is under way is told that the outcome is unknown", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  site.provider.next("hold answer");
  const refund = payment();
  const first = gateway.pay(refund);
  await site.provider.untilPayments(1);
  const early = await gateway.pay(refund);
  assert.match(early.text, /^Operation outcome is unknown/);
  assert.equal(early.isError, true);
  assert.deepEqual(
    early.authorization,
    JSON.parse(site.read(`receipts/${early.receiptId}.authorization.json`)),
  );
  site.provider.release();
  assert.equal((await first).receiptId, early.receiptId);
  assert.equal((await gateway.pay(refund)).text, (await first).text);
  await site.assertSound(1);
});

test("a retry needs a valid grant, but no approval, lookup or consent of the policy", async (t) => {
  const site = await PaymentSite.open(t);
  site.provider.records.set("order", { idempotencyKey: "order", status: "delivered" });
  const facts = [{ name: "order", tool: LOOKUP, args: { key: "order" }, forTools: [REFUND] }];
  const gateway = await site.serve({ ...APPROVED, facts, revokedGrants: "revoked.json" });
  const refund = payment();
  assert.match((await gateway.pay(refund)).text, /^Denied by policy: approval rejected/);
  const approval = site.approve(refund.args);
  const first = await gateway.pay({ ...refund, approval });
  assert.equal(first.operation?.status, "pending");

  site.write("policy.cedar", FORBID);
  const spare = site.approve(refund.args);
  for (const offered of [undefined, approval, spare]) {
    assert.equal((await gateway.pay({ ...refund, approval: offered })).text, first.text);
  }
  assert.equal(site.provider.lookups.length, 1);
  const markers = site.receipts().filter((receipt) => receipt.approval?.consumedAt);
  assert.equal(markers.length, 1);

  site.write("revoked.json", [grantDigest(site.grant)]);
  const revoked = await gateway.pay(refund);
  assert.match(revoked.text, /^Denied by policy: delegation grant has been revoked/);
  assert.equal(revoked.operation, undefined);
  await site.assertSound(1);
});

test("a denial or a replayed approval costs neither the operation id nor the budget", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve(APPROVED);
  const refund = payment(5000);
  const approval = site.approve(refund.args);
  await gateway.pay({ ...refund, approval });

  const second = { ...refund, id: payment().id };
  const replay = await gateway.pay({ ...second, approval });
  assertWithheld(replay, /already been used/);
  const { operation, authorization } = site.receipt(replay.receiptId);
  assert.deepEqual([operation, authorization], [undefined, undefined]);

  const fresh = { ...payment(5000), id: second.id };
  assert.match((await gateway.pay(fresh)).text, /^Denied by policy/);
  const paid = await gateway.pay({ ...fresh, approval: site.approve(fresh.args) });
  assert.equal(paid.operation?.status, "pending");
  await site.assertSound(2);
});

test("one approval raced under many ids pays once, and the losers hold no budget", async (t) => {
  const site = await PaymentSite.open(t);
  const gateways = await Promise.all([site.serve(APPROVED), site.serve(APPROVED)]);
  const { args } = payment(1000);
  const approval = site.approve(args);
  const callers = [...gateways, ...gateways, ...gateways];
  await Promise.all(callers.map((gateway) => gateway.pay({ id: payment().id, args, approval })));
  assert.equal((await site.list()).length, 1);
  await assertLeft(await site.serve(), BUDGET.limit - 1000);
  await site.assertSound(2);
});

test("two long account numbers that round alike are not one payment", async (t) => {
  const site = await PaymentSite.open(t);
  const agent = await site.serveStdio();
  const { id } = payment();
  const pay = async (account: string) => {
    const args = `{"amount":1,"currency":"GBP","account":${account}}`;
    const meta = `{"agent-custody/operation":"${id}"}`;
    return agent.request("tools/call", `{"name":"refund","arguments":${args},"_meta":${meta}}`);
  };
  assert.equal((await pay("9007199254740993")).result?.isError, undefined);
  assert.match((await pay("9007199254740992")).raw, /already bound to different argsDigest/);
  await site.assertSound(1);
});

test("a payment that has gone out is not cancelled, so a retry gets its result", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const send = (message: object) =>
    gateway.child.process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  site.provider.next("hold answer");
  const refund = payment();
  const _meta = { "agent-custody/operation": refund.id };
  send({ id: 1000, method: "tools/call", params: { name: REFUND, arguments: refund.args, _meta } });
  await site.provider.untilPayments(1);
  send({ method: "notifications/cancelled", params: { requestId: 1000 } });
  // Once this is answered, the gateway has read the cancellation.
  await gateway.pay(payment());
  site.provider.release();
  await until("both have receipts", () => site.receipts().length === 2);
  const again = await gateway.pay(refund);
  assert.deepEqual([again.isError, again.operation?.status], [false, "pending"]);
  await site.assertSound(2);
});

test("a payment with an argument that its REST tool would drop is withheld", async (t) => {
  const site = await PaymentSite.open(t);
  const tools = [{ ...REST_TOOLS[0], query: ["amount", "currency"], body: "none" }, REST_TOOLS[1]];
  const gateway = await site.serve(site.upstream({ tools }));
  assertWithheld(await gateway.pay(payment()), /argument/);
  assert.deepEqual(await site.list("--all"), []);
  await site.assertSound(0);
});

test("a payment over the budget keeps its approval and its id", async (t) => {
  const site = await PaymentSite.open(t);
  const refund = payment(BUDGET.limit + 1);
  const approved = { ...refund, approval: site.approve(refund.args) };
  assertWithheld(await (await site.serve(APPROVED)).pay(approved), /exceeded/);
  const budgets = [{ ...BUDGET, limit: Number.MAX_SAFE_INTEGER }];
  const richer = await site.serve({ ...APPROVED, ...site.operations({ budgets }) });
  assert.equal((await richer.pay(approved)).operation?.status, "pending");
  await site.assertSound(1);
});

test("observe mode relaxes neither ids nor budgets", async (t) => {
  const site = await PaymentSite.open(t);
  site.write("policy.cedar", FORBID);
  const gateway = await site.serve({ mode: "observe" });
  assertWithheld(await gateway.pay({ args: payment().args }), /operation not forwarded/);
  await assertLeft(gateway, BUDGET.limit);
  await site.assertSound(1);
});

test("a payment withheld after its reservation fails, frees its budget and uses up its id", async (t) => {
  const site = await PaymentSite.open(t);
  const translog = await startTranslog(site);
  let down = true;
  const url = await startMeddler(site, "TranslogService", translog, (_, forward) =>
    down ? Promise.reject(new Error("the log is down")) : forward(),
  );
  const gateway = await site.serve({ logFile: undefined, log: remoteLog(url) });
  const refund = payment();
  const first = await gateway.pay(refund);
  assertWithheld(first, /the log did not commit the authorization/);
  assert.equal(first.operation?.status, "failed");

  down = false;
  const again = await gateway.pay(refund);
  assert.match(again.text, /^Operation failed and the call was not sent/);
  assert.deepEqual([again.isError, again.receiptId], [true, first.receiptId]);
  await assertLeft(gateway, BUDGET.limit);
  await until("every receipt is filed", () => site.receipts().length === 4);
  await site.assertSound(1, TRUST_WITH_LOG);
});

test("a payment that could not be sent is withheld, fails and frees its budget", async (t) => {
  const site = await PaymentSite.open(t);
  const { server, url } = await listen(site, () => {});
  server.close();
  const refund = payment();
  const first = await (await site.serve(site.upstream({ baseUrl: url }))).pay(refund);
  assertWithheld(first, /not sent/);
  assert.equal(first.operation?.status, "failed");

  const gateway = await site.serve();
  assert.match((await gateway.pay(refund)).text, /^Operation failed and the call was not sent/);
  await assertLeft(gateway, BUDGET.limit);
  await site.assertSound(1);
});

test("the store keeps a result for retries in the mode of the result's side", async (t) => {
  const site = await PaymentSite.open(t);
  for (const [args, result, kept] of [
    ["encrypted", "digest", false],
    ["digest", "encrypted", true],
  ] as const) {
    const gateway = await site.serve(
      capturing({ "*": { args: { mode: args }, result: { mode: result } } }),
    );
    const refund = payment();
    const first = await gateway.pay(refund);
    const { text } = await gateway.pay(refund);
    if (kept) assert.equal(text, first.text);
    else assert.match(text, /^Operation outcome is pending/);
  }
  await site.assertSound(2);
});

test("a log that fails after the payment went out does not hide its result", async (t) => {
  const site = await PaymentSite.open(t);
  const translog = await startTranslog(site);
  const relay = await startRelay(site, translog);
  const log = { ...remoteLog(relay.url), timeoutMs: 1000 };
  const gateway = await site.serve({ logFile: undefined, log });
  site.provider.fault = () => void relay.pointAt(undefined);
  const refund = payment();
  const first = await gateway.pay(refund);
  assert.deepEqual([first.isError, first.logPending], [false, true]);

  relay.pointAt(translog);
  await until("its receipt is filed", () => site.receipts().length === 1);
  assert.equal((await gateway.pay(refund)).text, first.text);
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(refund)).status, "confirmed");
  await site.assertSound(1, TRUST_WITH_LOG);
});

test("an MCP provider gets the id and the key in _meta, and a lookup gets no _meta", async (t) => {
  const site = await PaymentSite.open(t, { via: "MCP" });
  const gateway = await site.serve();
  const refund = payment();
  const { receiptId, operation } = await gateway.pay(refund);
  assert.deepEqual(JSON.parse(String(site.provider.payments[0]?.headers["x-meta"])), {
    "agent-custody/receipt": receiptId,
    "agent-custody/agent": AGENT,
    "agent-custody/principal": PRINCIPAL,
    "agent-custody/observed": {},
    "agent-custody/operation": { id: refund.id, idempotencyKey: operation?.idempotencyKey },
  });

  site.provider.next("drop answer");
  const lost = payment();
  assert.equal((await gateway.pay(lost)).operation?.status, "unknown");
  assert.match((await gateway.pay(lost)).text, /^Operation outcome is unknown/);
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(lost)).status, "confirmed");
  assert.equal(site.provider.lookups[0]?.headers["x-meta"], "{}");
  await site.assertSound(2);
});

test("the store is for its owner alone, and no gateway starts on a lost or swapped one", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  await gateway.pay(payment());
  const modes = ["operations", DATABASE].map((name) => statSync(site.path(name)).mode & 0o777);
  assert.deepEqual(modes, [0o700, 0o600]);
  assert.equal(await gateway.child.stop(), 0);

  const swapped = site.operations({ database: "elsewhere/store.db" });
  await assert.rejects(site.serve(swapped), /error: .*used before/);
  site.remove("operations");
  await assert.rejects(site.serve(), /error: .*used before/);
  await assert.rejects(site.serve(), /error: .*used before/);
});

test("shared: no payment goes out while the store is down, or once it has been replaced", async (t) => {
  const site = await PaymentSite.open(t, { shared: true });
  const relay = await startRelay(site, site.services?.approvals);
  const changes = {
    approvals: undefined,
    ...site.operations({ url: relay.url, timeoutMs: 1000 }),
  };
  const gateway = await site.serve(changes);
  const refund = payment();
  const first = await gateway.pay(refund);
  relay.pointAt(undefined);
  await site.services?.approvals.child.stop("SIGKILL");
  assertWithheld(await gateway.pay(payment()), /operation not forwarded/);

  const restarted = await site.startStore();
  relay.pointAt(restarted);
  await until("a retry is answered", async () => (await gateway.pay(refund)).text === first.text);

  relay.pointAt(undefined);
  await restarted.child.stop();
  site.remove("operations");
  relay.pointAt(await site.startStore());
  await assert.rejects(site.serve(changes), /error: .*used before/);
  await until("the gateway meets the new store", async () => {
    const answer = await gateway.pay(refund);
    assertWithheld(answer, /operation not forwarded/);
    return /store/.test(answer.text);
  });
  await site.assertSound(1);
});
