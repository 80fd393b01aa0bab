// How operations end: by reconciliation, by an operator's closure, and after a crash.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  approvalsConfig,
  remoteLog,
  startApprovals,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { LEGACY } from "../../examples/lib/mcp-agent.ts";
import { readBundle } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { Key } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { capturing } from "./support/capture.ts";
import { LOG_ENV, startHttpLog } from "./support/http.ts";
import { listen } from "./support/mcp.ts";
import { HttpEndpoint, type Toolbox } from "./support/mcp-server.ts";
import {
  assertLeft,
  BUDGET,
  LOOKUP,
  type Payment,
  PaymentSite,
  payment,
  RECONCILE,
  REST_TOOLS,
  RULE,
  STORES,
} from "./support/payments.ts";
import type { Fault } from "./support/provider.ts";
import { silence, startMeddler, startRelay } from "./support/proxies.ts";
import { assertError } from "./support/site.ts";

const REASON = "support ticket 4711: it never arrived";

function tryReconcile(site: PaymentSite, { id }: Payment) {
  return site.run("reconcile", `--operation=${id}`);
}

function tryClose(site: PaymentSite, { id }: Payment, ...flags: string[]) {
  return site.run("operations", "close", id, `--reason=${REASON}`, ...flags);
}

function reconciliations(site: PaymentSite) {
  return site.receipts().filter((receipt) => receipt.reconciliation);
}

/** A log that leaves every append unanswered while `stalled` is set. */
async function stallingLog(site: PaymentSite) {
  const state = { stalled: false, waiting: 0 };
  const translog = await startTranslog(site);
  const url = await startMeddler(site, "TranslogService", translog, (method, forward) => {
    if (!state.stalled || !method.endsWith("Append")) return forward();
    state.waiting++;
    return silence();
  });
  return { state, changes: { logFile: undefined, log: remoteLog(url) } };
}

