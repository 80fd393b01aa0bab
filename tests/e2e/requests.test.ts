// Approval requests, from the side of an agent that only ever repeats its call.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { textResult } from "../../examples/lib/bare-server.ts";
import {
  AGENT,
  AGENT_TOKEN,
  type Config,
  deploy,
  PRINCIPAL,
  startGateway,
} from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { LEGACY, type McpAgent, MODERN, toAnswer } from "../../examples/lib/mcp-agent.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { digest } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import {
  BOTH,
  names,
  ONE_PERSON_RULE,
  REQUESTS_DIR,
  Terminal,
  waitingId,
  withRequests,
} from "./support/requests.ts";
import {
  ARGS,
  assertAnswer,
  FORMS,
  type Form,
  TestSite,
  TRUST_WITH_LOG_FILE,
} from "./support/site.ts";

const REQUEST_KEY = "agent-custody/approval-request";
const ONE_PERSON = [ONE_PERSON_RULE];

const OVER_HTTP: Form = {
  name: "embedded over HTTP",
  trust: TRUST_WITH_LOG_FILE,
  async start(site, changes) {
    const gateway = await startHttpGateway(site, site.config(changes));
    const agent = await gateway.connect({ version: MODERN });
    return { agent, stop: async () => assert.equal(await gateway.child.stop(), 0) };
  },
};

for (const form of [...FORMS, OVER_HTTP]) {
  test(`${form.name}: a call asks, two people sign across a restart, and its retry runs once`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const first = await form.start(site, withRequests());
    const id = waitingId(await first.agent.call(REFUND, ARGS));
    await terminal.approve(id, "approver");
    await first.stop();

    const { agent } = await form.start(site, withRequests());
    const halfway = await agent.call(REFUND, ARGS);
    assert.equal(waitingId(halfway), id);
    assert.match(halfway.reason, /1 of 2 signed/);
    await terminal.approve(id, "second-approver");
    assert.equal((await terminal.show(id)).status, "approved");
    const other = waitingId(await agent.call(REFUND, { ...ARGS, amount: 2501 }));
    assert.deepEqual(site.forwarded(), [], "nothing runs without its own live call");

    const ran = await agent.call(REFUND, ARGS);
    assertAnswer(ran, "executed");
    assert.equal(readReceipt(site, ran.receiptId).approval?.approverKeyids.length, 2);
    assertAnswer(await agent.call(REFUND, ARGS), "denied", RegExp(`already ran.*${ran.receiptId}`));
    assert.deepEqual(
      site.forwarded().map((call) => call.arguments),
      [ARGS],
    );
    const { status, outcome } = await terminal.show(id);
    assert.deepEqual(
      [status, outcome?.receiptId, outcome?.status],
      ["ran", ran.receiptId, "executed"],
    );
    assert.deepEqual(await terminal.openIds(), [other]);
    await site.assertVerified(5, form.trust);
  });
}

for (const form of FORMS) {
  test(`${form.name}: retries that race share one request and one run, which is remembered`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const { agent } = await form.start(site, withRequests({}, ONE_PERSON));
    const race = () => Promise.all(Array.from({ length: 40 }, () => agent.call(REFUND, ARGS)));
    const [id = "", ...others] = new Set((await race()).map(waitingId));
    assert.deepEqual(others, []);

    await terminal.approve(id, "approver");
    const winners = (await race()).filter(({ status }) => status === "executed");
    assert.deepEqual([winners.length, site.forwarded().length], [1, 1]);
    const receiptId = winners[0]?.receiptId;
    assertAnswer(await agent.call(REFUND, ARGS), "denied", RegExp(`already ran.*${receiptId}`));
    assert.equal((await terminal.show(id)).outcome?.receiptId, receiptId);
    assert.deepEqual(await terminal.openIds(), []);
  });

  test(`${form.name}: a denial reaches the agent without its reason, and withdraws the approval`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const { agent } = await form.start(site, withRequests());
    const id = waitingId(await agent.call(REFUND, ARGS));
    await terminal.approve(id, ...BOTH);
    const { envelope } = await terminal.show(id);
    await terminal.deny(id, "looks like fraud");

    const denied = await agent.call(REFUND, ARGS);
    assertAnswer(denied, "denied", RegExp(`an approver denied request ${id}`));
    assert.doesNotMatch(denied.raw + JSON.stringify(readReceipt(site, denied.receiptId)), /fraud/);
    assertAnswer(await agent.call(REFUND, ARGS, envelope), "withheld", /an approver denied/);
    assert.deepEqual([site.forwarded(), await terminal.openIds()], [[], []]);
    await site.assertVerified(3, form.trust);
  });
}

