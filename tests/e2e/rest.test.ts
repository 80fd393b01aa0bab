import assert from "node:assert/strict";
import type { IncomingHttpHeaders, RequestListener } from "node:http";
import { constants, createSecureServer } from "node:http2";
import { type TestContext, test } from "node:test";
import { gzipSync } from "node:zlib";
import type { Answer } from "../../examples/lib/agent.ts";
import { approvalsConfig, type Config } from "../../examples/lib/deployment.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { issueCertificates } from "./support/certificates.ts";
import { listenOnLoopback } from "./support/loopback.ts";
import { filesOf, findMarkers } from "./support/markers.ts";
import { listen } from "./support/mcp.ts";
import { assertAnswer, TestSite } from "./support/site.ts";

const ENV = { API_KEY: "Key MARKER.api.key", API_TOKEN: "MARKER.api.token" };

const TOOLS = [
  { name: "get", path: "/orders/{id}", description: "One order" },
  { name: "nested", path: "/shops/{shop}/orders/{id}.json" },
  { name: "joined", path: "/files/{a}{b}" },
  { name: "search", path: "/orders?tenant=acme", inputSchema: { type: "object", required: ["q"] } },
  { name: "narrow", path: "/orders", query: ["state"] },
  { name: "create", method: "POST", path: "/shops/{shop}/orders", query: ["dry"] },
  { name: "form", method: "POST", path: "orders", body: "form" },
  { name: "replace", method: "PUT", path: "/orders/{id}" },
  { name: "touch", method: "PATCH", path: "/orders/{id}", body: "none" },
  { name: "unruled", method: "POST", path: "/payments", idempotencyHeader: "X-Once" },
  { name: "remove", method: "DELETE", path: "/orders/{id}" },
];

interface Seen {
  /** Such as `GET /v1/orders/7`. */
  line: string;
  headers: IncomingHttpHeaders;
  body: string;
}

interface Api {
  url: string;
  seen: Seen[];
  answer: RequestListener;
}

/** A server that notes each request, and says `{"ok":true}` until given another `answer`. */
async function startApi(site: TestSite, certificate?: string): Promise<Api> {
  const api: Api = { url: "", seen: [], answer: (_, response) => response.end('{"ok":true}') };
  const listener: RequestListener = async (request, response) => {
    const { method, url, headers } = request;
    const body = Buffer.concat(await request.toArray()).toString();
    api.seen.push({ line: `${method} ${url}`, headers, body });
    api.answer(request, response);
  };
  api.url = new URL((await listen(site, listener, certificate)).url).origin;
  return api;
}

function serve(
  site: TestSite,
  api: Pick<Api, "url">,
  rest: Config = {},
  changes: Config = {},
  env = {},
) {
  site.write("grant.json", site.signGrant({ scopes: TOOLS.map(({ name }) => name) }));
  const upstream = { rest: { baseUrl: `${api.url}/v1`, tools: TOOLS, ...rest } };
  const config = { upstream, precommit: undefined, approvals: undefined, ...changes };
  return site.serveStdio(config, { ...ENV, ...env });
}

async function setUp(t: TestContext, rest?: Config, changes?: Config) {
  const site = new TestSite(t);
  const api = await startApi(site);
  return { site, api, agent: await serve(site, api, rest, changes) };
}

function textOf({ raw }: Answer): string {
  return JSON.parse(raw).result.content[0].text;
}

test("REST tools are listed as configured, with defaults for what is left out", async (t) => {
  const { agent, api } = await setUp(t);
  const listed = (await agent.request("tools/list")).result?.tools ?? [];
  const inputSchema = { type: "object" };
  assert.deepEqual(listed.slice(0, 2), [
    { name: "get", description: "One order", inputSchema },
    { name: "nested", description: "GET /shops/{shop}/orders/{id}.json", inputSchema },
  ]);
  assert.deepEqual((listed[3] as Config).inputSchema, TOOLS[3]?.inputSchema);
  assert.deepEqual(api.seen, []);
});