for (const [store, setup] of STORES) {
  test(`${store}: a payment whose answer was lost is confirmed from the provider's record`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const gateway = await site.serve();
    site.provider.next("drop answer");
    const refund = payment();
    const first = await gateway.pay(refund);
    site.provider.settle("succeeded");
    site.write("gateway.json", site.config({ grantFile: undefined }));

    const settlement = await site.reconcile(refund);
    assert.deepEqual([settlement.operation, settlement.status], [refund.id, "confirmed"]);
    const receipt = site.receiptOf(settlement);
    assert.deepEqual(receipt.operation, { ...first.operation, status: "confirmed" });
    assert.deepEqual(receipt.reconciliation?.original, readBundle(site, first.receiptId));
    assert.deepEqual(receipt.request.args, { key: first.operation?.idempotencyKey });
    assert.deepEqual(receipt.policy.reasons, [
      "reconciliation: the gateway read the provider record and evaluated no policy",
    ]);

    site.provider.settle("declined");
    assert.deepEqual(await site.reconcile(refund), settlement);
    assert.equal(site.provider.lookups.length, 1);
    const again = await gateway.pay(refund);
    assert.deepEqual(
      [JSON.parse(again.text).status, again.isError, again.receiptId, again.operation],
      ["succeeded", false, receipt.receiptId, receipt.operation],
    );
    await assertLeft(gateway, BUDGET.limit - 2500);
    await site.assertSound(2);
  });

  test(`${store}: a declined payment frees its budget, and its retry is an error`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const gateway = await site.serve();
    const refund = payment();
    await gateway.pay(refund);
    site.provider.settle("declined");
    const racers = await Promise.all([1, 2, 3].map(() => site.reconcile(refund)));
    assert.deepEqual(racers, Array(3).fill({ ...racers[0], status: "failed" }));
    assert.equal(reconciliations(site).length, 1);

    const again = await gateway.pay(refund);
    assert.deepEqual([JSON.parse(again.text).status, again.isError], ["declined", true]);
    await assertLeft(gateway, BUDGET.limit);
    await site.assertSound(2);
  });

  test(`${store}: after kill -9 in mid-payment, nothing is sent again and all gets settled`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const doomed = await site.serve();
    const [arrived, lost] = [payment(1000), payment(2000)];
    site.provider.fault = ({ args }) => (args.amount === 1000 ? "hold answer" : "hold request");
    const cutOff = Promise.allSettled([doomed.pay(arrived), doomed.pay(lost)]);
    await site.provider.untilPayments(2);
    await doomed.child.stop("SIGKILL");
    await cutOff;
    site.provider.fault = () => undefined;

    const heir = await site.serve();
    for (const refund of [arrived, lost]) {
      const { text, receiptId } = await heir.pay(refund);
      assert.match(text, /^Operation outcome is unknown/);
      const { execution, operation } = site.receipt(receiptId);
      assert.deepEqual([execution.status, operation?.status], ["error", "unknown"]);
    }
    site.provider.settle("succeeded");
    assert.equal((await site.reconcile(arrived)).status, "confirmed");
    assertError(await tryClose(site, lost), /may still be in flight/);
    assert.equal((await site.closeOperation(lost, REASON, "--force")).status, "failed");
    await assertLeft(heir, BUDGET.limit - 1000);
    await site.assertSound(3);
  });

  test(`${store}: serving gateways reconcile by themselves, each operation once`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const changes = site.operations({ reconcileEverySeconds: 1 });
    const [one, other] = await Promise.all([site.serve(changes), site.serve(changes)]);
    site.provider.next("drop answer");
    await one.pay(payment(1000));
    await other.pay(payment(1000));
    site.provider.settle("succeeded");
    const declined = await one.pay(payment(1000));
    const key = declined.operation?.idempotencyKey ?? "";
    site.provider.records.set(key, { idempotencyKey: key, status: "declined" });
    const open = payment(500);
    await other.pay(open);

    await until("three are reconciled", () => reconciliations(site).length >= 3);
    await until("one is left", async () => (await site.list()).length === 1);
    assert.equal((await site.show(open)).status, "pending");
    const outcomes = reconciliations(site).map((receipt) => receipt.operation?.status);
    assert.deepEqual(outcomes.sort(), ["confirmed", "confirmed", "failed"]);
    await assertLeft(one, BUDGET.limit - 2500);
    await site.assertSound(5);
  });

  test(`${store}: an operator closes a payment that never arrived, with a signed reason`, async (t) => {
    const site = await PaymentSite.open(t, setup);
    const timeoutMs = 1500;
    const gateway = await site.serve(site.upstream({ timeoutMs }));
    site.provider.next("drop request");
    const refund = payment();
    const first = await gateway.pay(refund);
    const landed = sleep(timeoutMs);
    assertError(await tryReconcile(site, refund), /provider|lookup/);
    await landed;

    const settlement = await site.closeOperation(refund, REASON);
    assert.deepEqual([settlement.operation, settlement.status], [refund.id, "failed"]);
    const { execution, operation } = site.receiptOf(settlement);
    assert.deepEqual(operation, { ...first.operation, status: "failed" });
    assert.equal(execution.status, "withheld");
    assert.ok(execution.reason?.includes(REASON), execution.reason);

    const again = await gateway.pay(refund);
    assert.deepEqual([again.isError, again.operation?.status], [true, "failed"]);
    assert.deepEqual(await site.list(), []);
    await assertLeft(gateway, BUDGET.limit);
    await site.assertSound(2);
  });
}

test("reconcile refuses whatever is not a final record of this payment, and signs nothing", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const refund = payment();
  const idempotencyKey = (await gateway.pay(refund)).operation?.idempotencyKey;
  const good = { idempotencyKey, status: "succeeded" };
  const faults: Fault[] = [
    { status: 200, body: { ...good, status: "processing" } },
    { status: 200, body: { ...good, status: "Succeeded" } },
    { status: 200, body: { ...good, status: ["succeeded"] } },
    { status: 200, body: { ...good, idempotencyKey: "0".repeat(64) } },
    { status: 200, body: { status: "declined" } },
    { status: 200, body: [good] },
    { status: 500, body: good },
    "drop request",
  ];
  for (const fault of faults) {
    site.provider.lookupFault = fault;
    assertError(await tryReconcile(site, refund), /./);
  }
  assert.equal(site.provider.lookups.length, faults.length);
  assertError(await tryReconcile(site, payment()), /no operation|unknown operation/);
  assertError(await site.run("reconcile", "--operation=order-17"), /order-17|UUID/);
  assert.equal(site.receipts().length, 1);
  await assertLeft(gateway, BUDGET.limit - 2500);
});

