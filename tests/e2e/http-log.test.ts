import assert from "node:assert/strict";
import { get } from "node:https";
import { test } from "node:test";
import { LOG_ID, TRUST, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf } from "../../examples/lib/envelope.ts";
import { type Bundle, readReceipt, receiptIds } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { Key } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { inParallel, until } from "../../examples/lib/wait.ts";
import { issueCertificates, serverFlags } from "./support/certificates.ts";
import {
  beyondLoopback,
  HTTP_LOG_FILE,
  type HttpLog,
  httpLogConfig,
  LOG_ENV,
  LOG_KEYS_PATH,
  relay,
  startHttpLog,
  startStub,
} from "./support/http.ts";
import { refusal } from "./support/log-server.ts";
import { auditPath, consistencyProof, leafHash, rootOf } from "./support/merkle.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

const TLS = ["--tls-cert=tls/log.pem", "--tls-key=tls/log.key"];
const TRUST_WITH_SERVED_FILE = [...TRUST_WITH_LOG, `--log=${HTTP_LOG_FILE}`];

const hex = (hash: Buffer) => hash.toString("hex");

/** The members of the log's answers that are read here. */
interface Body extends Omit<Bundle, "envelope"> {
  error?: string;
  log?: string;
  keys: { keyid: string; alg: string; publicKeyPem: string; validFrom: string }[];
}

async function request({ url }: Pick<HttpLog, "url">, path: string, init?: RequestInit) {
  const response = await fetch(`${url}${path}`, init);
  assert.match(response.headers.get("content-type") ?? "", /^application\/json/);
  return { status: response.status, body: (await response.json()) as Body };
}

function append(log: Pick<HttpLog, "url">, body: object | string, token = LOG_ENV.LOG_TOKEN) {
  return request(log, "/append", {
    method: "POST",
    headers: token ? { authorization: `Bearer ${token}` } : {},
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
}

function sizeOf(treeHead: Envelope): number {
  return payloadOf<{ treeSize: number }>(treeHead).treeSize;
}

/** Asserts that `answer` is the log's signed proof of `leaf`, among the first of `leaves`. */
function assertIncluded(
  site: TestSite,
  { treeHead, inclusion }: Body,
  leaf: string,
  leaves: string[],
) {
  const hashes = leaves.slice(0, sizeOf(treeHead)).map(leafHash);
  const leafIndex = leaves.indexOf(leaf);
  const { log, rootHash } = payloadOf(treeHead);
  assert.ok(site.keys.log.signed(treeHead));
  assert.deepEqual([log, rootHash], [LOG_ID, hex(rootOf(hashes))]);
  assert.deepEqual(inclusion, {
    leafIndex,
    treeSize: hashes.length,
    hashes: auditPath(leafIndex, hashes).map(hex),
  });
}

function storedLeaves(site: TestSite): string[] {
  return site.lines(HTTP_LOG_FILE).map((line) => JSON.parse(line));
}

test("the log's heads, roots and proofs are those of RFC 6962", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const get = async (path: string) => (await request(log, path)).body;
  assert.equal(payloadOf((await get("/head")).treeHead).rootHash, hex(rootOf([])));

  const leaves = ["a", 'b"\n', "é", "d", "e", "f", "g"];
  for (const [index, leaf] of leaves.entries()) {
    const { body } = await append(log, index % 2 ? { leaf } : { leafHash: hex(leafHash(leaf)) });
    assertIncluded(site, body, leaf, leaves);
    assert.equal(body.inclusion.treeSize, index + 1);
  }
  const hashes = leaves.map(leafHash);
  for (let size = 1; size <= leaves.length; size++) {
    assert.deepEqual(await get(`/root?size=${size}`), {
      treeSize: size,
      rootHash: hex(rootOf(hashes.slice(0, size))),
    });
    for (let old = 1; old <= size; old++) {
      assert.deepEqual(await get(`/consistency?old=${old}&new=${size}`), {
        oldSize: old,
        newSize: size,
        hashes: consistencyProof(old, hashes.slice(0, size)).map(hex),
      });
    }
  }
  assert.deepEqual(await get("/root"), await get("/root?size=7"));
  assert.deepEqual(await get("/consistency"), { oldSize: 0, newSize: 7, hashes: [] });
  assertIncluded(site, await get(`/inclusion?leafHash=${hex(leafHash("é"))}`), "é", leaves);
});

test("an append is idempotent, and `before` goes in with its leaf or not at all", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const group = { before: [{ leaf: "a" }, { leafHash: hex(leafHash("b")) }], leaf: "c" };
  assert.equal(
    (await append(log, { ...group, before: [{ leaf: "a" }, { leafHash: "no" }] })).status,
    400,
  );
  assert.equal((await append(log, { ...group, before: "a" })).status, 400);
  assert.deepEqual(storedLeaves(site), []);
  for (const body of [
    group,
    group,
    { leaf: "c" },
    { leaf: "ignored", leafHash: hex(leafHash("c")) },
  ]) {
    assertIncluded(site, (await append(log, body)).body, "c", ["a", "b", "c"]);
  }
  assert.deepEqual(storedLeaves(site), ["a", { hash: hex(leafHash("b")) }, "c"]);
});

