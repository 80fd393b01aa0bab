import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { AGENT, type Config } from "../../examples/lib/deployment.ts";
import { payloadText } from "../../examples/lib/envelope.ts";
import { grantHeader } from "../../examples/lib/http-agent.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import {
  CAPABILITIES_KEY,
  LEGACY,
  type McpAgent,
  type Members,
  MODERN,
  toAnswer,
} from "../../examples/lib/mcp-agent.ts";
import { readBundle, readReceipt } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { link, pair, receiptNamedIn, said, siteGranting, Upstream } from "./support/mcp.ts";
import { ASKED } from "./support/scripted-tools.ts";
import { ARGS, assertAnswer, type TestSite } from "./support/site.ts";

const STDIO = link("stdio", MODERN);
const ASK = { ask: true };

function named(name: string) {
  return { who: { action: "accept", content: { name } } };
}

async function firstRound(agent: McpAgent) {
  const reply = await agent.callTool("work", ASK);
  assert.equal(reply.result?.resultType, "input_required", reply.raw);
  const { requestState, inputRequests } = reply.result;
  return { requestState: String(requestState), inputRequests, ...toAnswer(reply) };
}

function resume(agent: McpAgent, requestState: string, changes: Members = {}) {
  const params = { name: "work", arguments: ASK, inputResponses: named("Ada"), requestState };
  return agent.request("tools/call", { ...params, ...changes });
}

function continuationOf(site: TestSite, receiptId: string): unknown {
  return (readReceipt(site, receiptId).request as Members).continuation;
}

async function continuing(t: TestContext, changes: Config = {}, both = STDIO) {
  const paired = await pair(t, both, both, { continuations: "*", ...changes });
  paired.agent.capabilities = { elicitation: {} };
  return paired;
}

for (const both of [STDIO, link("HTTP", MODERN)]) {
  test(`${both.name}: each round of a continuation is a call, whose receipt names the one before`, async (t) => {
    const { site, agent, upstream } = await continuing(t, { continuations: ["work"] }, both);
    const tasks = { "io.modelcontextprotocol/tasks": {} };
    agent.capabilities = { elicitation: {}, extensions: tasks };
    const first = await firstRound(agent);
    assert.deepEqual(first.inputRequests, ASKED.inputRequests);
    assert.deepEqual(upstream.calls()[0]?.params?._meta?.[CAPABILITIES_KEY], { elicitation: {} });

    const second = await resume(agent, first.requestState);
    const { requestState, inputResponses } = said(second);
    assert.deepEqual([requestState, inputResponses], [ASKED.requestState, named("Ada")]);
    assert.deepEqual(continuationOf(site, toAnswer(second).receiptId), {
      previousReceiptId: first.receiptId,
      inputResponses: named("Ada"),
    });
    await site.assertVerified(2);
  });
}

test("the policy judges every round, and sees the answers", async (t) => {
  const { site, agent, upstream } = await continuing(t);
  const { requestState } = await firstRound(agent);
  site.write(
    "policy.cedar",
    `permit (principal, action, resource);
    forbid (principal, action, resource)
    when { context has input && context.input.who.content.name == "Mallory" };`,
  );
  const refused = await resume(agent, requestState, { inputResponses: named("Mallory") });
  assertAnswer(toAnswer(refused), "denied", /^policy1$/);
  assertAnswer(toAnswer(await resume(agent, requestState)), "executed");
  site.write("policy.cedar", "forbid (principal, action, resource);");
  assertAnswer(toAnswer(await resume(agent, requestState)), "denied");
  assert.equal(upstream.calls().length, 2);
  await site.assertVerified(4);
});

