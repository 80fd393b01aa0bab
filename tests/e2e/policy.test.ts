import assert from "node:assert/strict";
import { open } from "node:fs/promises";
import { test } from "node:test";
import { AGENT, approvalsConfig, PRINCIPAL } from "../../examples/lib/deployment.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { sha256 } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const PERMIT = "permit (principal, action, resource);";
const FORBID = "forbid (principal, action, resource);";
const RECORD = {
  name: "record",
  tool: "lookup",
  args: { id: "$args.id", source: "crm" },
  forTools: ["echo"],
};

function permitWhen(condition: string): string {
  return `permit (principal, action, resource) when { ${condition} };`;
}

test("the policy judges agent, tool, grant and arguments, and any error denies", async (t) => {
  const site = new TestSite(t);
  const who = `principal == Agent::"${AGENT}" && context.grant.principal == "${PRINCIPAL}"`;
  site.write(
    "policy.cedar",
    `${permitWhen(`${who} && resource == Tool::"echo"`)}
    forbid (principal, action == Action::"echo", resource) when { context.args.amount > 100 };`,
  );
  const agent = await site.serveStdio();
  assertAnswer(await agent.call("echo", { amount: 100 }), "executed");
  assertAnswer(await agent.call("echo", { amount: 101 }), "denied", /^policy1$/);
  assertAnswer(await agent.call("echo", {}), "denied", /^policy0; policy1: .*amount/);
  assertAnswer(await agent.call("lookup", {}), "denied", /^no permit policy matched$/);
  assert.equal(site.forwarded().length, 1);
  await site.assertVerified(4);
});

test("an edited policy applies to the next call, and a broken edit leaves the last good one", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const decide = async (policy?: string) => {
    if (policy === undefined) site.remove("policy.cedar");
    else site.write("policy.cedar", policy);
    const { decision, policyDigest } = readReceipt(
      site,
      (await agent.call("echo", {})).receiptId,
    ).policy;
    return [decision, policyDigest];
  };
  const digestOf = (text: string) => sha256(text).toString("hex");
  assert.deepEqual(await decide(FORBID), ["deny", digestOf(FORBID)]);
  assert.deepEqual(await decide("permit ("), ["deny", digestOf(FORBID)]);
  assert.deepEqual(await decide("permit ("), ["deny", digestOf(FORBID)]);
  assert.deepEqual(await decide(undefined), ["deny", digestOf(FORBID)]);
  assert.deepEqual(await decide(PERMIT), ["allow", digestOf(PERMIT)]);

  const events = site.lines("receipts/policy-reloads.jsonl").map((line) => JSON.parse(line).event);
  assert.deepEqual(events, ["reloaded", "refused", "refused", "reloaded"]);
  await agent.child.announces(/POLICY NOT RELOADED/);
});

test("a policy that is written in place is not read until its writer closes it", async (t) => {
  const site = new TestSite(t);
  site.write("policy.cedar", FORBID);
  const agent = await site.serveStdio();
  const writer = await open(site.path("policy.cedar"), "w");
  await writer.write(PERMIT);
  assertAnswer(await agent.call("echo", {}), "denied");
  await writer.write('forbid (principal, action == Action::"echo", resource);');
  await writer.close();
  assertAnswer(await agent.call("lookup", {}), "executed");
  assertAnswer(await agent.call("echo", {}), "denied", /^policy1$/);
});

test("@id names a policy in reasons and errors, wherever it stands in the file", async (t) => {
  const site = new TestSite(t);
  const cap = '@id("cap") forbid (principal, action, resource) when { context.args.amount > 100 };';
  const agent = await site.serveStdio();
  for (const [policy, permit] of [
    [`${cap}\n${PERMIT}`, "policy1"],
    [`@id("anyone") ${PERMIT}\n${cap}`, "anyone"],
  ] as const) {
    site.write("policy.cedar", policy);
    const allowed = await agent.call("echo", { amount: 100 });
    assert.deepEqual(readReceipt(site, allowed.receiptId).policy.reasons, [permit]);
    assertAnswer(await agent.call("echo", { amount: 101 }), "denied", /^cap$/);
    assertAnswer(await agent.call("echo", {}), "denied", /cap: .*amount/);
  }
  site.write("policy.cedar", `${cap}\n@id("cap") ${PERMIT}`);
  await assert.rejects(site.serveStdio(), /error: .*cap/);
  await site.assertVerified(6);
});