test("a late racer for an approval that has run leaves a newer request for the call open", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site, "--config=approvals.json");
  const { gateway, approvals } = await deploy(
    site,
    site.config(withRequests({ repeatWindowSeconds: 0 })),
  );
  const first = waitingId(await gateway.agent.call(REFUND, ARGS));
  await terminal.approve(first, ...BOTH);
  const { envelope } = await terminal.show(first);
  assertAnswer(await gateway.agent.call(REFUND, ARGS), "executed");
  const second = waitingId(await gateway.agent.call(REFUND, ARGS));
  await terminal.approve(second, "approver");

  // As from a gateway that checked the first approval before the winner spent it.
  const call = {
    principal: PRINCIPAL,
    agent: AGENT,
    tool: REFUND,
    arguments: jsonBytes(ARGS),
    approval: jsonBytes(envelope),
  };
  const late = await approvals.rpc.call("ApprovalsService/Consume", { call, receiptId: "late" });
  assert.equal(late.outcome, "CONSUME_OUTCOME_ALREADY_USED");

  assert.deepEqual(await terminal.openIds(), [second]);
  await terminal.approve(second, "second-approver");
  assertAnswer(await gateway.agent.call(REFUND, ARGS), "executed");
  assert.equal(site.forwarded().length, 2);
});

test("the answer holds the request's id, its link and what to do, in text and in _meta", async (t) => {
  const site = new TestSite(t);
  const inboxUrl = "https://approvals.example/inbox";
  const agent = await site.serveStdio(withRequests({ inboxUrl }, ONE_PERSON));
  const asked = await agent.callTool(REFUND, ARGS);
  const requestId = waitingId(toAnswer(asked));
  const link = `${inboxUrl}/#${requestId}`;
  assert.ok(toAnswer(asked).reason.includes(` ${link} `));
  assert.match(toAnswer(asked).reason, /repeat this call with exactly the same arguments/);
  assert.deepEqual(asked.result?._meta?.[REQUEST_KEY], { requestId, status: "pending", link });

  await new Terminal(site).approve(requestId, "approver");
  const { receiptId } = await agent.call(REFUND, ARGS);
  const again = await agent.callTool(REFUND, ARGS);
  assert.deepEqual(again.result?._meta?.[REQUEST_KEY], { requestId, status: "ran", receiptId });
});

test("identical calls merge however they are spelt, and any other call stays apart", async (t) => {
  const site = new TestSite(t);
  const everyTool = withRequests({}, [{ tool: "*" }]);
  const agent = await site.serveStdio(everyTool);
  const id = waitingId(await agent.call(REFUND, ARGS));
  const respelt = '{ "currency":"\\u0047BP", "amount":2500, "customer_id":"cust_123" }';
  assert.equal(waitingId(await agent.call(REFUND, respelt)), id);
  await new Terminal(site).approve(id, "approver");

  const answers = [await agent.call("echo", ARGS), await agent.call(REFUND, { ...ARGS, x: null })];
  for (const changes of [{ agent: "another-agent" }, { principal: "another-user" }]) {
    site.write("other-grant.json", site.signGrant(changes));
    const other = await site.serveStdio({ ...everyTool, grantFile: "other-grant.json" });
    answers.push(await other.call(REFUND, ARGS));
  }
  assert.equal(new Set([id, ...answers.map(waitingId)]).size, 5);
  assert.deepEqual(site.forwarded(), []);
});

