// Inputs and mishaps that break gateways. mcp-eras.test.ts has pages and changes of the tool list.

import assert from "node:assert/strict";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import type { Agent } from "../../examples/lib/agent.ts";
import { type Config, startGateway } from "../../examples/lib/deployment.ts";
import { payloadText } from "../../examples/lib/envelope.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { LEGACY, MODERN, toAnswer } from "../../examples/lib/mcp-agent.ts";
import { readBundle, readReceipt } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { issueCertificates } from "./support/certificates.ts";
import { startStub } from "./support/http.ts";
import { listenOnLoopback } from "./support/loopback.ts";
import {
  connectAgent,
  LINKS,
  type Link,
  link,
  pair,
  said,
  siteGranting,
  Upstream,
  untilReceipt,
  watch,
} from "./support/mcp.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

const STDIO = link("stdio", LEGACY);
const HTTP = link("HTTP", LEGACY);
const MODERN_HTTP = link("HTTP", MODERN);
const MIB = 2 ** 20;

const POLICY = `permit (principal, action, resource);
forbid (principal, action, resource) when { context.args has amount && context.args.amount > 5000 };`;

for (const both of LINKS) {
  test(`${both.name}: awkward JSON is relayed as written, and ambiguous JSON is refused`, async (t) => {
    const { site, agent, upstream } = await pair(t, both, both);
    site.write("policy.cedar", POLICY);

    await t.test("fractions, nulls and keys of two cases that no policy reads", async () => {
      for (const args of [
        '{"lat":51.50735091,"cursor":null,"tags":[null,0.5]}',
        '{"env":{"http_proxy":"a","HTTP_PROXY":"a"}}',
      ]) {
        assertAnswer(await agent.call("work", args), "executed");
        assert.ok(upstream.texts("tools/call").at(-1)?.includes(args));
      }
    });

    await t.test("a large integer in the arguments, the result and the request's id", async () => {
      const member = '"id":9007199254740993';
      const result = JSON.stringify(`{"content":[],"structuredContent":{"x":0,${member}}}`);
      const args = `{"result":${result},${member}}`;
      const { raw } = await agent.callTool("work", args, { id: 9007199254740995n });
      assert.ok(upstream.texts("tools/call").at(-1)?.includes(args));
      assert.ok(raw.includes(`{"x":0,${member}}`), raw);
      assert.ok(raw.includes('"id":9007199254740995'), raw);
      const neighbour = site.approve({ id: 9007199254740992 });
      assertAnswer(await agent.call(REFUND, `{${member}}`, neighbour), "denied");
    });

    await t.test("a lone surrogate in a result", async () => {
      const text = '"text":"\\ud83d"';
      const answer = await agent.call("work", { result: `{"content":[{"type":"text",${text}}]}` });
      assert.ok(answer.raw.includes(text));
      assert.ok(payloadText(readBundle(site, answer.receiptId).envelope).includes(text));
    });

    await t.test("a repeated key, or a case variant of one that is read", async () => {
      const sent = upstream.calls().length;
      for (const params of [
        '{"name":"work","arguments":{"amount":1,"amount":2}}',
        '{"name":"work","arguments":{"amount":100,"Amount":9000000}}',
        '{"name":"work","Name":"refund","arguments":{}}',
      ]) {
        const reply = await agent.request("tools/call", params, { id: "mine", tool: "work" });
        assert.equal(reply.id, "mine");
        assertAnswer(toAnswer(reply), "denied");
      }
      assert.equal(upstream.calls().length, sent);
    });

    await site.assertVerified(8);
  });

  test(`${both.name}: a slow and a fast call with one id each get their own result and receipt`, async (t) => {
    const { site, agent, upstream } = await pair(t, both, both);
    const slow = agent.callTool("work", { hold: true }, { id: 1 });
    await upstream.untilHeard("tools/call");
    const fast = await agent.callTool("work", { fast: true }, { id: 1 });
    await agent.call("work", { release: true });
    for (const [reply, args] of [
      [fast, { fast: true }],
      [await slow, { hold: true }],
    ] as const) {
      assert.deepEqual([reply.id, said(reply)], [1, args]);
      assert.deepEqual(readReceipt(site, toAnswer(reply).receiptId).request.args, args);
    }
    await site.assertVerified(3);
  });

  test(`${both.name}: a cancel reaches only its own call, on the right one of two upstreams`, async (t) => {
    const site = siteGranting(t, "left", "right");
    const left = await Upstream.start(site, both, ["left", REFUND], { name: "left" });
    const right = await Upstream.start(site, both, ["right"], { name: "right" });
    const { agent } = await connectAgent(site, both, {
      upstream: undefined,
      upstreams: [
        { name: "left", ...left.config },
        { name: "right", ...right.config },
      ],
    });
    const hold = (tool: string, id: number | string) =>
      agent.callTool(tool, { hold: true, tag: `${typeof id} ${id}` }, { id });
    const others = [hold("left", 1), hold("left", "2"), hold("right", 3)];
    const cancelled = watch(hold("right", 2));
    await left.untilHeard("tools/call", 2);
    const calls = await right.untilHeard("tools/call", 2);

    await agent.cancel(2);
    assert.equal((await untilReceipt(site, "number 2")).execution.status, "error");
    await right.untilHeard("notifications/cancelled");
    for (const tool of ["left", "right"]) await agent.call(tool, { release: true });
    for (const reply of await Promise.all(others)) assertAnswer(toAnswer(reply), "executed");
    assert.deepEqual(
      right.messages("notifications/cancelled").map(({ params }) => params?.requestId),
      [calls.find(({ params }) => params?.arguments?.tag === "number 2")?.id],
    );
    assert.deepEqual([left.messages("notifications/cancelled"), cancelled.answered], [[], false]);
    await site.assertVerified(6);
  });

  test(`${both.name}: a refusal for a tool with an outputSchema is plain text`, async (t) => {
    const site = siteGranting(t);
    const outputSchema = { type: "object", required: ["refunded"] };
    const upstream = await Upstream.start(site, both, [{ name: REFUND, outputSchema }]);
    const { agent } = await connectAgent(site, both, { upstream: upstream.config });
    const reply = await agent.callTool(REFUND, ARGS);
    const { isError, structuredContent, content } = reply.result ?? {};
    assert.deepEqual([isError, structuredContent, content?.length], [true, undefined, 1]);
    assert.ok(content?.[0]?.text.endsWith(`(receipt ${toAnswer(reply).receiptId})`));
  });

  test(`an answer over the cap of an upstream on ${both.name} has a receipt that says that the tool ran`, async (t) => {
    const { site, agent } = await pair(t, STDIO, both, { upstream: { maxResponseBytes: MIB } });
    // With progress, an answer over HTTP is an event stream.
    for (const steps of [0, 1]) {
      const meta = { progressToken: 1 };
      const answer = toAnswer(await agent.callTool("work", { bytes: MIB, steps }, { meta }));
      assertAnswer(answer, "error", /over the limit/);
      assert.match(readReceipt(site, answer.receiptId).execution.error ?? "", /the tool ran/);
    }
    assertAnswer(await agent.call("work", { bytes: MIB - 1000 }), "executed");
    await site.assertVerified(3);
  });
}

