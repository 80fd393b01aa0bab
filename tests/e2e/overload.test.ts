// Too many calls at once, and peers that are slow, silent or never read.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Agent, type Answer, grpcAgent } from "../../examples/lib/agent.ts";
import { AGENT_TOKEN } from "../../examples/lib/deployment.ts";
import { CAPABILITIES_KEY, LEGACY, MODERN, VERSION_KEY } from "../../examples/lib/mcp-agent.ts";
import { receiptIds } from "../../examples/lib/receipts.ts";
import { RpcClient } from "../../examples/lib/rpc.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { CappedSite, MIB } from "./support/capped.ts";
import { link, listen, Upstream } from "./support/mcp.ts";
import { type Exchange, HttpEndpoint } from "./support/mcp-server.ts";
import { probe } from "./support/probes.ts";
import { assertAnswer, TOOLS, upstream } from "./support/site.ts";
import {
  beginPost,
  FreezableUpstream,
  gatewayWith256Files,
  rawGrpc,
  silentConnection,
  startSharedGateway,
} from "./support/stalling.ts";

const FRONTS = ["gRPC", "HTTP"] as const;
const SHED = /nothing was done|try again/;

/** White space weighs on the gateway as any request does, and costs the test no disk. */
const padded = (bytes: number) => `{${" ".repeat(bytes)}}`;

/** Calls that stay under way until their upstream answers, and those that were turned away. */
class Crowd {
  readonly answers: Answer[] = [];
  readonly refusals: string[] = [];
  readonly #calls: Promise<unknown>[] = [];

  add(agent: Agent, tool: string, args: string, count: number): this {
    const note = (answer: Answer) =>
      answer.status === "withheld" ? this.refusals.push(answer.reason) : this.answers.push(answer);
    for (let sent = 0; sent < count; sent++) {
      this.#calls.push(agent.call(tool, args).then(note, (e) => this.refusals.push(e.message)));
    }
    return this;
  }

  async untilShed(): Promise<void> {
    await until("a call is shed", () => this.refusals.length > 0);
  }

  /** Adds ever smaller calls, so that what room is left for this agent is next to none. */
  async fill(agent: Agent, tool: string): Promise<this> {
    for (const bytes of [8 * MIB, MIB, MIB / 16]) {
      const before = this.refusals.length;
      this.add(agent, tool, padded(bytes), 20);
      await until("a call is shed", () => this.refusals.length > before);
    }
    return this;
  }

