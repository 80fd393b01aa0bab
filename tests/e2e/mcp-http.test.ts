// Who gets in over HTTP, and how much they may ask.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { AGENT, AGENT_TOKEN, type Config, startGateway } from "../../examples/lib/deployment.ts";
import { tamperedWith } from "../../examples/lib/envelope.ts";
import {
  grantHeader,
  type Headers,
  type HttpAgent,
  type HttpOptions,
} from "../../examples/lib/http-agent.ts";
import {
  type HttpGateway,
  httpGateway,
  startHttpGateway,
} from "../../examples/lib/http-gateway.ts";
import { LEGACY, MODERN } from "../../examples/lib/mcp-agent.ts";
import { readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { grantDigest, sha256, window } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { issueCertificates, serverFlags } from "./support/certificates.ts";
import { receiptNamedIn } from "./support/mcp.ts";
import { metric } from "./support/probes.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

const OTHER = "other-agent";
const OTHER_TOKEN = "the-other-agents-own-token";
const SECOND_TOKEN = "a-second-token-of-the-same-agent";
const PING = '{"jsonrpc":"2.0","id":1,"method":"ping"}';

async function start(t: TestContext, changes: Config = {}, ...flags: string[]) {
  const site = new TestSite(t);
  const byDigest = (token: string) => ({ tokenSha256: sha256(token).toString("hex") });
  const agents = [
    { agent: AGENT, tokenEnv: "AGENT_TOKEN", grantFile: "grant.json" },
    { agent: AGENT, ...byDigest(SECOND_TOKEN), grantFile: "grant.json" },
    { agent: OTHER, ...byDigest(OTHER_TOKEN) },
  ];
  const gateway = await startHttpGateway(site, site.config({ agents, ...changes }), { flags });
  const asOther = { token: OTHER_TOKEN, headers: grantHeader(site.signGrant({ agent: OTHER })) };
  return { site, gateway, asOther };
}

/** The HTTP status of a new client's first request: a handshake, or a call. */
async function firstStatus(gateway: HttpGateway, options: HttpOptions = {}): Promise<number> {
  const agent = gateway.client(options);
  // A refusal shows in the status, and a failure of the connection as none.
  await (agent.modern ? agent.callTool("echo", {}) : agent.connect()).catch(() => {});
  const { status } = agent.last;
  return status === 202 ? 200 : status;
}

async function pingStatus(agent: HttpAgent, changes: Headers = {}): Promise<number> {
  return (await agent.fetch("POST", PING, changes)).status;
}

async function health({ url }: HttpGateway) {
  return (await (await fetch(new URL("/health", url))).json()) as Record<string, unknown>;
}

for (const version of [LEGACY, MODERN]) {
  test(`${version}: without a known token a request gets 403, whatever grant it brings`, async (t) => {
    const { site, gateway } = await start(t);
    const headers = grantHeader(site.grant);
    const grantAsToken = Object.values(headers)[0];
    const digest = sha256(SECOND_TOKEN).toString("hex");
    for (const token of [undefined, "wrong", AGENT_TOKEN.slice(0, -1), grantAsToken, digest]) {
      assert.equal(await firstStatus(gateway, { version, token, headers }), 403);
    }
    assert.deepEqual([site.forwarded(), receiptIds(site)], [[], []]);
    assert.equal(await firstStatus(gateway, { version, token: SECOND_TOKEN, headers }), 200);
  });

  test(`${version}: a token is good only with a trusted grant for its own agent`, async (t) => {
    const { site, gateway, asOther } = await start(t);
    for (const headers of [
      {},
      { "x-agent-custody-grant": "not a grant" },
      grantHeader(site.grant),
      grantHeader(tamperedWith(site.grant, AGENT, OTHER)),
      grantHeader(site.signGrant({ agent: OTHER }, site.keys.approver)),
    ]) {
      assert.equal(await firstStatus(gateway, { version, token: OTHER_TOKEN, headers }), 403);
    }
    assert.deepEqual(site.forwarded(), []);

    const other = await gateway.connect({ version, ...asOther });
    assert.equal(readReceipt(site, (await other.call("echo", {})).receiptId).agent.id, OTHER);
    assertAnswer(await other.call(REFUND, ARGS, site.approve(ARGS)), "denied", /agent does not/);
  });

  test(`${version}: each client sees the tools of its own grant`, async (t) => {
    const { site, gateway } = await start(t);
    const under = (scopes: string[]) =>
      gateway.connect({ version, headers: grantHeader(site.signGrant({ scopes })) });
    const [reader, payer] = [await under(["lookup"]), await under([REFUND])];
    assert.deepEqual([await reader.toolNames(), await payer.toolNames()], [["lookup"], [REFUND]]);
    assertAnswer(await payer.call("lookup", {}), "denied", /not in the delegation scopes/);
  });

  test(`${version}: a call under a grant that was revoked gets 403, and a receipt`, async (t) => {
    const { site, gateway } = await start(t, { revokedGrants: "revoked.json" });
    const agent = await gateway.connect({ version });
    assertAnswer(await agent.call("echo", {}), "executed");
    site.write("revoked.json", [grantDigest(site.grant)]);
    const { id, error } = await agent.callTool("echo", {}, { id: 5 });
    assert.deepEqual([agent.last.status, id], [403, 5]);
    const { execution } = readReceipt(site, receiptNamedIn(error?.message ?? ""));
    assert.equal(execution.status, "denied");
    assert.match(execution.reason ?? "", /has been revoked/);
    assert.equal((await agent.request("tools/list")).result, undefined);
    assert.equal(site.forwarded().length, 1);
    await site.assertVerified(2);
  });

  test(`${version}: a page of another origin gets nothing, even with a token`, async (t) => {
    const listed = "https://console.example";
    const { gateway } = await start(t, { http: { allowedOrigins: [listed] } });
    const { origin, port } = new URL(gateway.url);
    const rebound = `rebound.example:${port}`;
    const cases: [Headers, number][] = [
      [{ origin }, 200],
      [{ origin: listed }, 200],
      [{ host: `localhost:${port}`, origin: `http://localhost:${port}` }, 200],
      [{ origin: "https://elsewhere.example" }, 403],
      [{ origin: `${listed}.elsewhere.example` }, 403],
      [{ origin: "http://127.0.0.1:1" }, 403],
      [{ origin: "null" }, 403],
      [{ host: rebound }, 403],
      [{ host: rebound, origin: `http://${rebound}` }, 403],
    ];
    for (const [headers, status] of cases) {
      const got = await firstStatus(gateway, { version, headers });
      assert.equal(got, status, JSON.stringify(headers));
    }
  });

  test(`${version}: a body over maxRequestBytes gets 413, and the gateway goes on`, async (t) => {
    const { site, gateway } = await start(t, { maxRequestBytes: 100_000 });
    const agent = await gateway.connect({ version });
    const body = JSON.stringify({ text: "x".repeat(100_000) });
    for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
      assert.equal((await agent.fetch("POST", body, headers)).status, 413);
    }
    assertAnswer(await agent.call("echo", { text: "x".repeat(99_000) }), "executed");
    await site.assertVerified(1);
  });
}