const MORTALS: [back: Link, behindProxy: boolean][] = [
  ...LINKS.map((back): [Link, boolean] => [back, false]),
  [HTTP, true],
];

for (const [back, behindProxy] of MORTALS) {
  test(`an upstream on ${back.name}${behindProxy ? ", behind a proxy," : ""} that dies in mid-call is restarted, and no call is sent again`, async (t) => {
    const site = siteGranting(t, "work");
    const upstream = await Upstream.start(site, back, ["work", REFUND]);
    upstream.behindProxy = behindProxy;
    if (upstream.endpoint) upstream.endpoint.streams = false;
    const gateway = await startHttpGateway(site, site.config({ upstream: upstream.config }));
    const agent = await gateway.connect();
    const health = async () => {
      const response = await fetch(new URL("/health", gateway.url));
      return `${response.status} ${((await response.json()) as { ok: boolean }).ok}`;
    };
    assert.equal(await health(), "200 true");

    const bystander = agent.call("work", { hold: true });
    await upstream.untilHeard("tools/call");
    upstream.keepDown();
    for (const answer of await Promise.all([agent.call("work", { die: true }), bystander])) {
      assertAnswer(answer, "error", /the outcome is unknown/);
    }
    await until("it is not ready", async () => (await health()) === "503 false");
    const approval = site.approve(ARGS);
    assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld");

    upstream.letUp();
    await until("it is ready again", async () => (await health()) === "200 true");
    assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
    assert.deepEqual(
      upstream.calls().map(({ params }) => params?.arguments),
      [{ hold: true }, { die: true }, ARGS],
    );
    await site.assertVerified(4);
  });
}