test("appends that overlap each get a true proof, and all survive kill -9", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const leaves = Array.from({ length: 60 }, (_, index) => `leaf ${index}`);
  const answers = await inParallel(leaves, 16, async (leaf) => ({
    leaf,
    ...(await append(log, { leaf })),
  }));
  await log.child.stop("SIGKILL");
  for (const { leaf, body } of answers) assertIncluded(site, body, leaf, storedLeaves(site));

  const again = await startHttpLog(site);
  assert.equal(
    (await append(again, { leaf: "leaf 7" })).body.inclusion.leafIndex,
    storedLeaves(site).indexOf("leaf 7"),
  );
  assert.equal(sizeOf((await request(again, "/head")).body.treeHead), leaves.length);
  assert.equal(await again.child.stop(), 0);
});

test("the log refuses bad requests in the words that clients expect, and stores nothing", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  for (const token of ["", "wrong", `${LOG_ENV.LOG_TOKEN}0`]) {
    assert.deepEqual(await append(log, { leaf: "a" }, token), refusal(401, "unauthorized"));
  }
  for (const [body, status, error] of [
    ["not JSON", 400, "body must be JSON {leaf} or {leafHash}"],
    [{ leafHash: "A".repeat(64) }, 400, "leafHash must be 64 lowercase hex characters"],
    [{ leaf: "" }, 400, "leaf must be a non-empty string, or send leafHash"],
    [{ leaf: 1 }, 400, "leaf must be a non-empty string, or send leafHash"],
    [{ leaf: "x".repeat(65_536) }, 413, "append body larger than 65536 bytes"],
  ] as const) {
    assert.deepEqual(await append(log, body), refusal(status, error));
  }
  const size = refusal(400, "size must be an integer in 0..0");
  const sizes = refusal(400, "old and new must be integers with 0 <= old <= new <= 0");
  for (const [path, expected] of [
    ...["1", "-1", "x", "0.5", "9".repeat(30)].map(
      (value) => [`/root?size=${value}`, size] as const,
    ),
    ["/consistency?old=1&new=0", sizes],
    ["/consistency?new=1", sizes],
    [`/inclusion?leafHash=${"0".repeat(64)}`, refusal(404, "no leaf has that hash")],
    ...["/", "/append", "/x/head", "/head/", "/ahead"].map(
      (path) => [path, refusal(404, "not found")] as const,
    ),
  ] as const) {
    assert.deepEqual(await request(log, path), expected, path);
  }
  assert.equal((await request(log, "/inclusion?leafHash=xyz")).status, 400);
  assert.equal((await request(log, "/t/other/head")).status, 404);
  assert.deepEqual(await request(log, "/head", { method: "POST" }), refusal(404, "not found"));
  assert.deepEqual(storedLeaves(site), []);
  assert.equal(log.child.stderr.includes(LOG_ENV.LOG_TOKEN), false);
});

test("--hash-only takes no content, not even in `before`", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site, ["--hash-only"]);
  const byHash = { leafHash: hex(leafHash("a")) };
  for (const body of [{ leaf: "a" }, { ...byHash, before: [{ leaf: "b" }] }]) {
    assert.match(
      (await append(log, body)).body.error ?? "",
      /^this log accepts leaf hashes only; /,
    );
  }
  assert.equal((await append(log, { ...byHash, leaf: "a" })).status, 200);
  assert.deepEqual(storedLeaves(site), [{ hash: byHash.leafHash }]);
});