test("neither an id nor a file's name follows from the call, and only the owner can read them", async (t) => {
  const site = new TestSite(t);
  const ask = async (dir: string) =>
    waitingId(await (await site.serveStdio(withRequests({ dir }))).call(REFUND, ARGS));
  const [id, elsewhere] = [await ask(REQUESTS_DIR), await ask("other-requests")];
  assert.notEqual(id.slice(0, 12), elsewhere.slice(0, 12));

  const entries = readdirSync(site.path(REQUESTS_DIR), { recursive: true, encoding: "utf8" });
  assert.ok(![id, ...entries].join().includes(digest(ARGS).slice(0, 12)));
  for (const name of [".", ...entries]) {
    assert.equal(statSync(site.path(`${REQUESTS_DIR}/${name}`)).mode & 0o077, 0, name);
  }
});

test("a call that would be refused anyway asks nobody", async (t) => {
  const site = new TestSite(t);
  site.write("grant.json", site.signGrant({ scopes: [REFUND, "unoffered"] }));
  site.write(
    "policy.cedar",
    "permit (principal, action, resource) unless { context.args has forbidden };",
  );
  const agent = await site.serveStdio(withRequests({}, [{ tool: "*" }]));
  assertAnswer(await agent.call("echo", ARGS), "denied", /not in the delegation scopes/);
  assertAnswer(await agent.call(REFUND, { forbidden: true }), "denied");
  assertAnswer(await agent.call("unoffered", ARGS), "withheld", /no upstream offers/);
  assertAnswer(await agent.call(REFUND, '{"a":1,"a":2}'), "denied", /ambiguous/);
  assertAnswer(await agent.call(REFUND, { amount: 25.5 }), "denied", /invalid approval/);
  assertAnswer(await agent.call(REFUND, ARGS, site.approve({})), "denied", /does not match/);
  assertAnswer(await agent.call(REFUND, { text: "x".repeat(4 << 20) }), "denied", /too much/);
  assert.deepEqual(await new Terminal(site).list("--all"), []);
  await site.assertVerified(7);
});

test("the policy judges the retry afresh, and its refusal does not cost the approval", async (t) => {
  const site = new TestSite(t);
  const config = withRequests({}, ONE_PERSON);
  const agent = await site.serveStdio(config);
  await new Terminal(site).approve(waitingId(await agent.call(REFUND, ARGS)), "approver");
  site.write("forbid.cedar", "forbid (principal, action, resource);");
  const stricter = await site.serveStdio({ ...config, policyFile: "forbid.cedar" });
  assertAnswer(await stricter.call(REFUND, ARGS), "denied");
  assertAnswer(await agent.call(REFUND, ARGS), "executed");
  await site.assertVerified(3);
});

test("in observe mode a protected call still waits for people", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({ ...withRequests(), mode: "observe" });
  waitingId(await agent.call(REFUND, ARGS));
  assert.deepEqual(site.forwarded(), []);
  await site.assertVerified(1);
});

test("an agent's open requests are capped, apart from other agents', until one is decided", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const config = withRequests({ maxPendingPerAgent: 2 });
  const agent = await site.serveStdio(config);
  const ask = (amount: number) => agent.call(REFUND, { ...ARGS, amount });
  const answers = await Promise.all([1, 2, 3, 4, 5].map(ask));
  const isCapped = ({ reason }: { reason: string }) => /2 requests waiting.*limit/.test(reason);
  assert.equal(answers.filter(isCapped).length, 3);
  const id = waitingId(await ask(answers.findIndex((answer) => !isCapped(answer)) + 1));

  site.write("other-grant.json", site.signGrant({ agent: "another-agent" }));
  const other = await site.serveStdio({ ...config, grantFile: "other-grant.json" });
  waitingId(await other.call(REFUND, ARGS));
  await terminal.deny(id);
  waitingId(await ask(6));
  assert.ok(isCapped(await ask(7)));
});

test("an agent's limit counts the requests that it opened through another gateway", async (t) => {
  const site = new TestSite(t);
  const config = withRequests({ maxPendingPerAgent: 4 });
  const [first, second] = [await site.serveStdio(config), await site.serveStdio(config)];
  for (const [amount, agent] of [first, first, second, second].entries()) {
    waitingId(await agent.call(REFUND, { ...ARGS, amount: amount + 1 }));
  }
  assertAnswer(await first.call(REFUND, { ...ARGS, amount: 5 }), "denied", /4 requests waiting/);
});