test("a state is good only for its own grant, tool and arguments", async (t) => {
  const site = siteGranting(t, "work", "other");
  const upstream = await Upstream.start(site, STDIO, ["work", "other", REFUND]);
  const config = site.config({ upstream: upstream.config, continuations: "*" });
  const gateway = await startHttpGateway(site, config);
  const agent = gateway.client({ version: MODERN });
  agent.capabilities = { elicitation: {} };
  const headers = grantHeader(site.signGrant({ agent: AGENT, scopes: ["work"] }));
  const { requestState } = await firstRound(agent);
  const attempts = [
    () => resume(agent, ASKED.requestState),
    () => resume(agent, `${requestState}A`),
    () => resume(agent, requestState, { name: "other" }),
    () => resume(agent, requestState, { arguments: { ...ASK, amount: 9_000_000 } }),
    () => resume(gateway.client({ version: MODERN, headers }), requestState),
  ];
  for (const attempt of attempts) {
    const { error, raw } = await attempt();
    assert.equal(error?.code, -32602, raw);
    assert.equal(readReceipt(site, receiptNamedIn(raw)).execution.status, "denied");
  }
  assert.equal(upstream.calls().length, 1);
  await site.assertVerified(attempts.length + 1);
});

test("an approved call can neither be continued nor bring answers that nobody signed", async (t) => {
  const { site, agent, upstream } = await continuing(t);
  const args = { ...ARGS, ...ASK };
  const meta = { "agent-custody/approval": site.approve(args) };
  const params = { name: REFUND, arguments: args };
  const smuggled = { ...params, inputResponses: named("Mallory") };
  assertAnswer(toAnswer(await agent.request("tools/call", smuggled, { meta })), "denied");
  assert.deepEqual(upstream.calls(), []);

  const asked = await agent.request("tools/call", params, { meta });
  assertAnswer(toAnswer(asked), "error");
  assert.deepEqual([asked.result?.resultType, asked.result?.requestState], ["complete", undefined]);
  assert.deepEqual(upstream.calls()[0]?.params?._meta?.[CAPABILITIES_KEY], {});
  await site.assertVerified(2);
});

test("without `continuations`, a question is an error and an answer is denied", async (t) => {
  const { site, agent, upstream } = await continuing(t, { continuations: undefined });
  assertAnswer(await agent.call("work", ASK), "error");
  const answer = { name: "work", arguments: ASK, inputResponses: named("Ada") };
  assertAnswer(toAnswer(await agent.request("tools/call", answer)), "denied");
  assert.deepEqual(
    upstream.calls().map(({ params }) => params?._meta?.[CAPABILITIES_KEY]),
    [{}],
  );
  await site.assertVerified(2);
});

test("an agent of the first era gets an error for a question", async (t) => {
  const { site, agent } = await pair(t, link("stdio", LEGACY), STDIO, { continuations: "*" });
  assertAnswer(await agent.call("work", ASK), "error");
  await site.assertVerified(1);
});

const TASK = { taskId: "a-task-handle", status: "working", createdAt: "2026-01-01T00:00:00Z" };

for (const [version, handle] of [
  [LEGACY, { task: TASK }],
  [MODERN, { resultType: "task", ...TASK }],
] as const) {
  test(`${version}: no task is asked for, and a handle is an error with a receipt`, async (t) => {
    const both = link("stdio", version);
    const { site, agent, upstream } = await continuing(t, {}, both);
    const args = { result: JSON.stringify(handle) };
    const params = { name: "work", arguments: args, task: { ttl: 1000 } };
    const reply = await agent.request("tools/call", params);
    assertAnswer(toAnswer(reply), "error", /task/);
    assert.equal(upstream.calls()[0]?.params?.task, undefined);
    assert.equal((await agent.request("tasks/get", TASK)).error?.code, -32601);
    await site.assertVerified(1);
  });
}

test("under a private rule, a receipt withholds the question and its answer", async (t) => {
  const capture = { work: { args: { mode: "digest" } } };
  const { site, agent } = await continuing(t, { capture });
  const first = await firstRound(agent);
  const second = await resume(agent, first.requestState, { inputResponses: named("Lovelace") });
  assertAnswer(toAnswer(second), "executed");
  for (const { receiptId } of [first, toAnswer(second)]) {
    assert.doesNotMatch(payloadText(readBundle(site, receiptId).envelope), /Lovelace|Whose is it/);
  }
  await site.assertVerified(2);
});