test("the status and the key may lie at any depth of the record", async (t) => {
  const site = await PaymentSite.open(t);
  const reconcile = { ...RECONCILE, statusPath: "data.state", identityPath: "data.meta.key" };
  const gateway = await site.serve(site.operations({ tools: [{ ...RULE, reconcile }] }));
  const refund = payment();
  const key = (await gateway.pay(refund)).operation?.idempotencyKey;
  site.provider.lookupFault = {
    status: 200,
    body: { data: { state: "succeeded", meta: { key } } },
  };
  assert.equal((await site.reconcile(refund)).status, "confirmed");
  await site.assertSound(1);
});

for (const via of ["REST", "MCP"] as const) {
  test(`${via}: a payment that timed out is not stranded by a longer timeout`, async (t) => {
    const site = await PaymentSite.open(t, { via });
    const hasty = await site.serve(site.upstream({ timeoutMs: via === "REST" ? 1500 : 3000 }));
    site.provider.next("hold answer");
    const refund = payment();
    const first = await hasty.pay(refund);
    assert.equal(first.operation?.status, "unknown");
    await site.provider.untilPayments(1);

    const tools = REST_TOOLS.map((tool) => ({ ...tool, description: "reworded" }));
    const more = via === "REST" ? { tools, headers: { "x-version": "2" } } : { env: { A: "b" } };
    const patient = await site.serve(site.upstream({ timeoutMs: 60_000, ...more }));
    assert.deepEqual((await patient.pay(refund)).operation, first.operation);
    site.provider.settle("succeeded");
    assert.equal((await site.reconcile(refund)).status, "confirmed");
    await site.assertSound(1);
  });
}

test("a rule that is loosened later does not publish the record of a private payment", async (t) => {
  const site = await PaymentSite.open(t);
  const refund = payment();
  const args = { mode: "digest" } as const;
  await (await site.serve(capturing({ "*": { args } }))).pay(refund);
  site.write("gateway.json", site.config(capturing({ "*": { args, result: { mode: "clear" } } })));
  site.provider.settle("succeeded");
  const { execution } = site.receiptOf(await site.reconcile(refund));
  assert.doesNotMatch(JSON.stringify(execution), /succeeded/);
  await site.assertSound(1);
});

test("an edited rule does not change the lookup that an open operation was authorized with", async (t) => {
  const site = await PaymentSite.open(t);
  const refund = payment();
  await (await site.serve()).pay(refund);
  const reconcile = { ...RECONCILE, confirmed: ["declined"], failed: ["succeeded"] };
  site.write("gateway.json", site.config(site.operations({ tools: [{ ...RULE, reconcile }] })));
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(refund)).status, "confirmed");
  await site.assertSound(1);
});

test("a new address or key blocks reconciliation and closure, but never lets a retry through", async (t) => {
  const site = await PaymentSite.open(t);
  const refund = payment();
  const first = await (await site.serve()).pay(refund);
  site.provider.settle("succeeded");

  site.writeKey("successor", new Key());
  const rekeyed = await site.serve({
    identity: { keyFile: "keys/successor.key" },
    receiptsDir: "successor-receipts",
    logFile: "successor-log.jsonl",
  });
  assert.equal((await rekeyed.pay(refund)).text, first.text);
  assertError(await tryReconcile(site, refund), /key/);
  assertError(await tryClose(site, refund, "--force"), /key/);

  const moved = await site.serve(site.upstream({ baseUrl: await site.provider.listen(site) }));
  assert.equal((await moved.pay(refund)).text, first.text);
  assertError(await tryReconcile(site, refund), /--provider-moved/);
  assertError(await tryClose(site, refund), /address|moved/);
  assert.deepEqual(site.provider.lookups, []);
  assert.equal((await site.reconcile(refund, "--provider-moved")).status, "confirmed");
  await site.assertSound(1);
});

test("reconcile settles a crashed gateway's payment with no other gateway running", async (t) => {
  const site = await PaymentSite.open(t);
  const doomed = await site.serve();
  site.provider.next("hold answer");
  const refund = payment();
  const cutOff = assert.rejects(doomed.pay(refund));
  await site.provider.untilPayments(1);
  await doomed.child.stop("SIGKILL");
  await cutOff;
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(refund)).status, "confirmed");

  // Recovery of the journal must not reopen it.
  assert.equal((await (await site.serve()).pay(refund)).operation?.status, "confirmed");
  await site.assertSound(1);
});