test("a request expires, and so does a denial; the call then asks afresh", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const lasting = await site.serveStdio(withRequests());
  const brief = await site.serveStdio(withRequests({ ttlSeconds: 1 }));
  const other = { ...ARGS, amount: 1 };
  const denied = waitingId(await lasting.call(REFUND, other));
  await terminal.deny(denied);
  const id = waitingId(await brief.call(REFUND, ARGS));
  await terminal.untilExpired(id);

  assert.match((await terminal.sign(id, "approver")).stderr, /no longer open.*expired/);
  assert.notEqual(waitingId(await lasting.call(REFUND, ARGS)), id);
  assert.notEqual(waitingId(await lasting.call(REFUND, other)), denied);
  assert.equal((await terminal.sign(id, "approver")).code, 1, "an old id opens nothing newer");
});

test("the first signature fixes the approval's id and expiry, and the request ends with it", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const agent = await site.serveStdio(withRequests());
  const id = waitingId(await agent.call(REFUND, ARGS));
  await terminal.sign(id, "approver", "--ttl-minutes=5");
  const before = await terminal.show(id);
  await terminal.sign(id, "second-approver", "--ttl-minutes=15");
  const { envelope, expiresAt, signers } = await terminal.show(id);
  assert.ok(envelope);
  assert.deepEqual([envelope.payload, names(signers)], [before.envelope?.payload, BOTH]);
  const terms = payloadOf<{ issuedAt: string; expiresAt: string }>(envelope);
  assert.equal(terms.expiresAt, expiresAt);
  assert.equal(Date.parse(expiresAt) - Date.parse(terms.issuedAt), 300_000);

  const lapsed = waitingId(await agent.call(REFUND, {}));
  await terminal.sign(lapsed, "approver", "--ttl-minutes=0.04");
  await terminal.untilExpired(lapsed);
  const fresh = await terminal.show(waitingId(await agent.call(REFUND, {})));
  assert.deepEqual([fresh.requestId === lapsed, fresh.signers], [false, []]);
});

test("a retry is told of a call that ran on its own approval, failed, or may have run", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const rules = [{ ...ONE_PERSON_RULE, tool: "*" }];
  const agent = await site.serveStdio(withRequests({}, rules));
  const later = await site.serveStdio(withRequests({ repeatWindowSeconds: 0 }, rules));
  const cases = [
    [REFUND, ARGS, "executed", "already ran"],
    ["verbatim", { result: textResult("no", { isError: true }) }, "failed", "already ran"],
    ["throw", {}, "error", "may have run"],
  ] as const;
  for (const [tool, args, status, told] of cases) {
    const { receiptId } = await agent.call(tool, args, site.approve(args, { tool }));
    const retry = await agent.call(tool, args);
    assertAnswer(retry, "denied", RegExp(told));
    assert.ok(retry.reason.includes(receiptId));
    assert.deepEqual(await terminal.openIds(), []);

    const asked = await later.call(tool, args);
    assertAnswer(asked, "denied", RegExp(`not sent, but .* earlier, as receipt ${receiptId}`));
    const id = waitingId(asked);
    const { ranBefore } = await terminal.show(id);
    assert.deepEqual(
      ranBefore.map((run) => [run.receiptId, run.status]),
      [[receiptId, status]],
    );
    assert.match(await terminal.output("list"), /REPEAT/);
    const { stderr } = await terminal.sign(id, "approver");
    assert.match(stderr, RegExp(`WARNING +the same call .*${receiptId}`));
    assertAnswer(await later.call(tool, args), status);
  }
});