test("an upstream's exit is noticed while a child of its own holds its pipes", async (t) => {
  const { site, agent } = await pair(t, STDIO, STDIO, { upstream: { timeoutMs: 20_000 } });
  site.write("held", "");
  assertAnswer(await agent.call("work", { heir: "held", die: true }), "error", /has exited/);
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  site.remove("held");
});

for (const back of LINKS) {
  test(`a call that times out is cancelled at an upstream on ${back.name}`, async (t) => {
    const { agent, upstream } = await pair(t, STDIO, back, { upstream: { timeoutMs: 3000 } });
    assertAnswer(await agent.call("work", { hold: true }), "error", /the outcome is unknown/);
    const [cancel] = await upstream.untilHeard("notifications/cancelled");
    assert.equal(cancel?.params?.requestId, upstream.calls()[0]?.id);
  });
}

test("a cancel during the TLS handshake does not cost the upstream its session", async (t) => {
  const site = siteGranting(t, "work");
  await issueCertificates(site, "ca", "server");
  const upstream = await Upstream.start(site, HTTP, ["work", REFUND], { certificate: "server" });
  const url = new URL(String(upstream.config.url));
  const port = Number(url.port);
  const sockets: Socket[] = [];
  let stalling = false;
  const relay = createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    if (!stalling) pipeline(socket, connect(port, "127.0.0.1"), socket, () => {});
  });
  url.port = String(await listenOnLoopback(relay));
  site.onClose(() => relay.close());
  const agent = await site.serveStdio({ upstream: { url: url.href, caFile: "tls/ca.pem" } });

  // Each call that waits takes a connection, until one needs a new one.
  await agent.call("work", {});
  stalling = true;
  const known = sockets.length;
  let id = 100;
  while (sockets.length === known) {
    const heard = upstream.calls().length;
    watch(agent.callTool("work", { hold: true, tag: `call ${++id}` }, { id }));
    await until("it goes out", () => upstream.calls().length > heard || sockets.length > known);
  }
  stalling = false;
  await agent.cancel(id);
  await untilReceipt(site, `call ${id}`);
  assertAnswer(await agent.call("work", { release: true }), "executed");
  assert.equal(upstream.texts("initialize").length, 1);
});

test("a call that is cancelled before it goes out is withheld, and keeps its approval", async (t) => {
  const site = new TestSite(t);
  const facts = [{ name: "record", tool: "lookup", args: { waitFor: "go" }, forTools: [REFUND] }];
  const agent = await site.serveStdio({ facts });
  const args = { ...ARGS, tag: "early" };
  const approval = site.approve(args);
  const meta = { "agent-custody/approval": approval };
  const call = watch(agent.callTool(REFUND, args, { id: 1, meta }));
  await site.untilForwarded(1);
  await agent.cancel(1);
  await agent.request("ping");
  site.write("go", "");
  assert.equal((await untilReceipt(site, "early")).execution.status, "withheld");
  assertAnswer(await agent.call(REFUND, args, approval), "executed");
  assert.equal(call.answered, false);
  await site.assertVerified(2);
});

test("one agent's session cannot cancel a call of another with the same id", async (t) => {
  const site = new TestSite(t);
  const gateway = await startHttpGateway(site, site.config());
  const [owner, other] = [await gateway.connect(), await gateway.connect()];
  const call = owner.callTool("echo", { waitFor: "go" }, { id: 1 });
  await site.untilForwarded(1);
  await other.cancel(1);
  site.write("go", "");
  assertAnswer(toAnswer(await call), "executed");
});