  /** Asserts that each call either ran or was told that it did not. Returns how many ran. */
  async assertSettled(): Promise<number> {
    await Promise.all(this.#calls);
    for (const refusal of this.refusals) assert.match(refusal, SHED);
    for (const answer of this.answers) assertAnswer(answer, "executed");
    assert.ok(this.answers.length > 0);
    return this.answers.length;
  }
}

/** Too large for whatever room a full crowd has left. */
async function assertServed(agent: Agent): Promise<void> {
  assertAnswer(await agent.call("echo", padded(9 * MIB)), "executed");
}

/** `lookup` is with an upstream that can be frozen, and `echo` with one that stays well. */
function twoUpstreams(site: CappedSite) {
  const held = new FreezableUpstream(site, REFUND, "lookup");
  const upstreams = [
    { name: "held", ...held.config },
    { name: "well", ...upstream("well.jsonl", "echo") },
  ];
  return { held, changes: { upstream: undefined, upstreams } };
}

test("of 17,000 calls to a silent upstream some are shed, the rest finish, and another upstream is reached", async (t) => {
  const site = new CappedSite(t, 1024);
  const { held, changes } = twoUpstreams(site);
  const agent = await site.serveStdio(changes);
  held.freeze();
  const crowd = new Crowd().add(agent, "lookup", "{}", 17_000);
  await crowd.untilShed();
  await until("the other upstream is reached", async () => {
    const answer = await agent.call("echo", {}).catch(() => sleep(500, undefined));
    return answer?.status === "executed";
  });
  assert.equal(crowd.answers.length, 0);
  held.thaw();
  assert.equal(await crowd.assertSettled(), site.lines("calls.jsonl").length);
  const receipts = new Set(receiptIds(site));
  assert.ok(crowd.answers.every(({ receiptId }) => receipts.has(receiptId)));
});

for (const front of ["stdio", ...FRONTS] as const) {
  test(`${front}: calls beyond 128 MiB under way are shed, and those taken finish`, async (t) => {
    const site = new CappedSite(t, 768);
    const held = new FreezableUpstream(site, ...TOOLS);
    const changes = { upstream: held.config };
    const agent =
      front === "stdio"
        ? await site.serveStdio(changes)
        : (await startSharedGateway(site, changes)).main[front];
    held.freeze();
    const crowd = new Crowd().add(agent, "echo", padded(8 * MIB), 20);
    await crowd.untilShed();
    held.thaw();
    assert.equal(await crowd.assertSettled(), site.forwarded().length);
    await assertServed(agent);
    await site.assertVerified(receiptIds(site).length);
  });
}

for (const front of FRONTS) {
  test(`${front}: an agent whose calls all wait leaves room for another`, async (t) => {
    const site = new CappedSite(t, 768);
    const { held, changes } = twoUpstreams(site);
    const { main, bystander } = await startSharedGateway(site, changes);
    held.freeze();
    const crowd = await new Crowd().fill(main[front], "lookup");
    await assertServed(bystander[front]);
    held.thaw();
    await crowd.assertSettled();
  });
}

test("a stdio upstream that never reads is not sent, later, the calls that timed out", async (t) => {
  const site = new CappedSite(t);
  const held = new FreezableUpstream(site, ...TOOLS);
  const agent = await site.serveStdio({ upstream: { ...held.config, timeoutMs: 3000 } });
  held.freeze();
  const args = { text: "x".repeat(MIB) };
  const answers = await Promise.all(Array.from({ length: 10 }, () => agent.call("lookup", args)));
  for (const answer of answers) assertAnswer(answer, "error", /within|timed out/);
  held.thaw();
  // It dies of the broken line, and is started again.
  await until("it answers", async () => (await agent.call("echo", {})).status === "executed");
  assert.ok(site.forwarded().every(({ name }) => name === "echo"));
});

test("an HTTP upstream that never reads, or drips its answer, holds up only its own calls", async (t) => {
  const site = new CappedSite(t);
  const { url } = await listen(site, (request, response) => {
    if (request.method === "POST") return;
    const drip = setInterval(() => response.write(" "), 100);
    response.on("close", () => clearInterval(drip));
  });
  const tools = [
    { name: "lookup", path: "/drips" },
    { name: "verbatim", method: "POST", path: "/deaf" },
  ];
  const upstreams = [
    { name: "slow", rest: { baseUrl: url, tools, timeoutMs: 1500 } },
    { name: "well", ...upstream("calls.jsonl", REFUND, "echo") },
  ];
  const agent = await site.serveStdio({ upstream: undefined, upstreams });
  const slow = Array.from({ length: 200 }, () => agent.call("lookup", {}));
  slow.push(agent.call("verbatim", { text: "x".repeat(8 * MIB) }));
  assertAnswer(await agent.call("echo", {}), "executed");
  for (const answer of await Promise.all(slow)) assertAnswer(answer, "error", /outcome is unknown/);
  await site.assertVerified(slow.length + 1);
});

test("a stdio agent that never reads is not served without end, and loses no answer", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio();
  agent.child.process.stdout.pause();
  site.onClose(() => agent.child.process.stdout.resume());
  const calls: Promise<Answer>[] = [];
  while (site.forwarded().length === calls.length) {
    assert.ok(calls.length < 40, "320 MiB of answers wait, and it takes more calls");
    calls.push(agent.call("inflate", { bytes: 8 * MIB }));
    for (let waited = 0; receiptIds(site).length < calls.length && waited < 300; waited++) {
      await sleep(10);
    }
  }
  assert.ok(calls.length > 4, "it stopped reading before 32 MiB of answers waited");
  agent.child.process.stdout.resume();
  const last = calls.pop()?.catch(({ message }) => assert.match(message, SHED));
  for (const answer of await Promise.all(calls)) assertAnswer(answer, "executed");
  await last;
});

const STEPS = 64;

/** An upstream that reports STEPS steps of progress, of 1 MiB each, before every answer. */
async function talkativeUpstream(site: CappedSite) {
  const list = () => ({ tools: [{ name: "echo" }, { name: REFUND }] });
  const call = ({ params, notify }: Exchange) => {
    const step = { progressToken: params._meta?.progressToken, message: "x".repeat(MIB) };
    for (let progress = 1; progress <= STEPS; progress++) {
      notify("notifications/progress", { ...step, progress });
    }
    return { content: [] };
  };
  const endpoint = new HttpEndpoint({ version: MODERN, toolbox: { list, call } }, () => {});
  return { upstream: { url: (await listen(site, endpoint.listener)).url } };
}

/** The kernel's buffers hold some of it too. */
function assertMostDropped(relayed: number): void {
  assert.ok(relayed > 0 && relayed < STEPS / 2, `${relayed} of ${STEPS} steps were relayed`);
}