test("the key document lists the signing key, then the retired ones", async (t) => {
  const site = new TestSite(t);
  const next = new Key();
  site.writeKey("next", next);
  const log = await startHttpLog(site, ["--retired-key=keys/log.pub"], "next");
  assert.deepEqual((await request(log, "/health")).body, {
    ok: true,
    keyid: next.id,
    checkpoints: false,
  });
  const { body } = await request(log, LOG_KEYS_PATH);
  assert.equal(body.log, LOG_ID);
  assert.deepEqual(
    body.keys.map(({ keyid, alg, publicKeyPem }) => [keyid, alg, publicKeyPem]),
    [next, site.keys.log].map(({ id, publicPem }) => [id, "ed25519", publicPem]),
  );
  assert.equal(body.keys[1]?.validFrom, "1970-01-01T00:00:00.000Z");
  assert.equal(
    (await fetch(log.url + LOG_KEYS_PATH)).headers.get("cache-control"),
    "public, max-age=300",
  );
  assert.equal(await log.child.stop("SIGINT"), 0);
});

test("on loopback the log needs no token and no id", async (t) => {
  const site = new TestSite(t);
  const args = ["log", "--file=open.jsonl", "--key=keys/log.key", "--port=0"];
  const child = site.spawn({ command: programPath("agent-custody"), args });
  const [, url = ""] = await child.announces(/log: (http:\/\/127\.0\.0\.1:\d+)/);
  const { body } = await append({ url }, { leaf: "a" }, "");
  assert.equal("log" in payloadOf(body.treeHead), false);
});

test("the log does not start exposed, on a damaged file, or on a port that is taken", async (t) => {
  const site = new TestSite(t);
  const start = (...flags: string[]) =>
    site.cliWith(LOG_ENV, "log", "--file=other.jsonl", "--key=keys/log.key", ...flags);
  const exposed = ["--port=0", "--host=0.0.0.0"];
  assertError(await start(...exposed, "--trust-proxy"), /--token-env/);
  assertError(await start(...exposed, "--token-env=LOG_TOKEN"), /--tls-cert/);
  assertError(await start("--port=0", "--token-env=UNSET_TOKEN"), /--token-env/);
  assertError(await start("--port=0", "--tls-cert=keys/log.pub"), /--tls-key/);
  assertError(await start("--port=65536"), /--port/);
  assertError(
    await start(`--port=${new URL((await startHttpLog(site)).url).port}`),
    /cannot listen/,
  );
  site.write("other.jsonl", '"a leaf"\nnot JSON\n');
  assertError(await start("--port=0"), /other.jsonl:2/);
});

for (const hashOnly of [false, true]) {
  test(`a gateway logs ${hashOnly ? "hashes" : "leaves"} over HTTP, a spend just before its receipt`, async (t) => {
    const site = new TestSite(t);
    const log = await startHttpLog(site, hashOnly ? ["--hash-only"] : []);
    const agent = await site.serveStdio(log.config({ hashOnly }), LOG_ENV);
    assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
    const leaves = storedLeaves(site);
    assert.deepEqual(
      leaves.map((leaf) => typeof leaf),
      Array(3).fill(hashOnly ? "object" : "string"),
    );
    if (!hashOnly) assert.match(leaves[1] ?? "", /^agent-custody\/spent\/v1 /);

    const tooBigToSend = await agent.call("inflate", { bytes: 100_000 });
    const others = await inParallel(Array(40).fill(ARGS), 16, (args) => agent.call("echo", args));
    assert.ok([tooBigToSend, ...others].every((answer) => !answer.logPending));
    await site.assertVerified(42, TRUST_WITH_SERVED_FILE);
  });
}

test("a gateway believes no HTTP log with another key or id, and none that refuses its token", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  for (const [receiptsDir, changes, env, reason] of [
    ["key", { keys: ["keys/principal.pub"] }, LOG_ENV, /tree head was refused/],
    ["id", { logId: "another-log" }, LOG_ENV, /tree head was refused/],
    ["token", {}, { LOG_TOKEN: "another-token-entirely" }, /401|unauthorized/],
  ] as const) {
    const agent = await site.serveStdio({ ...log.config(changes), receiptsDir }, env);
    assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "withheld", reason);
  }
  assert.deepEqual(site.forwarded(), []);
});