test("arguments go to the path, the query and the body as each tool maps them", async (t) => {
  const { site, agent, api } = await setUp(t);
  const cases: [tool: string, args: object | string, line: string, body?: string][] = [
    ["get", { id: "A-z_0.9!~*'()" }, "GET /v1/orders/A-z_0.9!~*'()"],
    ["get", { id: "é ü" }, "GET /v1/orders/%C3%A9%20%C3%BC"],
    ["get", { id: [1, true] }, "GET /v1/orders/%5B1%2Ctrue%5D"],
    ["get", '{"id":9007199254740993}', "GET /v1/orders/9007199254740993"],
    [
      "get",
      { id: 7, a: "x y&z=1", b: { c: null } },
      "GET /v1/orders/7?a=x+y%26z%3D1&b=%7B%22c%22%3Anull%7D",
    ],
    ["nested", { shop: "{id}", id: 7 }, "GET /v1/shops/%7Bid%7D/orders/7.json"],
    ["search", {}, "GET /v1/orders?tenant=acme"],
    ["search", { q: "tea" }, "GET /v1/orders?tenant=acme&q=tea"],
    ["narrow", { state: "open", dropped: 1 }, "GET /v1/orders?state=open"],
    ["create", { shop: "s", dry: true, n: [1] }, "POST /v1/shops/s/orders?dry=true", '{"n":[1]}'],
    ["replace", '{"id":7,"n":9007199254740993}', "PUT /v1/orders/7", '{"n":9007199254740993}'],
    ["replace", { id: 7 }, "PUT /v1/orders/7", "{}"],
    ["touch", { id: 7, dropped: 1 }, "PATCH /v1/orders/7"],
    ["remove", { id: 7, why: "spam" }, "DELETE /v1/orders/7?why=spam"],
  ];
  for (const [tool, args, line, body = ""] of cases) {
    assertAnswer(await agent.call(tool, args), "executed");
    const seen = api.seen.at(-1);
    assert.deepEqual(
      [seen?.line, seen?.body, seen?.headers["content-type"], seen?.headers.accept],
      [line, body, body ? "application/json" : undefined, "application/json"],
    );
  }
  await site.assertVerified(cases.length);
});

test("a form body nests with brackets, and leaves out nulls", async (t) => {
  const { agent, api } = await setUp(t);
  const args = { amount: 25, gone: null, items: [{ sku: "a&b=c" }, true], meta: { note: "x y" } };
  assertAnswer(await agent.call("form", args), "executed");
  const [seen] = api.seen;
  assert.deepEqual(
    [seen?.line, seen?.headers["content-type"]],
    ["POST /v1/orders", "application/x-www-form-urlencoded"],
  );
  assert.deepEqual(
    [...new URLSearchParams(seen?.body)],
    [
      ["amount", "25"],
      ["items[0][sku]", "a&b=c"],
      ["items[1]", "true"],
      ["meta[note]", "x y"],
    ],
  );
});

test("no argument changes the endpoint, and a refusal spends no approval", async (t) => {
  const { site, agent, api } = await setUp(t);
  const refused: [tool: string, args: object][] = [
    ["get", {}],
    ...["", ".", "..", "../admin", "a/../b", "a//b", "/a", "a/", "a/./b", "..\\a", "\ud83d"].map(
      (id): [string, object] => ["get", { id }],
    ),
    ["joined", { a: ".", b: "." }],
    ["search", { tenant: "another" }],
    ["search", { q: "\ud83d" }],
    ["search", { "filter[all]": true }],
    ["form", { "meta[role]": "admin" }],
    ["form", { meta: { "a][role": "admin" } }],
    ["form", { note: "\ud83d" }],
  ];
  for (const [tool, args] of refused) {
    assert.deepEqual([args, (await agent.call(tool, args)).status], [args, "withheld"]);
  }
  assert.equal(api.seen.length, 0);

  for (const id of ["a/b", "%2e%2e", "7?admin=1", "7#", "a@b:1", "7 HTTP/1.1\r\nX-Admin: 1"]) {
    assertAnswer(await agent.call("get", { id }), "executed");
    assert.equal(api.seen.at(-1)?.line, `GET /v1/orders/${encodeURIComponent(id)}`);
  }

  const guarded = await serve(site, api, {}, { approvals: approvalsConfig([{ tool: "*" }]) });
  for (const [tool, args] of [
    ["remove", { id: ".." }],
    // People would have signed an argument that never reaches the API.
    ["touch", { id: 7, onlyIf: "unpaid" }],
    ["form", { id: 7, only: [] }],
    ["form", { id: 7, filter: {} }],
    ["form", { id: 7, page: { limit: null } }],
  ] as const) {
    const answer = await guarded.call(tool, args, site.approve(args, { tool, fields: {} }));
    assertAnswer(answer, "withheld");
    assert.equal(readReceipt(site, answer.receiptId).approval?.consumedAt, undefined);
  }
  assert.equal(api.seen.length, 6);
  await site.assertVerified(refused.length + 11);
});

