import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import {
  CAPABILITIES_KEY,
  LEGACY,
  MODERN,
  SUBSCRIPTION_KEY,
  toAnswer,
  VERSION_KEY,
} from "../../examples/lib/mcp-agent.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import type { StdioAgent } from "../../examples/lib/stdio-agent.ts";
import { until } from "../../examples/lib/wait.ts";
import {
  connectAgent,
  LINKS,
  link,
  listen,
  pair,
  said,
  siteGranting,
  Upstream,
  untilReceipt,
  watch,
} from "./support/mcp.ts";
import { type Exchange, HttpEndpoint, LIST_CHANGED, type Message } from "./support/mcp-server.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const STDIO = link("stdio", LEGACY);

for (const front of LINKS) {
  for (const back of LINKS) {
    test(`an agent on ${front.name} works with an upstream on ${back.name}`, async (t) => {
      const site = siteGranting(t, "work", "later");
      const offered = ["hidden", REFUND, "work"];
      const upstream = await Upstream.start(site, back, offered);
      const { agent } = await connectAgent(site, front, { upstream: upstream.config });

      await t.test("the list has every page, within the grant, in the agent's era", async () => {
        const { tools, ...rest } = (await agent.request("tools/list")).result ?? {};
        assert.deepEqual(
          tools?.map(({ name }) => name),
          [REFUND, "work"],
        );
        assert.deepEqual(
          [rest.resultType, rest.cacheScope, rest.nextCursor],
          agent.modern ? ["complete", "private", undefined] : [undefined, undefined, undefined],
        );
      });

      await t.test("an approved call runs once", async () => {
        const approval = site.approve(ARGS);
        assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
        assertAnswer(await agent.call(REFUND, ARGS, approval), "withheld", /already been used/);
        assert.equal(upstream.calls().length, 1);
      });

      await t.test("progress comes before the result, under the agent's token", async () => {
        const reply = await agent.callTool("work", { steps: 2 }, { meta: { progressToken: "p" } });
        assert.deepEqual(said(reply), { steps: 2 });
        assert.equal(reply.result?.resultType, agent.modern ? "complete" : undefined);
        assert.deepEqual(
          agent.received("notifications/progress").map(({ params }) => params),
          [1, 2].map((progress) => ({ progressToken: "p", progress, total: 2 })),
        );
      });

      await t.test(
        "a cancel reaches the upstream, and leaves a receipt but no answer",
        async () => {
          const sent = upstream.calls().length;
          const call = watch(agent.callTool("work", { hold: true, tag: "cancelled" }, { id: 7 }));
          const forwarded = (await upstream.untilHeard("tools/call", sent + 1)).at(-1);
          await agent.cancel(7);
          const [cancel] = await upstream.untilHeard("notifications/cancelled");
          assert.equal(cancel?.params?.requestId, forwarded?.id);
          const { execution } = await untilReceipt(site, "cancelled");
          assert.equal(execution.status, "error");
          assert.match(execution.error ?? "", /outcome is unknown/);
          // The upstream now answers after all.
          assertAnswer(await agent.call("work", { release: true }), "executed");
          assert.equal(call.answered, false);
        },
      );

      await t.test("a tool that is added is announced, listed and callable", async () => {
        await agent.listen();
        upstream.offer([...offered, "later", "also-hidden"]);
        await agent.call("work", { announce: true, interrupt: true });
        const change = await until("the change arrives", () => agent.received(LIST_CHANGED)[0]);
        assert.equal(change.params?._meta?.[SUBSCRIPTION_KEY], agent.modern ? "listen" : undefined);
        assert.deepEqual(await agent.toolNames(), [REFUND, "work", "later"]);
        assertAnswer(await agent.call("later", {}), "executed");
        assertAnswer(await agent.call("also-hidden", {}), "denied", /not in the delegation scopes/);
      });

      await site.assertVerified(8);
    });
  }
}

for (const version of ["2024-11-05", "2025-03-26", "2025-06-18"]) {
  for (const transport of ["stdio", "HTTP"] as const) {
    test(`${version} is spoken over ${transport}, to agents and to upstreams`, async (t) => {
      const old = link(transport, version);
      const { agent, upstream } = await pair(t, old, old);
      assertAnswer(await agent.call("work", {}), "executed");
      if (transport === "HTTP" && version === "2025-06-18") {
        assert.equal(upstream.callHeaders[0]?.["mcp-protocol-version"], version);
      }
    });
  }
}

test("one stdio gateway answers each request in the era that it comes in", async (t) => {
  const agent = await new TestSite(t).serveStdio();
  const meta = { [VERSION_KEY]: MODERN, [CAPABILITIES_KEY]: {} };
  const { result } = await agent.request("server/discover", {}, { meta });
  assert.ok(String(result?.supportedVersions).includes(MODERN));
  assert.deepEqual(result?.capabilities, { tools: { listChanged: true } });
  assert.equal((await agent.callTool("echo", {}, { meta })).result?.resultType, "complete");
  assert.equal((await agent.callTool("echo", {})).result?.resultType, undefined);

  const code = async (method: string, meta: object) =>
    (await agent.request(method, {}, { meta })).error?.code;
  assert.equal(await code("ping", meta), -32601);
  assert.equal(await code("tools/list", { [VERSION_KEY]: MODERN }), -32602);
  assert.equal(await code("tools/list", { ...meta, [VERSION_KEY]: "2099-01-01" }), -32022);
});

