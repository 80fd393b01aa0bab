// Payments by an agent that sends neither an approval nor an operation id.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { type Config, remoteLog, startApprovals } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import {
  assertWithheld,
  BUDGET,
  DATABASE,
  PaymentSite,
  payment,
  type Setup,
  STORES,
} from "./support/payments.ts";
import { startRelay } from "./support/proxies.ts";
import {
  ONE_PERSON_RULE,
  REQUESTS_DIR,
  requestIdIn,
  requestsConfig,
  Terminal,
} from "./support/requests.ts";

async function open(t: TestContext, settings: Config = {}, setup: Setup = {}) {
  const site = await PaymentSite.open(t, setup);
  const approvals = requestsConfig(settings, [ONE_PERSON_RULE]);
  if (site.services) {
    await site.services.approvals.child.stop();
    const operations = { database: DATABASE, budgets: [BUDGET] };
    site.services.approvals = await startApprovals(site, { ...approvals, operations });
  }
  const changes = site.services ? {} : { approvals };
  const gateway = await site.serve(changes);
  const terminal = new Terminal(site);
  /** Asks for the payment, has it approved, and returns the request's id. */
  const approved = async (call: object) => {
    const id = requestIdIn((await gateway.pay(call)).text);
    await terminal.approve(id, "approver");
    return id;
  };
  return { site, gateway, terminal, changes, approved };
}

for (const [store, setup] of STORES) {
  test(`${store}: racing retries pay once, under an id that can be reconciled`, async (t) => {
    const { site, gateway, approved } = await open(t, {}, setup);
    const { args } = payment();
    await approved({ args });
    assert.deepEqual(await site.list("--all"), [], "asking reserves nothing");

    await Promise.all(Array.from({ length: 8 }, () => gateway.pay({ args })));
    const [paid, ...others] = await site.list("--all");
    assert.deepEqual([paid?.status, paid?.amount, others], ["pending", 2500, []]);
    assert.match((await gateway.pay({ args })).text, /already ran/);
    site.provider.settle("succeeded");
    assert.equal((await site.reconcile({ id: paid?.id ?? "", args })).status, "confirmed");
    await site.assertSound(1);
  });
}

test("a second approval of the same call is a second payment, after a warning", async (t) => {
  const { site, gateway, terminal, approved } = await open(t, { repeatWindowSeconds: 0 });
  const { args } = payment();
  await approved({ args });
  site.provider.next("drop answer");
  const first = await gateway.pay({ args });
  const id = await approved({ args });
  assert.match(await terminal.output("show", id), RegExp(`may have run .*${first.receiptId}`));
  const second = await gateway.pay({ args });
  assert.notEqual(second.operation?.id, first.operation?.id);
  assert.equal(new Set(site.provider.payments.map(({ key }) => key)).size, 2);
});

test("the id follows from the approval, so a gateway with its own usedDir cannot pay it again", async (t) => {
  const { site, gateway, terminal, approved } = await open(t);
  const { args } = payment();
  const { envelope } = await terminal.show(await approved({ args }));
  cpSync(site.path(REQUESTS_DIR), site.path("other-requests"), { recursive: true });
  const { operation } = await gateway.pay({ args });
  assert.ok(operation?.id && envelope);
  assert.notEqual(operation.id, payloadOf(envelope).approvalId);

  const approvals = {
    ...requestsConfig({ dir: "other-requests" }, [ONE_PERSON_RULE]),
    usedDir: "other-used",
  };
  const other = await site.serve({ approvals, receiptsDir: "other-receipts" });
  assert.equal((await other.pay({ args })).operation?.id, operation.id);
  site.assertSent(1);
});

test("an agent's own operation id is kept, and its retry gets the stored result", async (t) => {
  const { site, gateway, approved } = await open(t);
  const refund = payment();
  await approved(refund);
  const first = await gateway.pay(refund);
  assert.equal(first.operation?.id, refund.id);
  assert.equal((await gateway.pay(refund)).text, first.text);
  await site.assertSound(1);
});

test("a payment over the budget keeps its approval", async (t) => {
  const { site, gateway, terminal, approved } = await open(t);
  const { args } = payment(BUDGET.limit + 1);
  const id = await approved({ args });
  assertWithheld(await gateway.pay({ args }), /budget refunds exceeded/);
  assert.equal((await terminal.show(id)).status, "approved");
  await site.assertSound(0);
});

test("a payment that failed unsent uses up its id, so the call asks again", async (t) => {
  const { site, gateway, terminal, changes, approved } = await open(t);
  const { args } = payment();
  const id = await approved({ args });
  const log = { ...remoteLog((await startRelay(site)).url), timeoutMs: 100 };
  const cutOff = await site.serve({ ...changes, logFile: undefined, log, receiptsDir: "other" });
  assertWithheld(await cutOff.pay({ args }), /the log did not commit/);

  const next = await approved({ args });
  assert.deepEqual([next === id, (await terminal.show(next)).ranBefore], [false, []]);
  assert.equal((await gateway.pay({ args })).operation?.status, "pending");
  site.assertSent(1);
});