test("in a session, a lost connection cancels nothing", async (t) => {
  const site = new TestSite(t);
  const gateway = await startHttpGateway(site, site.config());
  const agent = await gateway.connect();
  watch(agent.callTool("echo", { waitFor: "go", tag: "lost" }));
  await site.untilForwarded(1);
  agent.disconnect();
  await (await gateway.connect()).request("ping");
  site.write("go", "");
  assert.equal((await untilReceipt(site, "lost")).execution.status, "executed");
});

test("an upstream that exits at start-up is named, without waiting for its timeout", async (t) => {
  const site = siteGranting(t, "work");
  const sound = await Upstream.start(site, STDIO, [REFUND], { name: "sound" });
  const broken = await Upstream.start(site, STDIO, ["work"], { name: "broken" });
  broken.keepDown();
  const upstreams = [
    { name: "payments", ...sound.config },
    { name: "warehouse", ...broken.config, timeoutMs: 86_400_000 },
  ];
  site.write("gateway.json", site.config({ upstream: undefined, upstreams }));
  assertError(await site.cli("gateway", "--config=gateway.json"), /warehouse/);
});

for (const status of [404, 400]) {
  test(`after an upstream forgets the session with a ${status}, the next calls run once each`, async (t) => {
    const { site, agent, upstream } = await pair(t, STDIO, HTTP);
    assert.ok(upstream.endpoint);
    upstream.endpoint.forgottenStatus = status;
    upstream.endpoint.sessions.clear();
    await sleep(150); // The gateway trusts a session for 100 ms after an answer.
    const calls = [agent.call(REFUND, ARGS, site.approve(ARGS)), agent.call("work", {})];
    for (const answer of await Promise.all(calls)) assertAnswer(answer, "executed");
    assert.deepEqual([upstream.calls().length, upstream.endpoint.sessions.size], [2, 1]);
    await site.assertVerified(2);
  });
}

test("a tool's error that looks like a lost session does not make it run again", async (t) => {
  const { site, agent, upstream } = await pair(t, STDIO, HTTP);
  assert.ok(upstream.endpoint);
  const args = { ...ARGS, error: { code: -32603, data: { why: "the checkout session ended" } } };
  for (const status of [400, 404]) {
    upstream.endpoint.errorStatus = status;
    assertAnswer(await agent.call(REFUND, args, site.approve(args)), "error", /as scripted/);
  }
  assert.deepEqual([upstream.calls().length, upstream.endpoint.sessions.size], [2, 1]);
});

test("an upstream that answers server/discover with a 500 is greeted by initialize", async (t) => {
  const site = siteGranting(t, "work");
  const upstream = await Upstream.start(site, HTTP, ["work", REFUND]);
  assert.ok(upstream.endpoint);
  upstream.endpoint.sessionlessStatus = 500;
  const agent = await site.serveStdio({ upstream: upstream.config });
  assertAnswer(await agent.call("work", {}), "executed");
});

test("a tool that appears unannounced is callable, and a rule may name it in advance", async (t) => {
  const site = siteGranting(t, "work");
  const upstream = await Upstream.start(site, STDIO, ["work"]);
  const agent = await site.serveStdio({ upstream: upstream.config, expectedTools: [REFUND] });
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", /no upstream offers/);
  upstream.offer(["work", "hidden", REFUND]);
  await until("it is listed", async () => (await agent.toolNames()).includes(REFUND));
  assertAnswer(await agent.call(REFUND, ARGS), "denied", /approval rejected/);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
});

test("an upstream cannot take over a tool that another already offers", async (t) => {
  const site = siteGranting(t, "work", "later");
  const usurper = await Upstream.start(site, STDIO, ["work"], { name: "usurper" });
  const owner = await Upstream.start(site, STDIO, [REFUND], { name: "owner" });
  const agent = await site.serveStdio({
    upstream: undefined,
    upstreams: [
      { name: "usurper", ...usurper.config },
      { name: "owner", ...owner.config },
    ],
  });
  usurper.offer(["work", REFUND, "later"]);
  await agent.call("work", { announce: true });
  await until("the new list is in", async () => (await agent.toolNames()).includes("later"));
  assert.deepEqual((await agent.toolNames()).toSorted(), ["later", REFUND, "work"]);
  const { receiptId } = await agent.call(REFUND, ARGS, site.approve(ARGS));
  assert.equal(readReceipt(site, receiptId).tool.upstream, "owner");
});