test("an expired grantFile does not stop the gateway, and its agent's calls are denied", async (t) => {
  const site = new TestSite(t);
  site.write("grant.json", site.signGrant(window(-60, -30)));
  const gateway = await startHttpGateway(site, site.config());
  assert.equal(await firstStatus(gateway), 403);
  const agent = gateway.client({ version: MODERN });
  const { error } = await agent.callTool("echo", {});
  assert.equal(agent.last.status, 403);
  const { execution } = readReceipt(site, receiptNamedIn(error?.message ?? ""));
  assert.match(execution.reason ?? "", /has expired/);
});

test("a session's id is of no use without the credential that opened it", async (t) => {
  const { site, gateway, asOther } = await start(t);
  const agent = await gateway.connect();
  const cases: [Headers, number][] = [
    [{ authorization: undefined }, 403],
    [{ authorization: `Bearer ${SECOND_TOKEN}` }, 404],
    [{ authorization: `Bearer ${OTHER_TOKEN}`, ...asOther.headers }, 404],
    [{ "mcp-session-id": randomUUID() }, 404],
  ];
  for (const [changes, status] of cases) {
    assert.equal(await pingStatus(agent, changes), status);
    for (const method of ["GET", "DELETE"]) {
      assert.equal((await agent.fetch(method, "", changes)).status, status);
    }
  }
  assert.equal(await pingStatus(agent, { "mcp-session-id": undefined }), 400);
  assert.deepEqual(await health(gateway), {
    ok: true,
    sessions: 1,
    keyid: site.keys.gateway.id,
    pendingReceipts: 0,
  });
  assert.ok((await agent.fetch("DELETE")).status < 300);
  assert.equal(await pingStatus(agent), 404);
  assert.equal((await health(gateway)).sessions, 0);
});

test("sessions are limited for each agent and in all, and an ended one makes room", async (t) => {
  const http = { maxSessions: 3, maxSessionsPerAgent: 2 };
  const { gateway, asOther } = await start(t, { http });
  const first = await gateway.connect();
  const statuses: number[] = [];
  for (const options of [{}, {}, asOther, asOther, { version: MODERN }]) {
    statuses.push(await firstStatus(gateway, options));
  }
  assert.deepEqual(statuses, [200, 429, 200, 429, 200]);
  await first.fetch("DELETE");
  assert.equal(await firstStatus(gateway), 200);
});