test("a call that a crash cut off may have run, and is not asked about again", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  const config = withRequests({}, ONE_PERSON);
  const args = { ...ARGS, waitFor: "never" };
  const doomed = await site.serveStdio(config);
  const id = waitingId(await doomed.call(REFUND, args));
  await terminal.approve(id, "approver");
  const cutOff = assert.rejects(doomed.call(REFUND, args));
  await site.untilForwarded(1);
  await doomed.child.stop("SIGKILL");
  await cutOff;

  const retry = await (await site.serveStdio(config)).call(REFUND, args);
  const receiptId = (await terminal.show(id)).outcome?.receiptId ?? "";
  assertAnswer(retry, "denied", RegExp(`${receiptId}, and may have run`));
  assert.equal(readReceipt(site, receiptId).execution.status, "error");
  assert.equal(site.forwarded().length, 1);
});

const HOLDING: Config = withRequests({ waitSeconds: 100 }, ONE_PERSON);

/** Makes a call under the id "held", and returns once the gateway has said that it holds it. */
async function hold(agent: McpAgent) {
  const reply = agent.callTool(REFUND, ARGS, { id: "held", meta: { progressToken: "p" } });
  reply.catch(() => {});
  const { params } = await until("progress", () => agent.received("notifications/progress")[0]);
  assert.equal(params?.progressToken, "p");
  assert.match(String(params?.message), /is waiting for an approver/);
  return { reply };
}

for (const form of [...FORMS, OVER_HTTP]) {
  test(`${form.name}: a held call runs once it is approved, or ends once it is denied, with one receipt`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    const { agent } = await form.start(site, HOLDING);
    const approved = agent.call(REFUND, ARGS);
    await terminal.approve(await terminal.untilAsked(), "approver");
    assertAnswer(await approved, "executed");

    const denied = agent.call(REFUND, {});
    await terminal.deny(await terminal.untilAsked());
    assertAnswer(await denied, "denied", /an approver denied/);
    assertAnswer(await agent.call(REFUND, ARGS), "denied", /already ran/);
    await site.assertVerified(3, form.trust);
  });
}

test("a held call blocks no other, and leaves its request open when the wait runs out", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio(withRequests({ waitSeconds: 1 }));
  const { reply } = await hold(agent);
  assertAnswer(await agent.call("echo", {}), "executed");
  assert.deepEqual([waitingId(toAnswer(await reply))], await new Terminal(site).openIds());
  await site.assertVerified(2);
});

async function overHttp(site: TestSite, version: string) {
  const agent = await (await startHttpGateway(site, site.config(HOLDING))).connect({ version });
  await hold(agent);
  return agent;
}

async function overStdio(site: TestSite) {
  const agent = await site.serveStdio(HOLDING);
  await hold(agent);
  return agent;
}

const DEPARTURES: Record<string, (site: TestSite) => Promise<unknown>> = {
  "the client cancels": async (site) => (await overStdio(site)).cancel("held"),
  "standard input closes": async (site) => assert.equal(await (await overStdio(site)).close(), 0),
  "the gateway is stopped": async (site) =>
    assert.equal(await (await overStdio(site)).child.stop(), 0),
  "an HTTP client with a session hangs up": async (site) =>
    (await overHttp(site, LEGACY)).disconnect(),
  "an HTTP client without one hangs up": async (site) =>
    (await overHttp(site, MODERN)).disconnect(),
  async "a gRPC deadline passes"(site) {
    const { rpc } = await startGateway(site, site.config(HOLDING));
    await new Promise((ready) => rpc.channel.waitForReady(Number.POSITIVE_INFINITY, ready));
    const request = { tool: REFUND, arguments: jsonBytes(ARGS) };
    const options = { token: AGENT_TOKEN, timeoutMs: 1000 };
    await assert.rejects(rpc.call("GatewayService/CallTool", request, options), /DEADLINE/);
  },
};

for (const [departure, depart] of Object.entries(DEPARTURES)) {
  test(`the wait stops when ${departure}, and a later approval waits for a live call`, async (t) => {
    const site = new TestSite(t);
    const terminal = new Terminal(site);
    await depart(site);
    const receiptId = await until("the held call has its receipt", () => receiptIds(site)[0]);
    assert.equal(readReceipt(site, receiptId).execution.status, "denied");
    await terminal.approve(await terminal.untilAsked(), "approver");

    assertAnswer(await (await site.serveStdio(HOLDING)).call(REFUND, ARGS), "executed");
    assert.equal(site.forwarded().length, 1);
  });
}
