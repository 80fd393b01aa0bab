import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../../examples/lib/deployment.ts";
import { LEGACY } from "../../examples/lib/mcp-agent.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { link, Upstream } from "./support/mcp.ts";
import { health } from "./support/probes.ts";
import { ARGS, assertAnswer, FORMS, TestSite, TOOLS, upstream } from "./support/site.ts";

for (const form of FORMS) {
  test(`${form.name}: calls overlap, and each gets its own answer`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site);
    const tags = Array.from({ length: 100 }, (_, index) => `call-${index}.`);
    const held = tags.map((tag) => agent.call("echo", { tag, waitFor: "go" }));
    await site.untilForwarded(tags.length);
    assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
    site.write("go", "");
    const answers = await Promise.all(held);
    assert.deepEqual(
      answers.map(({ raw }) => /call-\d+\./.exec(raw)?.[0]),
      tags,
    );
    await site.assertVerified(tags.length + 1, form.trust);
  });

  test(`${form.name}: each way that an upstream can fail has its own status and receipt`, async (t) => {
    const site = new TestSite(t);
    site.write("grant.json", site.signGrant({ scopes: [...TOOLS, "unoffered"] }));
    const { agent } = await form.start(site);
    assertAnswer(await agent.call("lookup", { id: "missing" }), "failed");
    assertAnswer(await agent.call("throw", {}), "error", /^MCP error -32000: the tool broke$/);
    assertAnswer(await agent.call("verbatim", { result: "{oops" }), "error", /cannot be read/);
    assertAnswer(
      await agent.call("unoffered", {}),
      "withheld",
      /^no upstream offers tool "unoffered"$/,
    );
    assertAnswer(await agent.call("exit", {}), "error", /the outcome is unknown/);
    await site.assertVerified(5, form.trust);
  });
}

test("an upstream that does not answer in time leaves the outcome unknown and the approval spent", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({
    upstream: { ...upstream("calls.jsonl", REFUND), timeoutMs: 3000 },
  });
  const args = { ...ARGS, waitFor: "never" };
  const approval = site.approve(args);
  assertAnswer(
    await agent.call(REFUND, args, approval),
    "error",
    /no answer within 3000 ms; the outcome is unknown/,
  );
  assertAnswer(await agent.call(REFUND, args, approval), "withheld", /already been used/);
});

test("a gateway reports itself unhealthy while its upstream is down", async (t) => {
  const site = new TestSite(t);
  const server = await Upstream.start(site, link("stdio", LEGACY), ["echo", REFUND]);
  const { agent, rpc } = await startGateway(site, site.config({ upstream: server.config }));
  assert.equal(await health(rpc), "SERVING");
  server.keepDown();
  await agent.call("echo", { die: true });
  await until("it is unhealthy", async () => (await health(rpc)) === "NOT_SERVING");
  server.letUp();
  await until("it is healthy again", async () => (await health(rpc)) === "SERVING");
});

test("with several upstreams, a call goes to its tool's owner and the list follows the grant", async (t) => {
  const site = new TestSite(t);
  const upstreams = [
    { name: "payments", ...upstream("payments.jsonl", REFUND, "ungranted") },
    { name: "misc", ...upstream("misc.jsonl", "echo") },
  ];
  const agent = await site.serveStdio({ upstream: undefined, upstreams });
  assert.deepEqual(
    (await agent.request("tools/list")).result?.tools?.map((tool) => tool.name),
    [REFUND, "echo"],
  );
  const { receiptId } = await agent.call("echo", {});
  assert.equal(readReceipt(site, receiptId).tool.upstream, "misc");
  assert.deepEqual([site.lines("payments.jsonl").length, site.lines("misc.jsonl").length], [0, 1]);
});

test("an upstream gets its configured variables, and none of the gateway's secrets", async (t) => {
  const site = new TestSite(t);
  const server = {
    ...upstream("calls.jsonl", "environment", REFUND),
    env: { API_KEY: "for-the-upstream" },
  };
  const { agent } = await startGateway(site, site.config({ upstream: server }));
  const environment = JSON.parse(
    JSON.parse((await agent.call("environment", {})).raw).content[0].text,
  );
  assert.deepEqual([environment.API_KEY, environment.AGENT_TOKEN], ["for-the-upstream", undefined]);
});

test("neither an agent nor an upstream can speak for the gateway in _meta", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const forged = { "agent-custody/receipt": "forged", "agent-custody/log-pending": true, own: 1 };
  const { result } = await agent.request("tools/call", {
    name: "verbatim",
    arguments: { result: JSON.stringify({ content: [], _meta: forged }) },
    _meta: { ...forged, "agent-custody/model": "a-model" },
  });
  const [id = ""] = receiptIds(site);
  assert.deepEqual(result?._meta, { own: 1, "agent-custody/receipt": id });
  const sent = site.forwarded()[0]?._meta;
  assert.deepEqual([sent?.["agent-custody/receipt"], sent?.own], [id, undefined]);
  assert.equal(readReceipt(site, id).model.id, "a-model");
});

test("a receipt lists the facts that earlier results served to the session", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const serve = async (...ids: string[]) => {
    const result = JSON.stringify({ content: [], _meta: { "agent-custody/facts": ids } });
    return readReceipt(site, (await agent.call("verbatim", { result })).receiptId).consumed
      ?.factIds;
  };
  assert.deepEqual(await serve("b", "a"), []);
  assert.deepEqual(await serve("a", "c"), ["b", "a"]);
  assert.deepEqual(await serve(), ["b", "a", "c"]);

  const newest = Array.from({ length: 9999 }, (_, index) => `fact-${index}`);
  await serve(...newest);
  assert.deepEqual(await serve(), ["c", ...newest]);
});

test("a stdio gateway answers the calls that it took before its input ended", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const underWay = agent.call("echo", { waitFor: "go" });
  const exit = agent.close();
  await site.untilForwarded(1);
  site.write("go", "");
  assertAnswer(await underWay, "executed");
  assert.equal(await exit, 0);
});
