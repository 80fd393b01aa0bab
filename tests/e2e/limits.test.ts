import assert from "node:assert/strict";
import { test } from "node:test";
import { status } from "@grpc/grpc-js";
import { grpcAgent, jsonBytes } from "../../examples/lib/agent.ts";
import {
  AGENT,
  AGENT_TOKEN,
  approvalsConfig,
  PRINCIPAL,
  startApprovals,
  startGateway,
  startTranslog,
  startVerifier,
} from "../../examples/lib/deployment.ts";
import { LEGACY } from "../../examples/lib/mcp-agent.ts";
import { receiptFile, receiptIds } from "../../examples/lib/receipts.ts";
import { seal } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import type { Reply } from "../../examples/lib/stdio-agent.ts";
import { CappedSite, MIB } from "./support/capped.ts";
import { FILE } from "./support/log-server.ts";
import { link, listen, Upstream } from "./support/mcp.ts";
import { HttpEndpoint } from "./support/mcp-server.ts";
import { requestsConfig, Terminal, waitingId, withRequests } from "./support/requests.ts";
import { ARGS, assertAnswer, assertError, FORMS } from "./support/site.ts";
import { beginPost, startSharedGateway } from "./support/stalling.ts";

const MESSAGE_LIMIT = 16 * MIB;