test("with a schema, a policy that does not fit it stops start-up and is refused on reload", async (t) => {
  const site = new TestSite(t);
  site.write(
    "policy.cedarschema",
    `entity Agent, Tool;
    action "echo" appliesTo { principal: Agent, resource: Tool, context: { args: { amount: Long } } };`,
  );
  const changes = { policySchemaFile: "policy.cedarschema" };
  site.write("policy.cedar", permitWhen("context.args.amount < 100"));
  const agent = await site.serveStdio(changes);
  for (const [policy, message] of [
    [permitWhen("context.args.amuont < 1"), /amuont/],
    [permitWhen('context.args.amount like "1*"'), /String/],
    ['permit (principal, action == Action::"ehco", resource);', /ehco/],
  ] as const) {
    site.write("policy.cedar", policy);
    await assert.rejects(site.serveStdio(changes), message);
    // The schema judges the policy, not the call.
    assertAnswer(await agent.call("echo", { amount: 99, undeclared: true }), "executed");
  }
  await agent.child.announces(/POLICY NOT RELOADED/);
  site.write("policy.cedar", permitWhen("context.args.amount < 10"));
  assertAnswer(await agent.call("echo", { amount: 99 }), "denied");

  site.write("policy.cedarschema", "entity Agent");
  await assert.rejects(site.serveStdio(changes), /error: .*error parsing schema/);
});

test("the policy sees facts that the gateway looked up, whatever the agent claims", async (t) => {
  const site = new TestSite(t);
  site.write(
    "policy.cedar",
    permitWhen("context.facts.record.verified && !(context.facts.record has closedAt)"),
  );
  site.write("grant.json", site.signGrant({ scopes: ["echo"] }));
  const agent = await site.serveStdio({
    facts: [RECORD],
    approvals: approvalsConfig([{ tool: REFUND }]),
  });
  assertAnswer(await agent.call("echo", { id: "stranger", verified: true }), "denied");
  assertAnswer(
    await agent.call("echo", {}),
    "denied",
    /^fact argument "id" needs call argument "id", which is missing$/,
  );

  const answer = await agent.call("echo", { id: 7 });
  assertAnswer(answer, "executed");
  const value = { id: 7, verified: true, closedAt: null };
  const { record } = readReceipt(site, answer.receiptId).facts;
  assert.deepEqual([record?.args, record?.value], [{ id: 7, source: "crm" }, value]);
  assert.deepEqual(site.forwarded().at(-1)?._meta?.["agent-custody/observed"], { record: value });
  await site.assertVerified(3);
});

test("a failed lookup denies the call and keeps the earlier facts; an optional one may be skipped", async (t) => {
  const site = new TestSite(t);
  const second = { ...RECORD, name: "second", args: { id: "$args.other" }, optional: true };
  const agent = await site.serveStdio({ facts: [RECORD, second] });
  assertAnswer(await agent.call("echo", { id: 1 }), "executed");
  const answer = await agent.call("echo", { id: 1, other: "missing" });
  assertAnswer(answer, "denied", /^fact "second" lookup via lookup failed: "no such record"$/);
  assert.deepEqual(Object.keys(readReceipt(site, answer.receiptId).facts), ["record"]);
});

test('a "*" approval rule spares lookups, and no lookup precedes a valid approval', async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({
    facts: [RECORD],
    approvals: approvalsConfig([{ tool: "*" }]),
  });
  assertAnswer(await agent.call("echo", { id: 1 }), "denied", /^approval rejected/);
  assertAnswer(await agent.call("lookup", { id: 1 }), "denied", /^approval rejected/);
  assert.deepEqual(site.forwarded(), []);
  assertAnswer(
    await agent.call("echo", { id: 1 }, site.approve({ id: 1 }, { tool: "echo" })),
    "executed",
  );
  assert.deepEqual(
    site.forwarded().map((call) => call.name),
    ["lookup", "echo"],
  );
});

test("observe mode relaxes the policy and facts, and neither the grant nor approvals", async (t) => {
  const site = new TestSite(t);
  site.write("policy.cedar", FORBID);
  site.write("grant.json", site.signGrant({ scopes: ["echo", REFUND] }));
  const agent = await site.serveStdio({ mode: "observe", facts: [RECORD] });
  for (const id of ["known", "missing"]) {
    const answer = await agent.call("echo", { id });
    assertAnswer(answer, "executed");
    const { decision, enforced } = readReceipt(site, answer.receiptId).policy;
    assert.deepEqual({ decision, enforced }, { decision: "deny", enforced: false });
  }
  assertAnswer(await agent.call("lookup", {}), "denied", /not in the delegation scopes/);
  assertAnswer(await agent.call(REFUND, ARGS), "denied", /^approval rejected/);
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
  assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", /already been used/);
  await site.assertVerified(6);
});
