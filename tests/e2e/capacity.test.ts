// The limits that only a great many of something reach: receipts, grants, connections and entries.

import assert from "node:assert/strict";
import { once } from "node:events";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { type ServiceError, status } from "@grpc/grpc-js";
import { grpcAgent, jsonBytes } from "../../examples/lib/agent.ts";
import {
  AGENT,
  AGENT_TOKEN,
  httpUrlOf,
  remoteLog,
  startGateway,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { grantHeader } from "../../examples/lib/http-agent.ts";
import { MODERN } from "../../examples/lib/mcp-agent.ts";
import { receiptIds } from "../../examples/lib/receipts.ts";
import { window } from "../../examples/lib/signing.ts";
import { inParallel, until } from "../../examples/lib/wait.ts";
import { CappedSite, MIB } from "./support/capped.ts";
import { HTTP_LOG_FILE, LOG_ENV } from "./support/http.ts";
import { signHead } from "./support/issuer.ts";
import { addToken, admin, DIR, FILE, hexLeaf, LogClient, startLog } from "./support/log-server.ts";
import { leafHash } from "./support/merkle.ts";
import { errorReason } from "./support/probes.ts";
import { startRelay } from "./support/proxies.ts";
import { assertAnswer, assertError } from "./support/site.ts";
import {
  beginPost,
  gatewayWith256Files,
  silentConnection,
  startSharedGateway,
} from "./support/stalling.ts";

const range = (count: number) => Array.from({ length: count }, (_, n) => n);

test("once 256 MiB of receipts wait for the log, calls are shed until it is back", async (t) => {
  const site = new CappedSite(t, 1536);
  const relay = await startRelay(site);
  const log = { ...remoteLog(relay.url), timeoutMs: 1000 };
  const { agent } = await startGateway(site, site.config({ logFile: undefined, log }));
  // In base64 each receipt is just over 16 MiB.
  const large = { text: "x".repeat(12 * MIB) };
  let taken = 0;
  const call = () => agent.call("not_granted", large).catch((error: ServiceError) => error);
  let answer = await call();
  for (; !(answer instanceof Error); answer = await call()) {
    assert.equal(answer.logPending, true);
    assert.ok(++taken <= 16, "256 MiB of receipts wait, and it takes more calls");
  }
  assert.equal(taken, 16);
  assert.deepEqual([answer.code, errorReason(answer)], [status.RESOURCE_EXHAUSTED, "OVERLOADED"]);
  assert.match(answer.message, /256 MiB of receipts wait for the log/);

  relay.pointAt(await startTranslog(site));
  await until("the waiting receipts are filed", () => receiptIds(site).length === taken);
  assertAnswer(await agent.call("echo", {}), "executed");
  await site.assertVerified(taken + 1, TRUST_WITH_LOG);
});

test("an agent may use 10,000 unexpired grants, and keeps them when one more is refused", async (t) => {
  const site = new CappedSite(t);
  const { rpc, main, bystander } = await startSharedGateway(site);
  const numbered = (n: number, agent = AGENT) =>
    site.signGrant({ agent, scopes: ["echo", `${n}`] });
  const use = (grant: object) =>
    rpc.call("GatewayService/ListTools", { grant: jsonBytes(grant) }, { token: AGENT_TOKEN });
  // This one must give way, and the one in its grantFile counts.
  await use(site.signGrant(window(-60, -30))).catch(() => {});
  const first = numbered(-1);
  await use(first);
  await inParallel(range(9998), 64, (n) => use(numbered(n)));

  const oneMore = numbered(10_000);
  await assert.rejects(use(oneMore), {
    code: status.RESOURCE_EXHAUSTED,
    message: /at most 10000 unexpired grants/,
  });
  Object.assign(main.HTTP.headers, grantHeader(oneMore));
  await assert.rejects(main.HTTP.call("echo", {}), /at most 10000 unexpired grants/);
  assert.equal(main.HTTP.last.status, 429);

  Object.assign(bystander.HTTP.headers, grantHeader(numbered(0, "bystander")));
  for (const agent of [
    main.gRPC,
    grpcAgent(rpc, { token: AGENT_TOKEN, grant: first }),
    bystander.HTTP,
  ]) {
    assertAnswer(await agent.call("echo", {}), "executed");
  }
  await site.assertVerified(3);

  site.write("grant.json", site.signGrant({ scopes: ["renewed"] }));
  await until(
    "its renewed grantFile is in force",
    async () => (await main.gRPC.call("echo", {})).status === "denied",
  );
});

test("past a quarter of its open files, an HTTP port closes the quietest connection, and no busy one", async (t) => {
  const site = new CappedSite(t);
  const gateway = await gatewayWith256Files(site);
  const agent = gateway.client({ version: MODERN });
  const busy = beginPost(site, gateway.url, { ...agent.headers, expect: "100-continue" });
  await once(busy.outgoing, "continue");

  const closed: number[] = [];
  for (const n of range(63)) {
    (await silentConnection(site, gateway.url)).on("close", () => closed.push(n)).resume();
  }
  assertAnswer(await agent.call("echo", {}), "executed");
  await until("one gives way", () => closed.length > 0);
  busy.outgoing.end("{}");
  assert.equal((await busy.head)?.statusCode, 400);
  assert.deepEqual(closed, [0]);
});

/** A log file with a checkpoint for each of its leaves, which it returns. */
function writeCheckpointedLog(site: CappedSite, count: number): string[] {
  const leaves = range(count).map((n) => `leaf ${n}`);
  // The server checks only the latest against its tree, so all may share that one's head.
  const envelope = signHead(leaves.map(leafHash), site.keys.log);
  for (const n of range(count)) {
    site.write(`checkpoints/default/${n + 1}.json`, { treeSize: n + 1, envelope });
  }
  site.write(HTTP_LOG_FILE, leaves.map((leaf) => `"${leaf}"\n`).join(""));
  return leaves;
}

test("listing checkpoints is charged by the checkpoint, and holds up no append or head", async (t) => {
  const site = new CappedSite(t);
  writeCheckpointedLog(site, 2000);
  const { url } = await startLog(site, [FILE, "--checkpoint-dir=checkpoints"]);
  const log = new LogClient(url);

  // Far too few requests for the limit on reads, but 60,000 checkpoints.
  const answers = await Promise.all(Array.from({ length: 30 }, () => log.fetch("checkpoints")));
  const refused = answers.filter(({ status }) => status !== 200);
  assert.ok(refused.length > 0 && refused.length < answers.length, `${refused.length} refused`);
  for (const { status, headers } of refused) {
    assert.deepEqual([status, headers.get("retry-after")], [429, "1"]);
  }
  await log.append("one more");
  assert.equal((await log.head()).treeSize, 2001);
  await until(
    "a listing is let in again",
    async () => (await log.ask("checkpoints")).status === 200,
  );
});

test("a log gives 10,000 leaves or checkpoints a page on either front, and the rest on the next", async (t) => {
  const site = new CappedSite(t);
  const leaves = writeCheckpointedLog(site, 10_001);
  const service = await startTranslog(site, {
    store: FILE,
    flags: ["--checkpoint-dir=checkpoints", "--token-env=LOG_TOKEN", "--http=127.0.0.1:0"],
    env: LOG_ENV,
  });
  const token = LOG_ENV.LOG_TOKEN;
  const log = new LogClient(await httpUrlOf(service), token);
  const hashes = leaves.map(hexLeaf);

  for (const [first, end] of [
    [0, 10_000],
    [10_000, 10_001],
  ] as const) {
    assert.deepEqual((await log.ok(`leaves?since=${first}`)).leaves, hashes.slice(first, end));
    const { leafHashes } = await service.rpc.call(
      "TranslogService/ListLeaves",
      { firstIndex: first },
      { token },
    );
    assert.deepEqual(
      leafHashes.map((hash) => hash.toString("hex")),
      hashes.slice(first, end),
    );

    // A full page uses up the rate of listing for a while.
    const { checkpoints, more = false } = await until("HTTP lists them", async () => {
      const { status, body } = await log.ask(`checkpoints?since=${first}`);
      return status === 429 ? undefined : body;
    });
    assert.deepEqual(
      [checkpoints[0]?.treeSize, checkpoints.at(-1)?.treeSize, more],
      [first + 1, end, first === 0],
    );
    const page = await until("gRPC lists them", () =>
      service.rpc
        .call("TranslogService/ListCheckpoints", { firstSize: first + 1 }, { token })
        .catch(({ code }) => void assert.equal(code, status.RESOURCE_EXHAUSTED)),
    );
    assert.deepEqual([page.treeHeads.length, page.more], [end - first, first === 0]);
  }
});

/** Runs `statement` over a table `numbers`, in place of as many runs of `log-admin`. */
function fillRegistry(site: CappedSite, first: number, last: number, statement: string): void {
  const registry = new DatabaseSync(site.path("translog/registry/registry.db"));
  const numbers = `VALUES (${first}) UNION SELECT n + 1 FROM numbers WHERE n < ${last}`;
  registry.exec(`WITH RECURSIVE numbers(n) AS (${numbers}) ${statement} FROM numbers`);
  registry.close();
}

test("a log gives 200 entries of its audit trail a page, or up to 1,000", async (t) => {
  const site = new CappedSite(t);
  await admin(site, "tenant", "add", "team");
  const token = await addToken(site, "team");
  fillRegistry(site, 3, 1001, "INSERT INTO audit SELECT n, 'team', json_object('id', n)");
  const team = new LogClient(`${(await startLog(site, [DIR])).url}/t/team`, token);
  const ids = async (query: string) => (await team.ok(`audit${query}`)).entries.map(({ id }) => id);
  const newest = (count: number) => range(count).map((n) => 1001 - n);
  assert.deepEqual(await ids(""), newest(200));
  assert.deepEqual(await ids("?limit=1000"), newest(1000));
  assert.deepEqual(await ids("?limit=1000&before=2"), [1]);
});

test("a log takes a 256th tenant, and no more", async (t) => {
  const site = new CappedSite(t);
  await admin(site, "tenant", "add", "first");
  fillRegistry(site, 2, 255, "INSERT INTO tenants SELECT n, n, 'unlimited', 0, '', ''");
  await admin(site, "tenant", "add", "last");
  assertError(await site.cli("log-admin", DIR, "tenant", "add", "extra"), /at most 256 tenants/);
});