test("headers come from the config alone, and credentials reach no receipt or diagnostic", async (t) => {
  const { site, agent, api } = await setUp(t, {
    headers: { "X-Version": "2", "x-api-key": "overridden" },
    headerEnv: { "X-Api-Key": "API_KEY" },
    tokenEnv: "API_TOKEN",
  });
  await agent.request("tools/call", {
    name: "get",
    arguments: { id: 7, headers: { "X-Admin": "1" }, "\r\nX-Admin": "1\r\nX-Admin: 1" },
    _meta: { "agent-custody/model": "a-model", "X-Admin": "1" },
  });
  const { host, ...headers } = api.seen[0]?.headers ?? {};
  for (const routine of ["accept-encoding", "connection", "user-agent"]) delete headers[routine];
  assert.equal(`http://${host}`, api.url);
  assert.deepEqual(headers, {
    accept: "application/json",
    authorization: `Bearer ${ENV.API_TOKEN}`,
    "x-api-key": ENV.API_KEY,
    "x-version": "2",
  });

  api.answer = (request) => request.socket.destroy();
  const broken = await agent.call("get", { id: 7 });
  assertAnswer(broken, "error");
  const said = new Map([["answer and stderr", broken.raw + agent.child.stderr]]);
  assert.deepEqual(findMarkers(Object.values(ENV), filesOf(site, []), said), []);
});

test("a redirect is an error result, and is not followed even within the API", async (t) => {
  const { site, agent, api } = await setUp(t, { tokenEnv: "API_TOKEN" });
  const elsewhere = await startApi(site);
  const redirects = [301, 302, 303, 307, 308].flatMap((status) =>
    [elsewhere.url, "/v1/admin"].map((location) => ({ status, location })),
  );
  for (const { status, location } of redirects) {
    api.answer = (_, response) => response.writeHead(status, { location }).end();
    assertAnswer(await agent.call("replace", { id: 7 }), "failed");
  }
  assert.deepEqual([api.seen.length, elsewhere.seen.length], [redirects.length, 0]);
});

test("the body is the result as it came, and any status but 2xx makes it an error", async (t) => {
  const { site, agent, api } = await setUp(t);
  const cases = [
    [200, '{ "id": 9007199254740993 }', "executed"],
    [201, "plain téxt", "executed"],
    [204, "", "executed"],
    [404, '{"error":"no such order"}', "failed"],
    [503, "", "failed"],
  ] as const;
  for (const [status, body, outcome] of cases) {
    api.answer = (_, response) => response.writeHead(status, { "retry-after": "0" }).end(body);
    const answer = await agent.call("get", { id: 7 });
    assert.deepEqual([answer.status, textOf(answer)], [outcome, body || `{"status":${status}}`]);
  }
  api.answer = (_, response) => response.end(Buffer.from([0x61, 0xff, 0x62]));
  assert.equal(textOf(await agent.call("get", { id: 7 })), "a\ufffdb");
  assert.equal(api.seen.length, cases.length + 1);
  await site.assertVerified(cases.length + 1);
});