test("a payment whose gateway died before the log took its authorization fails unsent", async (t) => {
  const site = await PaymentSite.open(t);
  const { state, changes } = await stallingLog(site);
  const doomed = await site.serve(changes);
  state.stalled = true;
  const refund = payment();
  const cutOff = assert.rejects(doomed.pay(refund));
  await until("the authorization is on its way", () => state.waiting > 0);
  assert.equal((await site.show(refund)).status, "submitted");
  await doomed.child.stop("SIGKILL");
  await cutOff;

  state.stalled = false;
  const heir = await site.serve(changes);
  const again = await heir.pay(refund);
  assert.match(again.text, /^Operation failed and the call was not sent/);
  const { execution, operation } = site.receipt(again.receiptId);
  assert.match(execution.reason ?? "", /^the gateway stopped before it forwarded the call/);
  assert.equal(operation?.status, "failed");
  assert.deepEqual(site.provider.lookups, []);
  await assertLeft(heir, BUDGET.limit);
  await site.assertSound(1, TRUST_WITH_LOG);
});

test("a payment whose gateway died before it spent the approval fails unsent", async (t) => {
  const site = await PaymentSite.open(t);
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  let spending = false;
  const url = await startMeddler(site, "ApprovalsService", approvals, (method, forward) => {
    if (!method.endsWith("Consume")) return forward();
    spending = true;
    return silence();
  });
  const doomed = await site.serve({ approvals: { url } });
  const refund = payment(BUDGET.limit);
  const approval = site.approve(refund.args);
  const cutOff = assert.rejects(doomed.pay({ ...refund, approval }));
  await until("it asks to spend the approval", () => spending);
  await doomed.child.stop("SIGKILL");
  await cutOff;

  const heir = await site.serve({ approvals: { url: approvals.url } });
  assert.match((await heir.pay(refund)).text, /^Operation failed and the call was not sent/);
  const anew = await heir.pay({ ...refund, id: payment().id, approval });
  assert.equal(anew.operation?.status, "pending");
  await site.assertSound(1);
});

test("a store that misses a payment's answer hides nothing, and reconciliation catches it up", async (t) => {
  const site = await PaymentSite.open(t, { shared: true });
  const relay = await startRelay(site, site.services?.approvals);
  const gateway = await site.serve(site.operations({ url: relay.url, timeoutMs: 1000 }));
  site.provider.fault = () => void relay.pointAt(undefined);
  const refund = payment();
  const first = await gateway.pay(refund);
  assert.deepEqual([first.isError, first.operation?.status], [false, "pending"]);

  relay.pointAt(site.services?.approvals);
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(refund)).status, "confirmed");
  await site.assertSound(1);
});

test("a strict gateway's payments, retries and settlements verify as strict", async (t) => {
  const site = await PaymentSite.open(t);
  Object.assign(site.env, LOG_ENV);
  const log = await startHttpLog(site);
  const gateway = await site.serve({ strict: true, ...log.config({ hashOnly: true }) });
  const [paid, lost] = [payment(), payment()];
  await gateway.pay(paid);
  await gateway.pay(paid);
  site.provider.next("drop request");
  await gateway.pay(lost);
  site.provider.settle("succeeded");
  await site.reconcile(paid);
  await site.closeOperation(lost, REASON, "--force");
  await site.assertSound(2, [...TRUST_WITH_LOG, "--require-strict"]);
});

test("a reconciliation that is killed before it is logged resumes with the same outcome", async (t) => {
  const site = await PaymentSite.open(t);
  const { state, changes } = await stallingLog(site);
  const gateway = await site.serve(changes);
  const refund = payment();
  await gateway.pay(refund);
  assert.equal(await gateway.child.stop(), 0);
  site.provider.settle("declined");
  state.stalled = true;
  const args = ["reconcile", "--config=gateway.json", `--operation=${refund.id}`];
  const doomed = site.spawn({ command: programPath("agent-custody"), args });
  doomed.process.stdout.resume();
  await until("its receipt is on its way", () => state.waiting > 0);
  await doomed.stop("SIGKILL");
  assert.equal((await site.show(refund)).status, "pending");

  state.stalled = false;
  site.provider.settle("succeeded");
  assert.equal((await site.reconcile(refund)).status, "failed");
  await site.serve(changes);
  assert.equal(reconciliations(site).length, 1);
  await site.assertSound(1, TRUST_WITH_LOG);
});