test("a cursor that the gateway never gave out is refused, and an empty one is none", async (t) => {
  const agent = await new TestSite(t).serveStdio();
  assert.equal((await agent.request("tools/list", { cursor: "2" })).error?.code, -32602);
  assert.ok((await agent.request("tools/list", { cursor: "" })).result?.tools?.length);
});

test("a handshake in an unknown revision gets the newest that has one", async (t) => {
  const agent = await new TestSite(t).serveStdio({}, {}, MODERN);
  const params = { protocolVersion: "2025-01-01", capabilities: {}, clientInfo: { name: "a" } };
  const line = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
  assert.equal((await agent.exchange(1, line)).result?.protocolVersion, LEGACY);
});

test("only a 2025-03-26 session takes a batch, and each call in it has a receipt", async (t) => {
  const site = new TestSite(t);
  const gateway = await startHttpGateway(site, site.config());
  const call = (id: number) => ({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name: id === 1 ? "echo" : "ungranted", arguments: {} },
  });
  const batch = JSON.stringify([call(1), { jsonrpc: "2.0", method: "notifications/x" }, call(2)]);
  const old = await gateway.connect({ version: "2025-03-26" });
  const replies: Parameters<typeof toAnswer>[0][] = JSON.parse(
    (await old.fetch("POST", batch)).text,
  );
  assert.deepEqual(replies.map((reply) => [reply.id, toAnswer(reply).status]).sort(), [
    [1, "executed"],
    [2, "denied"],
  ]);
  const tooMany = JSON.stringify(Array.from({ length: 65 }, (_, id) => call(id)));
  assert.equal((await old.fetch("POST", tooMany)).status, 400);
  const { status, text } = await (await gateway.connect()).fetch("POST", batch);
  assert.deepEqual([status, JSON.parse(text).error.code], [400, -32600]);
  await site.assertVerified(2);
});

test("a result that is no object reaches an agent of the first era as text", async (t) => {
  const site = siteGranting(t, "work");
  const outputSchema = { type: "array" };
  const tools = [{ name: "work", outputSchema }, REFUND];
  const upstream = await Upstream.start(site, link("stdio", MODERN), tools);
  const gateway = await startHttpGateway(site, site.config({ upstream: upstream.config }));
  const see = async (version: string) => {
    const agent = await gateway.connect({ version });
    const listed = (await agent.request("tools/list")).result?.tools?.[0];
    const args = { result: '{"content":[],"structuredContent":[1,2]}' };
    const { result } = await agent.callTool("work", args);
    return [listed?.outputSchema, result?.structuredContent, result?.content];
  };
  assert.deepEqual(await see(MODERN), [outputSchema, [1, 2], []]);
  assert.deepEqual(await see(LEGACY), [undefined, undefined, [{ type: "text", text: "[1,2]" }]]);
  await site.assertVerified(2);
});

test("a change is announced only if it is inside the grant, and to a modern agent only if it asks", async (t) => {
  const site = siteGranting(t, "work", "later");
  const upstream = await Upstream.start(site, link("stdio", MODERN), ["work", REFUND]);
  const listening = await site.serveStdio({ upstream: upstream.config });
  const change = async (agent: StdioAgent, ...added: string[]) => {
    const lists = upstream.texts("tools/list").length;
    upstream.offer(["work", REFUND, ...added]);
    await agent.call("work", { announce: true });
    await upstream.untilHeard("tools/list", lists + 2);
    // The upstream answers in order, so the new list is in before this call ends.
    await agent.call("work", {});
    return agent.received(LIST_CHANGED).length;
  };
  assert.equal(await change(listening, "hidden"), 0);
  await change(listening, "hidden", "later");
  await until("the change arrives", () => listening.received(LIST_CHANGED).length === 1);
  await listening.close();

  upstream.offer(["work", REFUND]);
  const deaf = await site.serveStdio({ upstream: upstream.config }, {}, MODERN);
  assert.equal(await change(deaf, "later"), 0);
  assert.deepEqual(await deaf.toolNames(), ["work", REFUND, "later"]);
});

for (const [how, ending] of [
  ["an answer", { id: 0, result: { resultType: "complete" } }],
  ["a notification", { method: "notifications/cancelled", params: { requestId: 0 } }],
] as const) {
  test(`a subscription that a stdio upstream ends by ${how} is renewed`, async (t) => {
    const site = siteGranting(t, "work", "later");
    const upstream = await Upstream.start(site, link("stdio", MODERN), ["work", REFUND]);
    const agent = await site.serveStdio({ upstream: upstream.config });
    await upstream.untilHeard("subscriptions/listen", 1);
    upstream.offer(["work", REFUND, "later"]);
    await agent.call("work", { print: JSON.stringify({ jsonrpc: "2.0", ...ending }) });
    await upstream.untilHeard("subscriptions/listen", 2);
    await until("the missed change arrives", () => agent.received(LIST_CHANGED).length === 1);
  });
}