test("an idle session ends, and one that waits for a call does not", async (t) => {
  const { site, gateway } = await start(t, {}, "--idle-minutes=0.025");
  const busy = await gateway.connect();
  const call = busy.call("echo", { waitFor: "go" });
  await site.untilForwarded(1);
  const idle = await gateway.connect();
  await until("a session ends", async () => (await health(gateway)).sessions !== 2);
  assert.deepEqual([await pingStatus(idle), await pingStatus(busy)], [404, 200]);
  site.write("go", "");
  assertAnswer(await call, "executed");
});

test("a credential over its rate gets 429 with Retry-After, and others go on", async (t) => {
  const { site, gateway, asOther } = await start(t, { requestsPerSecond: 5 });
  const agent = gateway.client({ version: MODERN });
  let served = 0;
  await until("the limit is reached", async () => {
    if ((await agent.callTool("echo", {})).result) served++;
    return agent.last.status === 429;
  });
  assert.match(agent.last.headers["retry-after"] ?? "", /^[1-9]\d*$/);
  assert.equal(site.forwarded().length, served);
  assert.equal(await firstStatus(gateway, asOther), 200);
  await until("it is served again", async () => (await agent.callTool("echo", {})).result);
});

test("each message of a batch counts against the rate", async (t) => {
  const { gateway } = await start(t, { requestsPerSecond: 20 });
  const agent = await gateway.connect({ version: "2025-03-26" });
  const statusOf = async (size: number) =>
    (await agent.fetch("POST", `[${Array(size).fill(PING).join()}]`)).status;
  assert.deepEqual([await statusOf(10), await statusOf(64)], [200, 429]);
});

test("bodies count against the memory budget as they arrive, not as they are declared", async (t) => {
  const { gateway } = await start(t);
  const agent = await gateway.connect();
  const statuses: (number | undefined)[] = [];
  const begin = (changes: Headers, body: string) => {
    const headers = { ...agent.headers, ...changes };
    const outgoing = request(gateway.url, { method: "POST", headers, agent: false });
    outgoing.on("response", ({ statusCode }) => statuses.push(statusCode)).on("error", () => {});
    t.after(() => outgoing.destroy());
    return new Promise((resolve) => outgoing.write(body, resolve));
  };
  const mebibyte = 2 ** 20;
  for (let count = 0; count < 9; count++)
    await begin({ "content-length": `${16 * mebibyte}` }, " ");
  assert.deepEqual([await pingStatus(agent), statuses], [200, []]);

  const chunk = " ".repeat(15 * mebibyte);
  for (let count = 0; count < 9; count++) await begin({}, chunk);
  await until("one is refused", () => statuses.length > 0);
  assert.equal(statuses[0], 503);
});

test("a client that closes its own direction after a request is still answered", async (t) => {
  const { site, gateway } = await start(t);
  const { headers } = await gateway.connect();
  const params = { name: "echo", arguments: { waitFor: "go" } };
  const outgoing = request(gateway.url, { method: "POST", headers, agent: false });
  const answered = once(outgoing, "response");
  outgoing.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  await site.untilForwarded(1);
  await new Promise<void>((resolve) => outgoing.socket?.end(resolve));
  site.write("go", "");
  const [response] = await answered;
  assert.ok(JSON.parse((await response.toArray()).join("")).result);
});

test("a client's mistakes get their own statuses, and no receipt", async (t) => {
  const { site, gateway } = await start(t);
  const agent = await gateway.connect();
  const { status, text } = await agent.fetch("POST", "not JSON");
  assert.deepEqual([status, JSON.parse(text).error.code], [400, -32700]);
  assert.equal(await pingStatus(agent, { "content-type": "text/plain" }), 415);
  assert.equal(await pingStatus(agent, { accept: "text/html" }), 406);
  assert.equal(await pingStatus(agent, { "mcp-protocol-version": "1999-01-01" }), 400);
  assert.equal(await pingStatus(agent, { "x-padding": "x".repeat(70_000) }), 431);
  assert.equal((await agent.fetch("PUT", PING)).status, 405);
  assert.equal((await fetch(new URL("/other", gateway.url))).status, 404);
  assert.equal(await pingStatus(agent), 200);
  assert.deepEqual(receiptIds(site), []);
});