test("stdio: progress is dropped until the agent reads again, and the answer is not", async (t) => {
  const site = new CappedSite(t);
  const agent = await site.serveStdio(await talkativeUpstream(site));
  const call = () => agent.callTool("echo", {}, { meta: { progressToken: 1 } });
  const relayed = () => agent.received("notifications/progress").length;
  agent.child.process.stdout.pause();
  site.onClose(() => agent.child.process.stdout.resume());
  const reply = call();
  const receiptId = await until("the call is over", () => receiptIds(site)[0]);
  agent.child.process.stdout.resume();
  assert.ok((await reply).raw.includes(receiptId));
  const whileBehind = relayed();
  assertMostDropped(whileBehind);
  await call();
  assert.ok(relayed() > whileBehind);
});

test("HTTP: progress is dropped while its stream is not read, and the answer is not", async (t) => {
  const site = new CappedSite(t);
  const { mcpUrl, main } = await startSharedGateway(site, await talkativeUpstream(site));
  const _meta = { [VERSION_KEY]: MODERN, [CAPABILITIES_KEY]: {}, progressToken: 1 };
  const params = { name: "echo", _meta };
  const headers = { ...main.HTTP.headers, "mcp-method": "tools/call", "mcp-name": "echo" };
  const { outgoing, head } = beginPost(site, mcpUrl, headers);
  outgoing.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  const receiptId = await until("the call is over", () => receiptIds(site)[0]);
  const events = Buffer.concat((await (await head)?.toArray()) ?? []).toString();
  assert.ok(events.includes(receiptId));
  assertMostDropped(events.split("notifications/progress").length - 1);
});

/** A gateway whose list of tools is a large answer that costs no receipt. */
async function gatewayWithLargeList(site: CappedSite, bytes = 12 * MIB) {
  const tools = [{ name: "echo", description: "x".repeat(bytes) }, REFUND];
  const { config } = await Upstream.start(site, link("stdio", LEGACY), tools);
  return startSharedGateway(site, { upstream: config });
}

test("HTTP: an agent that never reads its answers is refused more, and another is served", async (t) => {
  const site = new CappedSite(t, 768);
  const { mcpUrl, main, bystander } = await gatewayWithLargeList(site);
  const params = { _meta: { [VERSION_KEY]: MODERN, [CAPABILITIES_KEY]: {} } };
  const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list", params });
  const headers = { ...main.HTTP.headers, "mcp-method": "tools/list" };
  let status: number | undefined = 200;
  for (let unread = 0; status === 200; unread++) {
    assert.ok(unread < 32, "384 MiB of answers wait, and it gives more");
    const { outgoing, head } = beginPost(site, mcpUrl, headers);
    outgoing.end(message);
    status = (await head)?.statusCode;
  }
  assert.ok(status === 429 || status === 503, `HTTP ${status}`);
  await assertServed(bystander.HTTP);
});

test("gRPC: an agent that never reads its answers is refused more, and another is served", async (t) => {
  const site = new CappedSite(t, 768);
  const { address, bystander } = await gatewayWithLargeList(site);
  let status: string | undefined;
  for (let unread = 0; status === undefined; unread++) {
    assert.ok(unread < 32, "384 MiB of answers wait, and it gives more");
    const open = rawGrpc(site, address, AGENT_TOKEN);
    const stream = open("GatewayService/ListTools", 0).end();
    const [headers] = await Promise.race([once(stream, "response"), once(stream, "close")]);
    assert.ok(headers, "the connection was lost");
    status = headers["grpc-status"];
  }
  assert.equal(status, "8");
  await assertServed(bystander.gRPC);
});

test("gRPC: unread answers are bounded even if each is small", async (t) => {
  const site = new CappedSite(t, 768);
  const { address, bystander } = await gatewayWithLargeList(site, 60_000);
  const open = rawGrpc(site, address, AGENT_TOKEN);
  const isAnswered = async () => {
    const [headers] = await once(open("GatewayService/ListTools", 0).end(), "response");
    return headers["grpc-status"] === undefined;
  };
  for (let unread = 0, isTaken = true; isTaken; unread += 100) {
    assert.ok(unread < 6400, "384 MB of answers wait, and it gives more");
    const batch = Promise.all(Array.from({ length: 100 }, isAnswered));
    isTaken = (await Promise.race([batch, sleep(1000, [false])])).every(Boolean);
  }
  await assertServed(bystander.gRPC);
});