test("an answer that is too large, cut short or never comes is an error, and nothing is resent", async (t) => {
  const { site, agent, api } = await setUp(t, { maxResponseBytes: 4096, timeoutMs: 2000 });
  const healthy = api.answer;
  const inflating = gzipSync("x".repeat(5000));
  const cases: [RequestListener, RegExp][] = [
    [(_, response) => response.end("x".repeat(5000)), /\bran\b/],
    [(_, response) => response.write("x".repeat(5000)), /\bran\b/],
    [(_, response) => response.setHeader("content-encoding", "gzip").end(inflating), /\bran\b/],
    [(request) => request.socket.destroy(), /unknown/],
    [(request) => request.socket.end("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{}"), /./],
    [(request) => request.socket.end("not HTTP\r\n\r\n"), /unknown/],
    [() => {}, /unknown/],
  ];
  for (const [answer, reason] of cases) {
    // The first call leaves a kept connection for the second.
    api.answer = healthy;
    assertAnswer(await agent.call("get", { id: 7 }), "executed");
    api.answer = answer;
    assertAnswer(await agent.call("get", { id: 7 }), "error", reason);
  }
  assert.equal(api.seen.length, cases.length * 2);
  await site.assertVerified(cases.length * 2);
});

test("a call that could not be sent is withheld if it was approved, and otherwise an error", async (t) => {
  const site = new TestSite(t);
  const { server, url } = await listen(site, () => {});
  server.close();
  const approvals = approvalsConfig([{ tool: "remove" }]);
  const agent = await serve(site, await startApi(site), { baseUrl: url }, { approvals });
  const args = { id: 7 };
  const approval = site.approve(args, { tool: "remove", fields: {} });
  assertAnswer(await agent.call("remove", args, approval), "withheld", /not sent/);
  assertAnswer(await agent.call("remove", args, approval), "withheld", /already been used/);
  assertAnswer(await agent.call("get", args), "error", /not sent/);
  await site.assertVerified(3);
});

test("a tool with an idempotencyHeader is never called without an operation rule", async (t) => {
  const { agent, api } = await setUp(t);
  assertAnswer(await agent.call("unruled", {}), "withheld", /operation/);
  assert.deepEqual(api.seen, []);
});

test("a REST tool serves as a fact, under the same guards", async (t) => {
  const facts = [{ name: "order", tool: "get", args: { id: "$args.id" }, forTools: ["form"] }];
  const { site, agent, api } = await setUp(t, {}, { facts });
  site.write(
    "policy.cedar",
    "permit (principal, action, resource) when { context.facts.order.ok };",
  );
  assertAnswer(await agent.call("form", { id: 7 }), "executed");
  assertAnswer(await agent.call("form", { id: ".." }), "denied", /^fact "order" lookup via get/);
  assert.deepEqual(
    api.seen.map(({ line }) => line),
    ["GET /v1/orders/7", "POST /v1/orders"],
  );
});

test("over https, a request goes only to a server that caFile vouches for", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "api");
  const api = await startApi(site, "api");
  const wary = await serve(site, api, { tokenEnv: "API_TOKEN" });
  const { reason } = await wary.call("get", { id: 7 });
  assert.match(reason, /certificate/i);
  const asIfUnset = await serve(site, api, {}, {}, { SSL_CERT_FILE: "" });
  assert.equal((await asIfUnset.call("get", { id: 7 })).reason, reason);
  assert.equal(api.seen.length, 0);
  const trusting = await serve(site, api, { tokenEnv: "API_TOKEN", caFile: "tls/ca.pem" });
  assertAnswer(await trusting.call("get", { id: 7 }), "executed");
});

test("a call is not lost to a server that refuses HTTP/2 streams", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "api");
  const tls = { key: site.read("tls/api.key"), cert: site.read("tls/api.pem"), allowHTTP1: true };
  const versions: string[] = [];
  const server = createSecureServer(tls, (request, response) => {
    versions.push(request.httpVersion);
    if (request.httpVersion === "1.1") response.end("{}");
    else request.stream.close(constants.NGHTTP2_REFUSED_STREAM);
  });
  const port = await listenOnLoopback(server);
  site.onClose(() => server.close());
  const url = `https://127.0.0.1:${port}`;
  const agent = await serve(site, { url }, { caFile: "tls/ca.pem" });
  const { status } = await agent.call("replace", { id: 7 });
  assert.deepEqual([status, versions], ["executed", ["1.1"]]);
});