test("an upstream that speaks only later revisions is refused by their names, with no handshake", async (t) => {
  const site = siteGranting(t, "work");
  const methods: string[] = [];
  const { url } = await listen(site, async (request, response) => {
    const { id, method } = (await json(request)) as Message;
    methods.push(method);
    const error = { code: -32022, message: "Unsupported", data: { supported: ["2099-01-01"] } };
    response.writeHead(400).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
  });
  await assert.rejects(
    site.serveStdio({ upstream: { url } }),
    /speaks MCP version \["2099-01-01"\], and we speak 2026-07-28/,
  );
  assert.deepEqual(methods, ["server/discover"]);
});

for (const quirk of ["ignore", "exit"]) {
  test(`an upstream that would ${quirk} at server/discover gets a handshake instead`, async (t) => {
    const site = siteGranting(t, "work");
    const { config } = await Upstream.start(site, STDIO, ["work", REFUND]);
    const args = [...(config.args as string[]), quirk];
    const agent = await site.serveStdio({ upstream: { ...config, args } });
    assertAnswer(await agent.call("work", {}), "executed");
  });
}

test("so does one that starts so slowly that it exits after the probe was given up", async (t) => {
  const site = siteGranting(t, "work");
  const { config } = await Upstream.start(site, STDIO, ["work", REFUND]);
  const command = [config.command, ...(config.args as string[]), "exit"];
  const args = ["-c", 'sleep 2.2; exec "$@"', "sh", ...command];
  const agent = await site.serveStdio({ upstream: { ...config, command: "sh", args } });
  assertAnswer(await agent.call("work", {}), "executed");
});

test("an upstream with a protocolVersion is not probed, and is asked for that revision", async (t) => {
  const protocolVersion = "2025-06-18";
  const { agent, upstream } = await pair(t, STDIO, link("stdio", protocolVersion), {
    upstream: { protocolVersion },
  });
  assertAnswer(await agent.call("work", {}), "executed");
  assert.deepEqual(upstream.messages("server/discover"), []);
  assert.equal(upstream.messages("initialize")[0]?.params?.protocolVersion, protocolVersion);
});

test("Mcp-Param headers are checked against the arguments, and made afresh for the upstream", async (t) => {
  const site = siteGranting(t, "work");
  const properties = { region: { type: "string", "x-mcp-header": "Region" } };
  const tools = [{ name: "work", inputSchema: { type: "object", properties } }, REFUND];
  const upstream = await Upstream.start(site, link("HTTP", MODERN), tools);
  const gateway = await startHttpGateway(site, site.config({ upstream: upstream.config }));
  const call = (region: string | undefined) => {
    const headers = { "mcp-param-region": region, "mcp-param-other": "the agent's own" };
    return gateway.client({ version: MODERN, headers }).callTool("work", { region: "eu" });
  };
  for (const wrong of [undefined, "us"]) assert.equal((await call(wrong)).error?.code, -32020);
  const { receiptId } = toAnswer(await call("eu"));
  assert.equal(readReceipt(site, receiptId).execution.status, "executed");
  assert.deepEqual(
    upstream.callHeaders.map((sent) => [sent["mcp-param-region"], sent["mcp-param-other"]]),
    [["eu", undefined]],
  );
});

test("a tool with a misplaced x-mcp-header is left out, with a warning", async (t) => {
  const site = siteGranting(t, "work");
  const properties = { regions: { type: "array", items: { "x-mcp-header": "Region" } } };
  const tools = [{ name: "work", inputSchema: { type: "object", properties } }, REFUND];
  const upstream = await Upstream.start(site, link("HTTP", MODERN), tools);
  const agent = await site.serveStdio({ upstream: upstream.config });
  assert.deepEqual(await agent.toolNames(), [REFUND]);
  await agent.child.announces(/tool \\"work\\" is left out: .*x-mcp-header/);
});

for (const [version, next, does, names] of [
  [LEGACY, { tools: [{ name: "work" }] }, "ends a list", [REFUND]],
  [MODERN, { tools: [{ name: "work" }] }, "continues a list", [REFUND, "work"]],
  [MODERN, undefined, "that brings the same page again ends a list", [REFUND]],
] as const) {
  test(`${version}: an empty cursor ${does}`, async (t) => {
    const site = siteGranting(t, "work");
    const first = { tools: [{ name: REFUND }], nextCursor: "" };
    const list = ({ params }: Exchange) => (params.cursor === "" && next) || first;
    const endpoint = new HttpEndpoint({ version, toolbox: { list, call: () => ({}) } }, () => {});
    const { url } = await listen(site, endpoint.listener);
    assert.deepEqual(await (await site.serveStdio({ upstream: { url } })).toolNames(), names);
  });
}