test("gateways killed under load, and their callers' retries, never send a payment twice", async (t) => {
  const site = await PaymentSite.open(t);
  const refunds = Array.from({ length: 120 }, () => payment(100));
  for (const survivors of [1, 10, 25]) {
    const doomed = await site.serve();
    const last = site.provider.payments.length + survivors;
    site.provider.fault = () => {
      if (site.provider.payments.length === last) doomed.child.process.kill("SIGKILL");
      return undefined;
    };
    // In waves, so that the kill finds payments at every stage and leaves some untried.
    const queue = refunds.values();
    const caller = async () => {
      for (const refund of queue) await doomed.pay(refund);
    };
    await Promise.allSettled(Array.from({ length: 8 }, caller));
    await doomed.child.stop("SIGKILL");
  }
  site.provider.fault = () => undefined;
  const heir = await site.serve();
  const answers = await Promise.all(refunds.map((refund) => heir.pay(refund)));

  const held = answers.filter(({ operation }) => operation && operation.status !== "failed");
  const keys = new Set(held.map(({ operation }) => operation?.idempotencyKey));
  assert.ok(held.length * 100 <= BUDGET.limit);
  assert.ok(site.provider.payments.every(({ key }) => keys.has(key)));
  await site.assertSound(site.provider.payments.length);
});

test("close refuses a payment whose record is final, even by force", async (t) => {
  const site = await PaymentSite.open(t);
  site.provider.next("drop answer");
  const refund = payment();
  await (await site.serve()).pay(refund);
  for (const status of ["declined", "succeeded"]) {
    site.provider.settle(status);
    assertError(await tryClose(site, refund, "--force"), /has a record.*reconcile/);
  }
  await site.reconcile(refund);
  site.provider.records.clear();
  assertError(await tryClose(site, refund, "--force"), /confirmed/);
  assert.equal((await site.show(refund)).status, "confirmed");
  assert.equal(site.receipts().length, 2);
});

test("close needs --force for a record whose status the rule does not list as final", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const refund = payment();
  await gateway.pay(refund);
  site.provider.settle("canceled");
  assertError(await tryClose(site, refund), /not final.*--force/);
  assert.equal((await site.closeOperation(refund, REASON, "--force")).status, "failed");
  await assertLeft(gateway, BUDGET.limit);
  await site.assertSound(2);
});

test("close needs --force for one timeout after the connection broke", async (t) => {
  const site = await PaymentSite.open(t);
  const timeoutMs = 600_000;
  const gateway = await site.serve(site.upstream({ timeoutMs }));
  site.provider.next("drop request");
  const refund = payment();
  const before = Date.now();
  await gateway.pay(refund);
  const after = Date.now();
  const refusal = await tryClose(site, refund);
  assertError(refusal, /may still be in flight/);
  const broke = Date.parse(/try again after (\S+Z)/.exec(refusal.stderr)?.[1] ?? "") - timeoutMs;
  assert.ok(before <= broke && broke <= after, refusal.stderr);
});

test("close takes neither an MCP lookup's error nor text that is not JSON for absence", async (t) => {
  const site = await PaymentSite.open(t, { via: "MCP" });
  site.provider.next({ status: 500, body: { error: "try later" } });
  const refund = payment();
  await (await site.serve()).pay(refund);
  assertError(await tryClose(site, refund), /could not be asked.*--force/);
  site.provider.lookupFault = { status: 200, body: "<html>Down for maintenance</html>" };
  assertError(await tryClose(site, refund), /could not be asked.*--force/);
  assert.equal((await site.show(refund)).status, "unknown");
});

test("close does not take a lookup's empty answer for absence", async (t) => {
  const site = await PaymentSite.open(t);
  const names = [REFUND, LOOKUP].map((name) => ({ name, inputSchema: { type: "object" } }));
  const toolbox: Toolbox = {
    list: () => ({ tools: names }),
    call: ({ params }) => ({ content: [], isError: params.name === REFUND }),
  };
  const mcp = await listen(site, new HttpEndpoint({ version: LEGACY, toolbox }, () => {}).listener);
  const rest = await listen(site, ({ method }, response) =>
    response.writeHead(method === "POST" ? 400 : 202).end(),
  );
  for (const changes of [{ upstream: { url: mcp.url } }, site.upstream({ baseUrl: rest.url })]) {
    const refund = payment();
    await (await site.serve(changes)).pay(refund);
    assertError(await tryClose(site, refund), /could not be asked.*--force/);
  }
});