test("an HTTP upstream gets its own credentials over TLS, and none of the agent's", async (t) => {
  const site = siteGranting(t, "work");
  await issueCertificates(site, "ca", "server");
  await issueCertificates(site, "stranger");
  const upstream = await Upstream.start(site, HTTP, ["work", REFUND], { certificate: "server" });
  const env = { UPSTREAM_TOKEN: "the-upstreams-own-token", TENANT_KEY: "a-second-secret" };
  const connect = (caFile: string) => {
    const credentials = { tokenEnv: "UPSTREAM_TOKEN", headerEnv: { "x-key": "TENANT_KEY" } };
    const entry = { ...upstream.config, ...credentials, headers: { "x-tenant": "acme" }, caFile };
    return connectAgent(site, HTTP, { upstream: entry }, env);
  };
  await assert.rejects(connect("tls/stranger.pem"), /certificate/i);
  const { agent } = await connect("tls/ca.pem");
  const answer = await agent.call("work", {});
  const [sent = {}] = upstream.callHeaders;
  assert.deepEqual(
    [sent.authorization, sent["x-key"], sent["x-tenant"]],
    [`Bearer ${env.UPSTREAM_TOKEN}`, env.TENANT_KEY, "acme"],
  );
  const shown = answer.raw + payloadText(readBundle(site, answer.receiptId).envelope);
  for (const secret of Object.values(env)) assert.ok(!shown.includes(secret));
});

test("an HTTP upstream's redirect is not followed", async (t) => {
  const site = new TestSite(t);
  const elsewhere = await startStub(site, () => undefined);
  const { url } = await startStub(site, () => ({
    status: 307,
    headers: { location: elsewhere.url },
  }));
  site.write("gateway.json", site.config({ upstream: { url } }));
  assertError(await site.cli("gateway", "--config=gateway.json"), /307|redirect/);
  assert.deepEqual(elsewhere.requests, []);
});

interface Route {
  name: string;
  back: Link;
  start(site: TestSite, changes: Config): Promise<Agent>;
}

function mcpRoute(front: Link, back: Link): Route {
  return {
    name: `from ${front.name} to ${back.name}`,
    back,
    start: async (site, changes) => (await connectAgent(site, front, changes)).agent,
  };
}

const GRPC: Route = {
  name: `from gRPC to ${STDIO.name}`,
  back: STDIO,
  start: async (site, changes) => (await startGateway(site, site.config(changes))).agent,
};

async function open(t: TestContext, { back, start }: Route) {
  const site = siteGranting(t, "work");
  const upstream = await Upstream.start(site, back, ["work", REFUND]);
  return { site, upstream, agent: await start(site, { upstream: upstream.config }) };
}

for (const route of [...LINKS.map((both) => mcpRoute(both, both)), GRPC]) {
  test(`${route.name}: a result of 5 MiB is relayed`, async (t) => {
    const { site, agent } = await open(t, route);
    const answer = await agent.call("work", { bytes: 5 * MIB });
    assertAnswer(answer, "executed");
    assert.ok(answer.raw.includes("x".repeat(5 * MIB)));
    await site.assertVerified(1);
  });
}

// More than one of several upstreams may have, and fewer than a port's connections.
const WAITING = 4500;

for (const route of [mcpRoute(STDIO, STDIO), mcpRoute(HTTP, MODERN_HTTP), GRPC]) {
  test(`${route.name}: ${WAITING} calls wait at once, and others run meanwhile`, async (t) => {
    const { site, upstream, agent } = await open(t, route);
    const waiting: ReturnType<Agent["call"]>[] = [];
    // In waves, so that the connections fit the queue of any listening socket.
    while (waiting.length < WAITING) {
      for (let count = 0; count < 500; count++) {
        waiting.push(agent.call("work", { hold: true, tag: `call-${waiting.length}.` }));
      }
      await until("they arrive", () => upstream.texts("tools/call").length === waiting.length);
    }
    assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
    await agent.call("work", { release: true });
    for (const [index, answer] of (await Promise.all(waiting)).entries()) {
      assertAnswer(answer, "executed");
      assert.ok(answer.raw.includes(`call-${index}.`));
    }
    await site.assertVerified(WAITING + 2);
  });
}