test("a character that is split between two chunks of a body arrives whole", async (t) => {
  const { site, gateway } = await start(t);
  const { headers } = await gateway.connect();
  const params = { name: "echo", arguments: { text: "😀" } };
  const body = Buffer.from(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  const middle = body.indexOf("😀") + 2;
  const outgoing = request(gateway.url, { method: "POST", headers, agent: false });
  outgoing.write(body.subarray(0, middle));
  await sleep(20);
  const [response] = await once(outgoing.end(body.subarray(middle)), "response");
  await response.toArray();
  assert.deepEqual(site.forwarded()[0]?.arguments, params.arguments);
});

test("behind a trusted proxy any Host is served, but Origin is still checked", async (t) => {
  const { gateway } = await start(t, {}, "--trust-proxy");
  const host = "gateway.example";
  assert.equal(await firstStatus(gateway, { headers: { host } }), 200);
  assert.equal(await firstStatus(gateway, { headers: { host, origin: `http://${host}` } }), 403);
});

test("the gateway does not serve HTTP in clear beyond loopback, or to nobody", async (t) => {
  const site = new TestSite(t);
  const serve = (agents: Config[] | undefined, ...flags: string[]) => {
    site.write("gateway.json", site.config({ agents }));
    return site.cli("gateway", "--config=gateway.json", "--http", "--port=0", ...flags);
  };
  const agents = [{ agent: AGENT, tokenSha256: sha256(SECOND_TOKEN).toString("hex") }];
  assertError(await serve(agents, "--host=0.0.0.0"), /--tls-cert/);
  assertError(await serve(undefined), /agents/);
});

test("over TLS a token works, and a client that does not speak it gets nothing", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "gateway");
  const flags = ["--tls-cert=tls/gateway.pem", "--tls-key=tls/gateway.key"];
  const gateway = await startHttpGateway(site, site.config(), { flags });
  assert.match(gateway.url, /^https:/);
  await assert.rejects(fetch(gateway.url.replace("https", "http")));
  const tls = { ca: site.read("tls/ca.pem") };
  assert.equal(await firstStatus(gateway, { tls, token: undefined }), 403);
  for (const version of [LEGACY, MODERN]) {
    const agent = await gateway.connect({ version, tls });
    await agent.listen();
    assertAnswer(await agent.call("inflate", { bytes: 300_000 }), "executed");
  }
});

test("a client certificate proves the agent that the config maps it to, and no other", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "gateway", "support", "other", "unmapped");
  await issueCertificates(site, "foreign-ca", "foreign");
  const agents = [
    { agent: AGENT, certificateName: "foreign" },
    { agent: AGENT, certificateName: "support" },
    { agent: OTHER, certificateName: "other" },
  ];
  const gateway = await startHttpGateway(site, site.config({ agents }), {
    flags: serverFlags("gateway"),
  });
  const statusAs = (identity: object) =>
    firstStatus(gateway, {
      token: undefined,
      headers: grantHeader(site.grant),
      tls: { ca: site.read("tls/ca.pem"), ...identity },
    });
  const named = (name: string) => ({
    cert: site.read(`tls/${name}.pem`),
    key: site.read(`tls/${name}.key`),
  });
  assert.equal(await statusAs(named("support")), 200);
  assert.equal(await statusAs(named("other")), 403);
  assert.equal(await statusAs(named("unmapped")), 403);
  assert.equal(await statusAs(named("foreign")), 0);
  assert.equal(await statusAs({}), 0);
});

test("custody-gateway serves HTTP beside gRPC, and an approval runs once across both", async (t) => {
  const site = new TestSite(t);
  const flags = ["--http-listen=127.0.0.1:0"];
  const service = await startGateway(site, site.config(), { flags });
  const agent = await (await httpGateway(site, service.child)).connect();
  const approval = site.approve(ARGS);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
  assertAnswer(await service.agent.call(REFUND, ARGS, approval), "withheld", /already been used/);
  assert.equal(await metric(service, "custody_gateway_calls_total"), 2);
  await site.assertVerified(2);
});

test("on SIGTERM the gateway finishes its calls, ends its streams and exits with 0", async (t) => {
  const { site, gateway } = await start(t);
  const agents = [await gateway.connect(), await gateway.connect({ version: MODERN })];
  for (const agent of agents) await agent.listen();
  const calls = agents.map((agent) => agent.call("echo", { waitFor: "go" }));
  await site.untilForwarded(calls.length);
  const exit = gateway.child.stop();
  await until("it turns clients away", async () => (await firstStatus(gateway)) !== 200);
  site.write("go", "");
  for (const answer of await Promise.all(calls)) assertAnswer(answer, "executed");
  assert.equal(await exit, 0);
  await site.assertVerified(calls.length);
});