test("reconcile runs beside a dead upstream, and close --force without its provider", async (t) => {
  const site = await PaymentSite.open(t, { via: "MCP" });
  const gateway = await site.serve();
  const [paid, orphan] = [payment(), payment()];
  for (const refund of [paid, orphan]) await gateway.pay(refund);
  site.provider.settle("succeeded");
  const dead = { name: "dead", command: "false" };
  const upstreams = [dead, { name: "provider", ...(site.upstream().upstream as object) }];
  site.write("gateway.json", site.config({ upstream: undefined, upstreams }));
  assert.equal((await site.reconcile(paid)).status, "confirmed");

  site.write("gateway.json", site.config({ upstream: undefined, upstreams: [dead] }));
  assertError(await tryClose(site, orphan), /could not be asked.*--force/);
  assert.equal((await site.closeOperation(orphan, REASON, "--force")).status, "failed");
  await site.assertSound(2);
});

test("close needs --force if the provider cannot be asked, or acknowledged the payment", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  const [acknowledged, lost] = [payment(), payment()];
  await gateway.pay(acknowledged);
  site.provider.records.clear();
  site.provider.next("drop request");
  await gateway.pay(lost);

  assertError(await tryClose(site, acknowledged), /--force/);
  assert.equal((await site.closeOperation(acknowledged, REASON, "--force")).status, "failed");
  const outages = [401, 429, 503].map((status) => ({ status, body: { error: "not now" } }));
  for (const fault of ["drop request", ...outages] as const) {
    site.provider.lookupFault = fault;
    assertError(await tryClose(site, lost), /could not be asked.*--force/);
  }
  assert.equal((await site.show(lost)).status, "unknown");
  assert.equal((await site.closeOperation(lost, REASON, "--force")).status, "failed");
  await assertLeft(gateway, BUDGET.limit);
  await site.assertSound(3);
});

test("a payment that is still under way can be neither closed nor reconciled", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  site.provider.next("hold request");
  const refund = payment();
  const underWay = gateway.pay(refund);
  await site.provider.untilPayments(1);
  for (const flags of [[], ["--force"]]) {
    assertError(await tryClose(site, refund, ...flags), /in flight|under way/);
  }
  assertError(await tryReconcile(site, refund), /may still be in flight/);
  site.provider.release();
  assert.equal((await underWay).operation?.status, "pending");
  await site.assertSound(1);
});

test("close needs a reason and a known id, and closes once", async (t) => {
  const site = await PaymentSite.open(t, { via: "MCP" });
  site.provider.next({ status: 500, body: { error: "try later" } });
  const refund = payment();
  await (await site.serve()).pay(refund);
  assertError(await site.run("operations", "close", refund.id), /--reason/);
  assertError(await site.run("operations", "close", refund.id, "--reason", ""), /reason/);
  assertError(await tryClose(site, payment()), /no operation|unknown operation/);
  const outcomes = await Promise.all([1, 2].map(() => tryClose(site, refund, "--force")));
  assert.ok(outcomes.some(({ code }) => code === 0));
  assert.equal(site.receipts().length, 2);
  await site.assertSound(1);
});

test("operations list shows the open ones unless asked for all, and show gives one", async (t) => {
  const site = await PaymentSite.open(t);
  const gateway = await site.serve();
  assert.deepEqual(await site.list(), []);
  const [confirmed, pending, unknown] = [payment(100), payment(200), payment(300)];
  await gateway.pay(confirmed);
  site.provider.settle("succeeded");
  await site.reconcile(confirmed);
  await gateway.pay(pending);
  site.provider.next("drop answer");
  const { operation } = await gateway.pay(unknown);

  const summary = async (...flags: string[]) =>
    (await site.list(...flags)).map(({ amount, status, id }) => `${amount} ${status} ${id}`).sort();
  const open = [`200 pending ${pending.id}`, `300 unknown ${unknown.id}`];
  assert.deepEqual(await summary(), open);
  assert.deepEqual(await summary("--all"), [`100 confirmed ${confirmed.id}`, ...open]);

  const table = (await site.run("operations", "list")).stdout;
  assert.match(table, new RegExp(`${unknown.id}.*unknown`));
  assert.ok(!table.includes(confirmed.id));
  const shown = (await site.run("operations", "show", unknown.id)).stdout;
  for (const value of [operation?.idempotencyKey, operation?.originalReceiptId, "unknown", "GBP"]) {
    assert.ok(shown.includes(String(value)), `${value} is not in:\n${shown}`);
  }
  assertError(await site.run("operations", "show", payment().id), /no operation|unknown operation/);
  assert.equal(site.provider.lookups.length, 1);
});