function nested(depth: number): string {
  return `{"a":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
}

for (const form of FORMS) {
  test(`${form.name}: large and deep calls within the limits run, and their receipts verify`, async (t) => {
    const site = new CappedSite(t);
    const { agent } = await form.start(site);
    // Larger than a log leaf may be, and as deep as the JSON-RPC wrapping leaves room for.
    for (const args of [{ text: "x".repeat(2 * MIB) }, JSON.parse(nested(126))]) {
      const answer = await agent.call(REFUND, args, site.approve(args));
      assertAnswer(answer, "executed");
      assert.equal(answer.logPending, false);
    }
    await site.assertVerified(2, form.trust);
  });
}

test("on stdio, an over-long or over-deep request gets an error, and the session goes on", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio();
  await assert.rejects(
    agent.call("echo", { text: "x".repeat(MESSAGE_LIMIT) }),
    /over the limit of 16 MiB/,
  );
  for (const depth of [127, 100_000])
    await assert.rejects(agent.call("echo", nested(depth)), /limit of 128 levels/);
  assertAnswer(await agent.call("echo", {}), "executed");
  assert.equal(site.forwarded().length, 1);
});

test("over gRPC, an over-long, over-deep or malformed request fails, and the gateway goes on", async (t) => {
  const site = new CappedSite(t);
  const { agent } = await startGateway(site, site.config());
  await assert.rejects(agent.call("echo", { text: "x".repeat(MESSAGE_LIMIT) }), {
    code: status.RESOURCE_EXHAUSTED,
  });
  for (const args of [nested(129), nested(100_000), "[]", "{", "{} {}"]) {
    await assert.rejects(agent.call("echo", args), { code: status.INVALID_ARGUMENT });
  }
  await assert.rejects(agent.call("", {}), { code: status.INVALID_ARGUMENT });
  assertAnswer(await agent.call("echo", {}), "executed");
  assert.equal(site.forwarded().length, 1);
});

test("an over-long or over-deep answer is an error with a receipt, and the upstream stays usable", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio();
  assertAnswer(
    await agent.call("inflate", { bytes: MESSAGE_LIMIT }),
    "error",
    /over the limit of 16 MiB/,
  );
  assertAnswer(
    await agent.call("verbatim", { result: nested(1000) }),
    "error",
    /limit of 128 levels/,
  );
  assertAnswer(await agent.call("echo", {}), "executed");
  await site.assertVerified(3);
});

test("what is not a well-formed MCP request gets JSON-RPC's error for it, and no receipt", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio();
  const code = async (reply: Promise<Reply>) => (await reply).error?.code;
  assert.equal(await code(agent.exchange(null, "not JSON")), -32700);
  assert.equal(await code(agent.exchange(null, "[]")), -32600);
  assert.equal(await code(agent.request("resources/list")), -32601);
  assert.equal(await code(agent.request("tools/call", {})), -32602);
  assert.equal(await code(agent.request("tools/call", { name: "echo", arguments: [] })), -32602);
  assert.deepEqual((await agent.request("ping")).result, {});
  assert.deepEqual(receiptIds(site), []);
});

test("over HTTP, a long body, head or name and a deep request are refused, and the gateway goes on", async (t) => {
  const site = new CappedSite(t);
  const { main, mcpUrl } = await startSharedGateway(site);
  const agent = main.HTTP;
  for (const framing of [{ "content-length": String(10 * MESSAGE_LIMIT) }, {}]) {
    const { outgoing, head } = beginPost(site, mcpUrl, { ...agent.headers, ...framing });
    outgoing.write(Buffer.alloc(MESSAGE_LIMIT + 1, " "));
    assert.equal((await head)?.statusCode, 413);
  }
  const longHead = await agent.fetch("POST", "{}", { "x-padding": "x".repeat(65_536) });
  assert.equal(longHead.status, 431);
  await assert.rejects(agent.call("echo", nested(100_000)), /limit of 128 levels/);
  await assert.rejects(agent.call("e".repeat(1025), {}), /at most 1024 bytes/);
  assertAnswer(await agent.call("echo", { text: "x".repeat(2 * MIB) }), "executed");
  await site.assertVerified(1);
});

test("a request of nothing but tiny values takes bounded memory", async (t) => {
  const site = new CappedSite(t, 1024);
  const agent = await site.serveStdio();
  const zeros = (count: number) => `{"a":[${"0,".repeat(count - 1)}0]}`;
  await assert.rejects(agent.call("lookup", zeros(8_000_000)), /limit of 2000000 values/);
  assertAnswer(await agent.call("lookup", zeros(1_999_900)), "executed");
  await site.assertVerified(1);
});

test("a presented grant or approval has a limit, and a usual one ten times over is within it", async (t) => {
  const site = new CappedSite(t);
  const { rpc, agent } = await startGateway(site, site.config());
  const under = (scopeCount: number) => {
    const scopes = ["echo", ...Array.from({ length: scopeCount }, (_, n) => `service.tool_${n}`)];
    return grpcAgent(rpc, { token: AGENT_TOKEN, grant: site.signGrant({ scopes }) });
  };
  assertAnswer(await under(1000).call("echo", {}), "executed");
  await assert.rejects(under(200_000).call("echo", {}), /limit of/);

  const approval = site.approve(ARGS);
  const signedBy = (count: number) => ({
    ...approval,
    signatures: Array.from({ length: count }, (_, n) => approval.signatures[n % 2]),
  });
  assertAnswer(await agent.call(REFUND, ARGS, signedBy(65)), "denied", /malformed approval/);
  assertAnswer(await agent.call(REFUND, ARGS, nested(100_000)), "denied");
  assertAnswer(await agent.call(REFUND, ARGS, signedBy(64)), "executed");
});

test("an upstream's fact ids cannot swell the receipts of later calls", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio();
  const result = { content: [], _meta: { "agent-custody/facts": ["f".repeat(4 * MIB)] } };
  await agent.call("verbatim", { result: JSON.stringify(result) });
  const { receiptId } = await agent.call("echo", {});
  assert.ok(site.read(receiptFile(receiptId)).length < MIB, "the next receipt holds that id");
});

test("a list of 2,000 tools is served, and one that never ends stops start-up", async (t) => {
  const site = new CappedSite(t);
  const names = Array.from({ length: 2000 }, (_, n) => `tool_${n}`);
  site.write("grant.json", site.signGrant({ scopes: names }));
  const serving = async (list: () => object) => {
    const toolbox = { list, call: async () => ({}) };
    const endpoint = new HttpEndpoint({ version: LEGACY, toolbox }, () => {});
    const { url } = await listen(site, endpoint.listener);
    return { upstream: { url }, precommit: undefined, approvals: undefined };
  };
  const tool = (name: string, bytes: number) => ({ name, description: "x".repeat(bytes) });
  const long = await serving(() => ({ tools: names.map((name) => tool(name, 1000)) }));
  assert.deepEqual((await (await site.serveStdio(long)).toolNames()).sort(), names.sort());

  let pages = 0;
  const endless = () => ({ tools: [tool(`tool_${++pages}`, 4 * MIB)], nextCursor: `${pages}` });
  site.write("gateway.json", site.config(await serving(endless)));
  assertError(await site.cli("gateway", "--config=gateway.json"), /list of tools/);
});

for (const [name, type, opening] of [
  ["a body", "application/json", ""],
  ["an event", "text/event-stream", "data: "],
] as const) {
  test(`${name} that an HTTP upstream never ends is an error with a receipt`, async (t) => {
    const site = new CappedSite(t);
    const upstream = await Upstream.start(site, link("HTTP", LEGACY), ["echo", REFUND]);
    const { url } = await listen(site, (request, response) => {
      if (Number(request.headers["content-length"] ?? 0) < 2000) {
        return upstream.endpoint?.listener(request, response);
      }
      const more = () => response.write("x".repeat(MIB));
      response.writeHead(200, { "content-type": type }).on("drain", more).write(opening);
      more();
    });
    const agent = await site.serveStdio({ upstream: { url } });
    const answer = await agent.call("echo", { text: "x".repeat(2000) });
    assertAnswer(answer, "error", /over the limit of 16 MiB/);
    assertAnswer(await agent.call("echo", {}), "executed");
    await site.assertVerified(2);
  });
}

test("a request for approval holds up to 4 MiB of arguments", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio(withRequests());
  const ask = (bytes: number) => agent.call(REFUND, { text: "x".repeat(bytes) });
  assertAnswer(await ask(4 * MIB), "denied", /no request could be opened/);
  const id = waitingId(await ask(4 * MIB - 100));
  assert.deepEqual(await new Terminal(site).openIds(), [id]);
});

test("the approvals service refuses a long message, a long batch and deep arguments", async (t) => {
  const site = new CappedSite(t);
  const { rpc } = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  const callWith = (args: string) => ({
    call: { principal: PRINCIPAL, agent: AGENT, tool: REFUND, arguments: jsonBytes(args) },
  });
  const check = (args: string) => rpc.call("ApprovalsService/Check", callWith(args));
  const batch = (count: number) =>
    rpc.call("ApprovalsService/BatchCheck", { requests: Array(count).fill(callWith("{}")) });
  await assert.rejects(check(" ".repeat(48 * MIB)), { code: status.RESOURCE_EXHAUSTED });
  await assert.rejects(check(nested(100_000)), /limit of 144 levels/);
  await assert.rejects(batch(1025), /at most 1024 requests/);
  await assert.rejects(
    rpc.call("ApprovalsService/Consume", { ...callWith("{}"), receiptId: "r".repeat(129) }),
    /1 to 128 bytes/,
  );
  assert.equal((await batch(1024)).responses.length, 1024);
  assert.equal((await check(`{"text":"${"x".repeat(16 * MIB)}"}`)).verdict?.approved, false);
});

test("the log refuses a long message, leaf, append, batch, page or header, and adds nothing", async (t) => {
  const site = new CappedSite(t);
  const { rpc } = await startTranslog(site);
  const leaves = (count: number, bytes: number) => ({
    leaves: Array.from({ length: count }, (_, n) => ({ content: `${n}`.padEnd(bytes) })),
  });
  const append = (count: number, bytes: number) =>
    rpc.call("TranslogService/Append", leaves(count, bytes));
  const invalid = { code: status.INVALID_ARGUMENT };
  await assert.rejects(append(49, MIB), { code: status.RESOURCE_EXHAUSTED });
  await assert.rejects(append(1, MIB + 1), invalid);
  await assert.rejects(append(17, 1), invalid);
  const requests = Array(1025).fill(leaves(1, 1));
  await assert.rejects(rpc.call("TranslogService/BatchAppend", { requests }), invalid);
  await assert.rejects(rpc.call("TranslogService/ListLeaves", { limit: 10_001 }), invalid);
  await assert.rejects(rpc.call("TranslogService/ListCheckpoints", { limit: 10_001 }), invalid);
  await assert.rejects(rpc.call("TranslogService/GetHead", {}, { tenant: "t".repeat(17_000) }), {
    code: status.RESOURCE_EXHAUSTED,
  });
  assert.equal((await append(16, MIB)).inclusion.treeSize, 16);
});

test("the verifier refuses a long or deep bundle", async (t) => {
  const site = new CappedSite(t, 1024);
  const { rpc } = await startVerifier(site);
  const verify = (bundle: Buffer) => rpc.call("VerifierService/Verify", { bundle });
  await assert.rejects(verify(Buffer.alloc(256 * MIB)), { code: status.RESOURCE_EXHAUSTED });
  await assert.rejects(verify(jsonBytes(nested(100_000))), /limit of 144 levels/);
});

test("the inbox and the metrics port refuse a long head, and the metrics port any body", async (t) => {
  const site = new CappedSite(t);
  const flags = ["--http-listen=127.0.0.1:0"];
  const { child, metricsUrl } = await startApprovals(site, requestsConfig(), { flags });
  const [, inbox = ""] = await child.announces(/(http:\S+) is the inbox/);
  const statusOf = async (url: string, init?: RequestInit) => (await fetch(url, init)).status;
  for (const url of [inbox, metricsUrl]) {
    assert.equal(await statusOf(url, { headers: { "x-padding": "x".repeat(65_536) } }), 431);
    assert.equal(await statusOf(url, { headers: { "x-padding": "x".repeat(60_000) } }), 200);
  }
  assert.equal(await statusOf(metricsUrl, { method: "POST", body: "x" }), 413);

  const claim = {
    version: "0.1",
    audience: new URL(inbox).origin,
    issuedAt: new Date().toISOString(),
  };
  const login = seal("application/vnd.agent-custody.inbox-login+json", claim, [site.keys.approver]);
  const headers = { authorization: `Bearer ${jsonBytes(login).toString("base64")}` };
  const post = (bytes: number) =>
    statusOf(`${inbox}api/requests/0/deny`, { method: "POST", headers, body: " ".repeat(bytes) });
  assert.deepEqual([await post(MIB), await post(MIB + 1)], [404, 413]);
});

test("a flag that takes a number refuses one that is huge, negative or no number", async (t) => {
  const site = new CappedSite(t);
  const parties = ["--key=keys/approver.key", "--principal=p", "--agent=a", "--out=signed.json"];
  const log = ["log", FILE, "--key=keys/log.key", "--port=0"];
  const commands: Record<string, string[]> = {
    "--ttl-hours": ["grant", ...parties, "--scopes=t"],
    "--ttl-minutes": ["approve", ...parties, "--tool=t", "--args={}", "--yes"],
    "--checkpoint-every": log,
    "--reads-per-second": log,
  };
  for (const [flag, command] of Object.entries(commands)) {
    for (const value of ["1e300", "-1", "nan"]) {
      assertError(await site.cli(...command, `${flag}=${value}`), RegExp(`${flag} must be`));
    }
  }
});