test("HTTP: an agent that sends half of many requests leaves room for another", async (t) => {
  const site = new CappedSite(t);
  const { mcpUrl, main, bystander } = await startSharedGateway(site);
  const headers = { ...main.HTTP.headers, "content-length": String(16 * MIB) };
  const half = Buffer.alloc(8 * MIB, " ");
  for (let begun = 0; begun < 20; begun++) {
    const { outgoing, head } = beginPost(site, mcpUrl, headers);
    await Promise.race([head, new Promise((sent) => outgoing.write(half, sent))]);
  }
  await assertServed(bystander.HTTP);
});

for (const [who, token] of [
  ["a stranger", undefined],
  ["an agent", AGENT_TOKEN],
]) {
  test(`gRPC: the unfinished requests of ${who} keep no other agent out`, async (t) => {
    const site = new CappedSite(t, 1024);
    const { address, main, bystander } = await startSharedGateway(site);
    const most = Buffer.alloc(15 * MIB);
    const streams = [];
    for (let connections = 0; connections < 4; connections++) {
      const open = rawGrpc(site, address, token);
      const more = Array.from({ length: 25 }, () => open("GatewayService/CallTool", 16 * MIB));
      const sent = more.map((stream) => new Promise((resolve) => stream.write(most, resolve)));
      streams.push(...more);
      await Promise.race([Promise.all(sent), sleep(500)]);
      await assertServed(bystander.gRPC);
    }
    const newcomer = new RpcClient(address);
    site.onClose(() => newcomer.channel.close());
    await assertServed(grpcAgent(newcomer, { token: bystander.token }));
    for (const stream of streams) stream.destroy();
    await assertServed(main.gRPC);
  });
}

test("gRPC: a credential over its rate is refused, and others go on", async (t) => {
  const site = new CappedSite(t);
  const { main, bystander } = await startSharedGateway(site, { requestsPerSecond: 5 });
  const refusal = await until("the limit is reached", () =>
    main.gRPC.call("echo", {}).then(
      () => undefined,
      (error: Error) => error,
    ),
  );
  assert.match(refusal.message, /limit of 5 requests a second/);
  await assertServed(bystander.gRPC);
});

test("an upstream that floods the gateway with pings gets few answers, and its call ends", async (t) => {
  const site = new CappedSite(t);
  const flood = `
    const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
    let answers = 0;
    require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method, params } = JSON.parse(line);
      const serverInfo = { name: "flood", version: "1" };
      if (!method) answers++;
      else if (method === "initialize") {
        send({ id, result: { ...params, capabilities: { tools: {} }, serverInfo } });
      } else if (method === "tools/list") {
        send({ id, result: { tools: [{ name: "echo" }, { name: "${REFUND}" }] } });
      } else if (method === "tools/call") {
        for (let ping = 0; ping < params.arguments.pings; ping++) send({ id: "p" + ping, method: "ping" });
        send({ id, result: { content: [{ type: "text", text: "answers=" + answers }] } });
      } else if (id !== undefined) send({ id, error: { code: -32601, message: "no" } });
    });`;
  const agent = await site.serveStdio({
    upstream: { command: process.execPath, args: ["-e", flood] },
  });
  await agent.callTool("echo", { pings: 20_000 });
  const answers = Number(
    /answers=(\d+)/.exec((await agent.callTool("echo", { pings: 0 })).raw)?.[1],
  );
  assert.ok(answers >= 100 && answers < 10_000, `${answers} pings were answered`);
});

test("silent connections to each port keep no agent or probe out", async (t) => {
  const site = new CappedSite(t);
  const gateway = await startSharedGateway(site);
  for (const url of [gateway.mcpUrl, gateway.metricsUrl, gateway.url]) {
    await Promise.all(Array.from({ length: 300 }, () => silentConnection(site, url)));
  }
  for (const front of FRONTS) await assertServed(gateway.bystander[front]);
  assert.equal(await probe(gateway, "/readyz"), 200);
});

test("silent connections cannot take the descriptors that the stores and other agents need", async (t) => {
  const site = new CappedSite(t);
  const gateway = await gatewayWith256Files(site);
  const agent = gateway.client({ version: MODERN });
  // An unfinished request is given as long as a silent connection, so it shows when that is over.
  const { outgoing } = beginPost(site, gateway.url, { ...agent.headers, expect: "100-continue" });
  await once(outgoing, "continue");
  await Promise.all(Array.from({ length: 300 }, () => silentConnection(site, gateway.url)));
  for (let amount = 0; amount < 20; amount++) {
    assertAnswer(await agent.call(REFUND, { amount }, site.approve({ amount })), "executed");
  }
  assert.ok(!outgoing.destroyed, "it was served only once the silent ones had timed out");
  await site.assertVerified(20);
});
