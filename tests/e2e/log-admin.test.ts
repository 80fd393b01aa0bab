import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { type TestContext, test } from "node:test";
import { LOG_ID, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { digest, sha256 } from "../../examples/lib/signing.ts";
import { until } from "../../examples/lib/wait.ts";
import { httpLogConfig, LOG_ENV } from "./support/http.ts";
import {
  addToken,
  admin,
  DIR,
  DIR_STORE,
  hexLeaf,
  hexRoot,
  LogClient,
  refusal,
  startLog,
} from "./support/log-server.ts";
import { diagnosticsOf, filesOf, findMarkers } from "./support/markers.ts";
import { assertError, TestSite } from "./support/site.ts";

const hashOf = (text = "") => sha256(text).toString("hex");
const thisMonth = () => new Date().toISOString().slice(0, 7);

async function running(t: TestContext) {
  const site = new TestSite(t);
  const start = await DIR_STORE.prepare(site);
  return { site, start, ...(await start()) };
}

async function listed(site: TestSite, ...args: string[]): Promise<Record<string, unknown>[]> {
  return JSON.parse(await admin(site, ...args, "--json"));
}

async function assertRefused(site: TestSite, args: string[], why: RegExp): Promise<void> {
  assertError(await site.cli("log-admin", ...args, DIR), why);
}

function untilStatus(log: LogClient, route: string, status: number) {
  return until(`${route} gives ${status}`, async () => (await log.ask(route)).status === status);
}

test("a tenant and its token count at once, and the token is kept nowhere", async (t) => {
  const { site, url, child } = await running(t);
  const log = new LogClient(`${url}/t/new`);
  assert.deepEqual(await log.ask("head"), refusal(404, "unknown log"));
  assert.match(
    await admin(site, "tenant", "add", "new", "--log-id=its-id", "--hash-only"),
    /\/t\/new\//,
  );
  assert.equal((await log.head()).log, "its-id");
  assert.deepEqual(await log.ask("append", { leaf: "a" }), refusal(401, "unauthorized"));

  const { stdout, stderr } = await site.cli("log-admin", "token", "add", "new", "--label=ci", DIR);
  assert.match(stdout, /^[0-9a-f]{64}\n$/);
  const token = stdout.trim();
  assert.equal((await log.with(token).ask("append", { leaf: "a" })).status, 400);
  await log.with(token).ok("append", { leafHash: hexLeaf("a") });
  assert.equal((await log.with(hashOf(token)).ask("leaves")).status, 401);

  const [row] = await listed(site, "token", "list", "new");
  assert.deepEqual([row?.label, row?.tokenHash, row?.revokedAt], ["ci", hashOf(token), null]);
  assert.match(await admin(site, "tenant", "list"), /^new +its-id +unlimited +true +1 +-$/m);
  const said = new Map([
    ["token add", stderr],
    ["token list", await admin(site, "token", "list", "new")],
    ["audit", await admin(site, "audit", "--json")],
  ]);
  assert.deepEqual(
    findMarkers([token], filesOf(site, []), said, await diagnosticsOf([{ child }])),
    [],
  );
});

test("with no token at all, a directory's token routes are shut", async (t) => {
  const log = new LogClient((await startLog(new TestSite(t), [DIR])).url);
  assert.equal((await log.head()).log, "default");
  assert.deepEqual(await log.ask("append", { leaf: "a" }), refusal(401, "unauthorized"));
  assert.deepEqual(await log.ask("leaves"), refusal(401, "unauthorized"));
});

test("a revocation takes one token of one tenant, by a prefix that is no pattern", async (t) => {
  const { site, team } = await running(t);
  const spare = team.with(await addToken(site, "team"));
  const prefix = hashOf(team.token).slice(0, 8);
  await assertRefused(site, ["token", "revoke", "team", prefix.slice(0, 7)], /at least 8/);
  for (const [tenant, wrong] of [
    ["team", "%".repeat(8)],
    ["team", "_".repeat(8)],
    ["default", prefix],
  ] as const) {
    await assertRefused(site, ["token", "revoke", tenant, wrong], /none was revoked/);
  }
  assert.equal((await spare.ok("usage")).liveTokens, 2);
  await admin(site, "token", "revoke", "team", prefix);
  await untilStatus(team, "leaves", 401);
  assert.equal((await spare.ok("usage")).liveTokens, 1);
  const tokens = await listed(site, "token", "list", "team");
  assert.deepEqual(
    tokens.map(({ revokedAt }) => revokedAt !== null),
    [true, false],
  );
});

test("a disabled tenant is unknown, also after a restart, and comes back whole", async (t) => {
  const { site, start, main, team, child } = await running(t);
  await team.append("a");
  await admin(site, "tenant", "disable", "team");
  await untilStatus(team, "head", 404);
  assert.deepEqual(await team.ask("append", { leaf: "b" }), refusal(404, "unknown log"));
  await main.append("a");
  await child.stop();

  const again = await start();
  assert.deepEqual(await again.team.ask("head"), refusal(404, "unknown log"));
  await admin(site, "tenant", "enable", "team");
  assert.deepEqual((await again.team.ok("leaves")).leaves, [hexLeaf("a")]);
});

test("a log id is for good, and a name cannot leave the directory", async (t) => {
  const { site, child } = await running(t);
  await assertRefused(site, ["tenant", "add", "team", "--log-id=other"], /exists already/);
  await assertRefused(site, ["tenant", "add", "twin", "--log-id=team"], /another tenant has/);
  for (const name of ["..", ".", "a/b", "a b", "a+new1", "x".repeat(65)]) {
    await assertRefused(site, ["tenant", "add", name], /a tenant's name must be/);
  }
  for (const args of [
    ["tenant", "disable", "nobody"],
    ["tenant", "plan", "nobody", "free"],
    ["token", "add", "nobody", "--label=x"],
    ["token", "list", "nobody"],
    ["policy", "list", "nobody"],
    ["audit", "--tenant=nobody"],
  ]) {
    await assertRefused(site, args, /unknown tenant "nobody"/);
  }
  const tenants = await listed(site, "tenant", "list");
  assert.deepEqual(
    tenants.map(({ logId }) => logId),
    [LOG_ID, "team"],
  );
  await child.stop();
  await assert.rejects(startLog(site, [DIR, "--log-id=other"]), /--log-id cannot change/);
});

test("a mistyped directory is not created, and a lost registry is not made anew", async (t) => {
  const { site, start, child } = await running(t);
  assertError(await site.cli("log-admin", "--dir=typo", "tenant", "list"), /holds no log/);
  assert.equal(site.has("typo"), false);
  await child.stop();
  site.remove("translog/registry");
  await assert.rejects(start(), /registry.db is missing/);
});

test("usage counts leaves, and a quota holds across a restart until the plan changes", async (t) => {
  const { site, start, team, child } = await running(t);
  await team.append("a", "a", "b");
  const usage = {
    month: thisMonth(),
    appends: 2,
    totalLeaves: 2,
    liveTokens: 1,
    plan: "unlimited",
    quota: null,
  };
  assert.deepEqual(await team.ok("usage"), usage);
  assert.deepEqual(await team.ok("usage?month=2020-01"), {
    ...usage,
    month: "2020-01",
    appends: 0,
  });
  for (const month of ["2020-13", "2020-1", "2020-01-01", "soon"]) {
    assert.deepEqual(await team.ask(`usage?month=${month}`), refusal(400, "month must be YYYY-MM"));
  }
  await assertRefused(site, ["tenant", "plan", "team", "gold"], /a plan is/);
  await admin(site, "tenant", "plan", "team", "3");
  await child.stop("SIGKILL");

  const { main, team: limited } = await start();
  await limited.append("c");
  const response = await limited.fetch("append", { leaf: "d" });
  assert.deepEqual(
    { status: response.status, body: await response.json() },
    refusal(
      429,
      "monthly quota reached: 3 of 3 appends on the 3 plan; it resets at the start of next month, or move to a larger plan",
    ),
  );
  const now = new Date();
  const left = (Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1) - now.getTime()) / 1000;
  assert.ok(Math.abs(Number(response.headers.get("retry-after")) - left) < 30);
  await main.append("a", "b", "c", "d");

  await admin(site, "tenant", "plan", "team", "free");
  await until("the plan changes", async () => (await limited.ok("usage")).quota === 10_000);
  await limited.append("d");
});

test("a published policy has the digest in a gateway's receipts", async (t) => {
  const { site, main, team } = await running(t);
  const agent = await site.serveStdio(httpLogConfig(main.url), LOG_ENV);
  const { policy } = readReceipt(site, (await agent.call("echo", {})).receiptId);
  await site.assertVerified(1, TRUST_WITH_LOG);

  const publish = ["policy", "add", "default", "--name=first", "--file=policy.cedar"];
  await admin(site, ...publish);
  await assertRefused(site, publish, /published already/);
  site.write("next.cedar", "// é\n");
  await admin(site, "policy", "add", "default", "--name=next", "--file=next.cedar");
  const policies = await listed(site, "policy", "list", "default");
  assert.deepEqual(await main.ok("policies"), { policies });
  const [next, first] = policies;
  assert.deepEqual([next?.name, next?.bytes, next?.text], ["next", 6, "// é\n"]);
  assert.equal(first?.digest, policy.policyDigest);
  assert.match(String(first?.id), /^pol_[0-9a-f]{16}$/);
  assert.deepEqual(await team.ok("policies"), { policies: [] });

  await assertRefused(site, ["policy", "remove", "team", String(first?.id)], /no such policy/);
  await admin(site, "policy", "remove", "default", String(first?.id));
  assert.deepEqual(await main.ok("policies"), { policies: [next] });
});

test("the audit trail is a tenant's own, chained by hash, and can be read to its start", async (t) => {
  const { site, main, team } = await running(t);
  const spare = hashOf(await addToken(site, "team")).slice(0, 12);
  await admin(site, "token", "revoke", "team", spare);
  await admin(site, "tenant", "plan", "team", "enterprise");
  const { entries } = await team.ok("audit");
  assert.deepEqual(
    entries.map(({ action, detail }) => [action, detail]),
    [
      ["tenant.plan", { plan: "enterprise" }],
      ["token.revoke", { hashPrefix: spare, revoked: 1 }],
      ["token.add", { label: "fleet", tokenHash: spare }],
      ["token.add", { label: "fleet", tokenHash: hashOf(team.token).slice(0, 12) }],
      ["tenant.add", { logId: "team" }],
    ],
  );
  for (const [index, { hash, ...entry }] of entries.entries()) {
    assert.match(entry.actor, /^cli:.+@/);
    assert.deepEqual([hash, entry.previous], [digest(entry), entries[index + 1]?.hash ?? null]);
  }
  assert.deepEqual(
    (await team.ok(`audit?limit=2&before=${entries[1]?.id}`)).entries,
    entries.slice(2, 4),
  );
  assert.deepEqual(
    await team.ask("audit?limit=1001"),
    refusal(400, "limit must be an integer in 1..1000"),
  );
  assert.deepEqual(
    (await main.ok("audit")).entries.map(({ tenantId }) => tenantId),
    ["default"],
  );
  assert.deepEqual(await listed(site, "audit", "--tenant=team"), entries);
  assert.equal((await listed(site, "audit")).length, 6);
});

const LEAVES = ["a", 'b"\n', "a", "by hash", "pruned"];
const LINES = [
  '"a"',
  '"b\\"\\n"',
  '"a"',
  `{"hash":"${hexLeaf("by hash")}"}`,
  `{"pruned":"${hexLeaf("pruned")}"}`,
];
const fileOf = (lines: string[]) => lines.map((line) => `${line}\n`).join("");

test("import moves a log into a directory and out again, with one root", async (t) => {
  const site = new TestSite(t);
  site.write("old.jsonl", fileOf(LINES.slice(0, 2)));
  assert.match(await admin(site, "import", "--file=old.jsonl", "--log-id=moved"), /^imported 2 /);
  site.write("old.jsonl", fileOf(LINES));
  for (const added of [3, 0]) {
    assert.equal(
      await admin(site, "import", "--file=old.jsonl"),
      `imported ${added} leaves; the log has 5, with root ${hexRoot(LEAVES)}\n`,
    );
  }
  const { url, child } = await startLog(site, [DIR, "--token-env=LOG_TOKEN"]);
  const log = new LogClient(url, LOG_ENV.LOG_TOKEN);
  assert.equal((await log.head()).log, "moved");
  assert.equal((await log.ok("append", { leaf: "a" })).inclusion.leafIndex, 0);
  await log.append("new");
  assert.equal((await log.ok("usage")).appends, 1);
  await assertRefused(site, ["import", "--file=old.jsonl"], /translog/);
  await child.stop();

  await admin(site, "import", "--to-file=back.jsonl");
  assert.deepEqual(site.lines("back.jsonl").slice(0, 4), LINES.slice(0, 4));
  const back = new LogClient((await startLog(site, ["--file=back.jsonl"])).url);
  assert.equal((await back.head()).rootHash, hexRoot([...LEAVES, "new"]));
});

test("import refuses another history, and can leave the content behind", async (t) => {
  const site = new TestSite(t);
  await admin(site, "tenant", "add", "team");
  const importing = (...flags: string[]) => ["import", "--tenant=team", ...flags];
  site.write("old.jsonl", '"a"\n"MARKER.content"\n');
  await admin(site, ...importing("--file=old.jsonl", "--hash-only"));
  assert.deepEqual(findMarkers(["MARKER.content"], filesOf(site, ["old.jsonl"])), []);

  site.write("forked.jsonl", '"a"\n"other"\n"more"\n');
  site.write("short.jsonl", '"a"\n');
  await assertRefused(site, importing("--file=forked.jsonl"), /differ within their first 2 leaves/);
  await assertRefused(site, importing("--to-file=forked.jsonl"), /the target already has 3/);
  await assertRefused(site, importing("--file=short.jsonl"), /already has 2/);
  await assertRefused(site, importing("--file=missing.jsonl"), /missing.jsonl/);
  await assertRefused(site, importing(), /--file .* --to-file/);
  assert.equal(site.lines("forked.jsonl").length, 3);
  assert.match(
    await admin(site, ...importing("--to-file=short.jsonl")),
    new RegExp(hexRoot(["a", "MARKER.content"])),
  );
});

test("a bare RocksDB log is not taken for an empty directory", async (t) => {
  const { site, child } = await running(t);
  await child.stop();
  await assert.rejects(startLog(site, ["--dir=translog/tenants/team"]), /error: .*tenants\/team/);
});

test("a store that does not open costs one tenant its service, and the server its health", async (t) => {
  const { site, main } = await running(t);
  site.write("translog/tenants/blocked", "a file is in the way");
  await admin(site, "tenant", "add", "blocked");
  const { status, body } = await main.ask("t/blocked/head");
  assert.equal(status, 503);
  assert.match(body.error, /^log unavailable: /);
  await main.append("a");
  await untilStatus(main, "health", 503);
});

test("the registry is not opened while a reader keeps its write-ahead log from being emptied", async (t) => {
  const site = new TestSite(t);
  await DIR_STORE.prepare(site);
  const reader = new DatabaseSync(site.path("translog/registry/registry.db"));
  reader.exec("PRAGMA user_version = 1; BEGIN; SELECT * FROM store");
  await assertRefused(site, ["tenant", "list"], /keeps a transaction open/);
  reader.close();
  await admin(site, "tenant", "list");
});