test("a gateway retries 429 and 5xx, and a lost answer adds no second leaf", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const failures = [503, 429];
  const flaky = await startStub(site, async (incoming, body) => {
    const reply = await relay(log, incoming, body);
    const status = incoming.method === "POST" ? failures.shift() : undefined;
    return status ? { status } : reply;
  });
  const agent = await site.serveStdio(httpLogConfig(flaky.url), LOG_ENV);
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  assert.deepEqual([failures, storedLeaves(site).length], [[], 3]);
  await site.assertVerified(1, TRUST_WITH_SERVED_FILE);
});

test("receipts wait out an HTTP log's outage", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  let down = true;
  const front = await startStub(site, (incoming, body) =>
    down ? { status: 502 } : relay(log, incoming, body),
  );
  const agent = await site.serveStdio(httpLogConfig(front.url), LOG_ENV);
  const { receiptId, logPending } = await agent.call("echo", {});
  assert.equal(logPending, true);
  down = false;
  await until("the receipt is filed", () => receiptIds(site).length === 1);
  assert.equal(readReceipt(site, receiptId).execution.status, "executed");
  await site.assertVerified(1, TRUST_WITH_SERVED_FILE);
});

test("a gateway sends its token neither after a redirect nor in clear beyond loopback", async (t) => {
  const site = new TestSite(t);
  const elsewhere = await startStub(site, () => undefined);
  const front = await startStub(site, () => ({
    status: 307,
    headers: { location: `${elsewhere.url}/append` },
  }));
  const agent = await site.serveStdio(httpLogConfig(front.url), LOG_ENV);
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "withheld");
  await assert.rejects(site.serveStdio(httpLogConfig(beyondLoopback(elsewhere)), LOG_ENV), /https/);
  assert.deepEqual(elsewhere.requests, []);
});

test("with no precommit and no keys, a gateway takes them from the log's document", async (t) => {
  const site = new TestSite(t);
  const unpinned = (await startHttpLog(site)).config({ keys: undefined });
  await assert.rejects(site.serveStdio(unpinned, LOG_ENV), /log.keys/);
  const agent = await site.serveStdio({ ...unpinned, precommit: undefined }, LOG_ENV);
  assert.equal((await agent.call("echo", {})).logPending, false);
  await site.assertVerified(1, TRUST_WITH_LOG);
});

test("over TLS, the gateway and verify trust the log only through the right authority", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "log");
  await issueCertificates(site, "other-ca");
  const log = await startHttpLog(site, TLS);
  assert.match(log.url, /^https:/);
  const refund = async (changes: object) =>
    (await site.serveStdio({ ...changes }, LOG_ENV)).call(REFUND, ARGS, site.approve(ARGS));
  assertAnswer(await refund(log.config({ caFile: "tls/ca.pem" })), "executed");

  const verify = (SSL_CERT_FILE: string) =>
    site.cliWith(
      { SSL_CERT_FILE },
      "verify",
      "--markdown",
      "receipts",
      ...TRUST,
      `--log-url=${log.url}`,
    );
  assert.equal((await verify("tls/ca.pem")).code, 0);
  assertError(await verify("tls/other-ca.pem"), /certificate/i);
  assertAnswer(
    await refund({ ...log.config({ caFile: "tls/other-ca.pem" }), receiptsDir: "other" }),
    "withheld",
    /certificate/i,
  );
});

test("with --tls-client-ca, a client without a certificate gets nothing", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "log", "client");
  const { url } = await startHttpLog(site, serverFlags("log"));
  const pem = (name: string) => site.read(`tls/${name}`);
  const health = (identity: object) =>
    new Promise((resolve, reject) => {
      get(`${url}/health`, { ca: pem("ca.pem"), agent: false, ...identity }, (response) =>
        resolve(response.resume().statusCode),
      ).on("error", reject);
    });
  await assert.rejects(health({}));
  assert.equal(await health({ cert: pem("client.pem"), key: pem("client.key") }), 200);
});
