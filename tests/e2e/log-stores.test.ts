// What the log's server promises whichever store it has.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync } from "node:fs";
import { get } from "node:http";
import { type TestContext, test } from "node:test";
import { LOG_ID } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { Key } from "../../examples/lib/signing.ts";
import { inParallel, until } from "../../examples/lib/wait.ts";
import { HTTP_LOG_FILE, LOG_KEYS_PATH } from "./support/http.ts";
import {
  DIR,
  DIR_STORE,
  FILE,
  FILE_STORE,
  type Head,
  hexLeaf,
  hexRoot,
  LogClient,
  refusal,
  startLog,
} from "./support/log-server.ts";
import { diagnosticsOf, filesOf, findMarkers } from "./support/markers.ts";
import { auditPath, consistencyProof, leafHash } from "./support/merkle.ts";
import { assertError, TestSite } from "./support/site.ts";

const CHECKPOINTS = "--checkpoint-dir=published";
const LEAVES = ["a", 'b"\n', "é", "d", "e"];
const TOKEN_ROUTES = ["leaves", "usage", "audit", "policies", "tile/entries/000.p/1"];

const hex = (hash: Buffer) => hash.toString("hex");
const numbered = (count: number) => Array.from({ length: count }, (_, index) => `leaf ${index}`);

async function checkpointSizes(log: LogClient, query = ""): Promise<number[]> {
  return (await log.ok(`checkpoints${query}`)).checkpoints.map(({ treeSize }) => treeSize);
}

for (const store of [FILE_STORE, DIR_STORE]) {
  const scenario = (
    name: string,
    run: (site: TestSite, start: Awaited<ReturnType<typeof store.prepare>>) => Promise<void>,
  ) =>
    test(`in ${store.name}, ${name}`, async (t) => {
      const site = new TestSite(t);
      await run(site, await store.prepare(site));
    });

  scenario("anyone gets a tenant's roots and proofs, at any size", async (site, start) => {
    const { team } = await start();
    await team.append(...LEAVES, "a");
    const reader = team.with();
    assert.ok(site.keys.log.signed((await reader.ok("head")).treeHead));
    for (let size = 1; size <= LEAVES.length; size++) {
      const hashes = LEAVES.slice(0, size).map(leafHash);
      assert.equal((await reader.ok(`root?size=${size}`)).rootHash, hexRoot(LEAVES.slice(0, size)));
      for (const [index, hash] of hashes.entries()) {
        const inclusion = {
          leafIndex: index,
          treeSize: size,
          hashes: auditPath(index, hashes).map(hex),
        };
        for (const which of [`index=${index}`, `leafHash=${hex(hash)}`]) {
          assert.deepEqual(await reader.ok(`inclusion?${which}&size=${size}`), {
            inclusion,
            leafHash: hex(hash),
          });
        }
        assert.deepEqual(
          (await reader.ok(`consistency?old=${index + 1}&new=${size}`)).hashes,
          consistencyProof(index + 1, hashes).map(hex),
        );
      }
    }
    const { treeHead, inclusion } = await reader.ok("inclusion?index=2");
    assert.deepEqual([payloadOf(treeHead).rootHash, inclusion.treeSize], [hexRoot(LEAVES), 5]);
    for (const query of ["index=5", "index=3&size=3", `leafHash=${hexLeaf("e")}&size=4`]) {
      assert.equal((await reader.ask(`inclusion?${query}`)).status, 404, query);
    }
  });

  scenario("`leaves` comes in pages, and is never cached", async (_, start) => {
    const { team } = await start();
    await team.append(...LEAVES);
    const all = LEAVES.map(hexLeaf);
    assert.deepEqual(await team.ok("leaves"), { since: 0, size: 5, leaves: all });
    assert.deepEqual(await team.ok("leaves?since=1&limit=2"), {
      since: 1,
      size: 5,
      leaves: all.slice(1, 3),
    });
    assert.deepEqual((await team.ok("leaves?since=5")).leaves, []);
    assert.equal((await team.fetch("leaves")).headers.get("cache-control"), "no-store");
  });

  scenario("a bad request is refused in the words that clients expect", async (_, start) => {
    const { main, team } = await start();
    await team.append("a");
    for (const [route, error] of [
      ["root?size=2", "size must be an integer in 0..1"],
      ["consistency?old=1&new=0", "old and new must be integers with 0 <= old <= new <= 1"],
      ["checkpoints?since=x", "since must be an integer tree size"],
      ["checkpoints?limit=0", "limit must be an integer in 1..10000"],
      ["leaves?since=2", "since must be an integer in 0..1"],
      ["leaves?since=-1", "since must be an integer in 0..1"],
      ["leaves?limit=0", "limit must be an integer in 1..10000"],
      ["leaves?limit=10001", "limit must be an integer in 1..10000"],
      ["inclusion", "leafHash must be 64 lowercase hex characters"],
      ["inclusion?index=0&size=2", "size must be an integer in 1..1"],
    ] as const) {
      assert.deepEqual(await team.ask(route), refusal(400, error), route);
    }
    for (const [body, status, error] of [
      ["not JSON", 400, "body must be JSON {leaf} or {leafHash}"],
      [{ leafHash: "abc" }, 400, "leafHash must be 64 lowercase hex characters"],
      [{}, 400, "leaf must be a non-empty string, or send leafHash"],
      [{ leaf: "x".repeat(65_536) }, 413, "append body larger than 65536 bytes"],
    ] as const) {
      assert.deepEqual(await team.ask("append", body), refusal(status, error));
    }
    for (const route of ["typo/append", "t/team/typo/append", "t/team/head", "t/team", "admin"]) {
      assert.deepEqual(await main.ask(route, { leaf: "b" }), refusal(404, "not found"), route);
    }
    for (const log of [main, main.with()]) {
      assert.deepEqual(await log.ask("t/other/append", { leaf: "b" }), refusal(404, "unknown log"));
    }
    assert.deepEqual([(await main.head()).treeSize, (await team.head()).treeSize], [0, 1]);
  });

  scenario("tenants share a key, and neither leaves nor tokens", async (site, start) => {
    const { main, team, child } = await start(CHECKPOINTS);
    await main.append("ours", "both");
    await team.append("both");
    const unauthorized = refusal(401, "unauthorized");
    for (const log of [main.with(team.token), team.with(main.token), main.with(), team.with()]) {
      assert.deepEqual(await log.ask("append", "not even JSON"), unauthorized);
      for (const route of TOKEN_ROUTES) assert.deepEqual(await log.ask(route), unauthorized, route);
    }
    assert.equal((await team.ask(`inclusion?leafHash=${hexLeaf("ours")}`)).status, 404);
    await child.stop("SIGKILL");

    const again = await start(CHECKPOINTS);
    const heads = [await again.main.head(), await again.team.head()];
    assert.deepEqual(
      heads.map(({ log, rootHash }) => [log, rootHash]),
      [
        [LOG_ID, hexRoot(["ours", "both"])],
        ["team", hexRoot(["both"])],
      ],
    );
    const tokens = [main.token ?? "", team.token ?? ""];
    assert.deepEqual(
      findMarkers(tokens, filesOf(site, []), await diagnosticsOf([{ child }, again])),
      [],
    );
  });

  scenario("--hash-only holds for every tenant", async (site, start) => {
    const { main, team } = await start("--hash-only");
    const leaf = "MARKER.content";
    for (const log of [main, team]) {
      const { status, body } = await log.ask("append", { leaf });
      assert.equal(status, 400);
      assert.match(body.error, /^this log accepts leaf hashes only; set "hashOnly": true /);
      await log.ok("append", { leaf, leafHash: hexLeaf(leaf) });
    }
    assert.deepEqual(findMarkers([leaf], filesOf(site, [])), []);
  });

  scenario("a burst of appends is not throttled by default", async (_, start) => {
    const { team } = await start();
    await inParallel(numbered(400), 32, (leaf) => team.append(leaf));
    assert.equal((await team.head()).treeSize, 400);
  });

  scenario(
    "rate limits are each tenant's own, and reads with a token have none",
    async (_, start) => {
      const { main, team } = await start("--appends-per-second=1", "--reads-per-second=1");
      const burst = async (send: (text: string) => Promise<Response>, error: string) => {
        const answers = await inParallel(numbered(20), 4, send);
        const refused = answers.find(({ status }) => status === 429);
        assert.equal(
          answers.some(({ ok }) => ok),
          true,
        );
        assert.deepEqual(
          [refused?.headers.get("retry-after"), await refused?.json()],
          ["1", { error }],
        );
      };
      await burst((leaf) => team.fetch("append", { leaf }), "too many appends; retry shortly");
      await burst(
        (invented) => team.with(invented.replace(" ", "-")).fetch("head"),
        "too many reads; retry shortly",
      );
      await inParallel(numbered(20), 4, () => team.head());
      await main.append("another tenant's");
      await main.with().head();
      await until("the limit lifts", async () => (await team.fetch("append", { leaf: "late" })).ok);
    },
  );

  scenario(
    "a new key signs the same tree, and the old one is listed as ended",
    async (site, start) => {
      const before = await start(CHECKPOINTS);
      await before.team.append("a");
      await until("a checkpoint", async () => (await checkpointSizes(before.team)).length > 0);
      await before.child.stop();
      const next = new Key();
      site.writeKey("next", next);

      const { main, team } = await start(
        CHECKPOINTS,
        "--key=keys/next.key",
        "--retired-key=keys/log.pub",
      );
      const { log, keys } = await main.ok(LOG_KEYS_PATH.slice(1));
      const [current, retired] = keys as { keyid: string; validFrom: string; validTo?: string }[];
      assert.deepEqual(
        [log, current?.keyid, current?.validTo, retired?.keyid, retired?.validTo],
        [LOG_ID, next.id, undefined, site.keys.log.id, current?.validFrom],
      );
      for (const envelope of [
        (await team.ok("head")).treeHead,
        JSON.parse(site.read("published/team/latest.json")).envelope,
      ]) {
        assert.ok(next.signed(envelope));
        assert.equal(payloadOf(envelope).rootHash, hexRoot(["a"]));
      }
    },
  );

  scenario("a checkpoint is published for each log that grows", async (site, start) => {
    const { main, team } = await start(CHECKPOINTS, "--checkpoint-every=1");
    assert.equal((await main.ok("health")).checkpoints, true);
    for (const [index, leaf] of ["a", "b"].entries()) {
      await team.append(leaf);
      await until("a checkpoint", async () => (await checkpointSizes(team)).includes(index + 1));
    }
    const latest = JSON.parse(site.read("published/team/latest.json"));
    const { envelope, ...outer } = latest;
    const signed = {
      treeSize: 2,
      rootHash: hexRoot(["a", "b"]),
      signedAt: payloadOf<Head>(envelope).timestamp,
    };
    assert.ok(site.keys.log.signed(envelope));
    assert.deepEqual(outer, { tenant: "team", logId: "team", ...signed });
    assert.equal(site.read("published/team/2.json"), site.read("published/team/latest.json"));
    assert.deepEqual(await team.with().ok("latest.json"), latest);
    assert.deepEqual(await main.with().ok("checkpoints/team/latest.json"), latest);
    assert.deepEqual(await team.with().ok("checkpoints?since=1"), {
      checkpoints: [{ ...signed, treeHead: envelope }],
    });
    assert.deepEqual(await checkpointSizes(team, "?since=-1"), [1, 2]);
    assert.deepEqual(await checkpointSizes(team, "?limit=1"), [1]);
    assert.equal((await team.ok("checkpoints?limit=1")).more, true);

    assert.deepEqual(await checkpointSizes(main), []);
    assert.deepEqual(await main.ask("latest.json"), refusal(404, "no checkpoint published yet"));
    assert.deepEqual(
      await main.with(team.token).ask("checkpoints/team/leaves"),
      refusal(404, "not found"),
    );
  });

  scenario("an idle log's checkpoint is signed again at the heartbeat", async (_, start) => {
    const { main } = await start(CHECKPOINTS, "--checkpoint-heartbeat=1");
    await main.append("a");
    const signedAt = async () => (await main.ok("checkpoints")).checkpoints[0]?.signedAt;
    const first = await until("a checkpoint", signedAt);
    await until("the heartbeat", async () => (await signedAt()) !== first);
    assert.deepEqual(await checkpointSizes(main), [1]);
  });

  scenario("a log that lost or changed what it published does not start", async (site, start) => {
    const restore = (from: string, to: string) => {
      site.remove(to);
      cpSync(site.path(from), site.path(to), { recursive: true });
    };
    const appendUnpublished = async (leaf: string) => {
      const { main, child } = await start("--checkpoint-dir=elsewhere");
      await main.append(leaf);
      await child.stop();
      site.remove("elsewhere");
    };
    await appendUnpublished("a");
    restore(store.place, "backup");
    await appendUnpublished("b");
    await (await start(CHECKPOINTS)).child.stop();
    const published = site.read("published/default/latest.json");

    const refused = /error: .*does not hold the 2 leaves of its latest checkpoint/;
    restore("backup", store.place);
    await assert.rejects(start(CHECKPOINTS), refused);
    await appendUnpublished("not b");
    await assert.rejects(start(CHECKPOINTS), refused);
    site.remove(store.place);
    await assert.rejects(start(CHECKPOINTS), refused);
    assert.equal(site.read("published/default/latest.json"), published);
  });
}

test("a log in a file says what it does not keep", async (t) => {
  const { main } = await (await FILE_STORE.prepare(new TestSite(t)))();
  await main.append("a");
  for (const [route, what] of [
    ["usage", "usage"],
    ["audit", "audit trail"],
    ["policies", "policies"],
  ] as const) {
    assert.deepEqual(await main.ask(route), refusal(404, `this log keeps no ${what}`));
  }
  assert.deepEqual(await main.ok("checkpoints"), { checkpoints: [] });
});

test("what a crash left of a tenant's first database is removed", async (t) => {
  const site = new TestSite(t);
  const start = await DIR_STORE.prepare(site);
  mkdirSync(site.path(`${DIR_STORE.place}+new0badf00d`), { recursive: true });
  site.write(`${DIR_STORE.place}+new0badf00d/LOCK`, "");
  await (await start()).main.append("a");
  assert.deepEqual(readdirSync(site.path("translog/tenants")).sort(), ["default", "team"]);
});

test("a tenant in a file may be hash-only, and with no token is open to local programs alone", async (t) => {
  const site = new TestSite(t);
  site.write("logs/tenants.json", {
    open: { file: "open.jsonl", logId: "its-id", hashOnly: true },
  });
  const { url } = await startLog(site, [
    FILE,
    "--tenants=logs/tenants.json",
    "--token-env=LOG_TOKEN",
  ]);
  const open = new LogClient(`${url}/t/open`);
  assert.equal((await open.ask("append", { leaf: "a" })).status, 400);
  await open.ok("append", { leafHash: hexLeaf("a") });
  assert.equal((await open.head()).log, "its-id");
  assert.deepEqual(site.lines("logs/open.jsonl"), [`{"hash":"${hexLeaf("a")}"}`]);
  for (const headers of [{ origin: "https://page.example" }, { host: "rebound.example" }]) {
    const status = await new Promise((resolve, reject) => {
      get(`${open.url}/leaves`, { headers, agent: false }, (response) =>
        resolve(response.resume().statusCode),
      ).on("error", reject);
    });
    assert.equal(status, 403);
  }
  const relayed = await fetch(`${open.url}/leaves`, {
    headers: { "x-forwarded-for": "192.0.2.1" },
  });
  assert.equal(relayed.status, 401);
  for (const flag of ["--trust-proxy", "--public-url=https://log.example"])
    await assert.rejects(startLog(site, [FILE, flag]), /a proxy leads here.*--token-env/);
});

function failureToStart(t: TestContext) {
  const site = new TestSite(t);
  const assertFails = (flags: string[], why: RegExp) => assert.rejects(startLog(site, flags), why);
  return { site, assertFails };
}

test("a mistake in the tenants file stops the server", async (t) => {
  const { site, assertFails } = failureToStart(t);
  for (const [tenants, why] of [
    [[], /must be \{/],
    [{ "..": { file: "a.jsonl" } }, /not start with a dot/],
    [{ default: { file: "a.jsonl" } }, /the log of --file/],
    [{ a: {} }, /"file"|a\.file/],
    [{ a: { file: "a.jsonl", tokenEvn: "LOG_TOKEN" } }, /tokenEvn/],
    [{ a: { file: "a.jsonl", tokenEnv: "UNSET_TOKEN" } }, /tokenEnv/],
    [{ a: { file: `./${HTTP_LOG_FILE}` } }, /of its own/],
    [{ a: { file: "a.jsonl" }, b: { file: "b.jsonl", logId: "a" } }, /of its own/],
  ] as const) {
    site.write("tenants.json", tenants);
    await assertFails([FILE, "--tenants=tenants.json"], why);
  }
});

test("flags that make no sense, and a hash line that is none, stop the server", async (t) => {
  const { site, assertFails } = failureToStart(t);
  assertError(await site.cli("log", "--key=keys/log.key", "--port=0"), /--file, --dir or --db-env/);
  await assertFails([FILE, DIR], /error: .*--dir/);
  await assertFails([DIR, "--tenants=tenants.json"], /error: .*--tenants/);
  for (const flag of [
    "--checkpoint-every",
    "--checkpoint-heartbeat",
    "--appends-per-second",
    "--reads-per-second",
  ]) {
    await assertFails([FILE, `${flag}=0`], new RegExp(`error: .*${flag}`));
  }
  site.write(HTTP_LOG_FILE, '"a"\n{"hash":"abc"}\n');
  await assertFails([FILE], /served.jsonl:2/);
});

test("a long file's index may be lost, damaged or another file's, and no root changes", async (t) => {
  const site = new TestSite(t);
  const index = `${HTTP_LOG_FILE}.index`;
  const write = (leaves: string[]) =>
    site.write(HTTP_LOG_FILE, leaves.map((leaf) => `"${leaf}"\n`).join(""));
  const assertServes = async (leaves: string[]) => {
    const { url, child } = await startLog(site, [FILE]);
    const log = new LogClient(url);
    assert.equal((await log.head()).rootHash, hexRoot(leaves));
    assert.equal((await log.ok("append", { leaf: leaves[7] })).inclusion.leafIndex, 7);
    assert.equal(await child.stop(), 0);
    assert.ok(site.has(index));
  };
  const leaves = numbered(2100);
  write(leaves);
  await assertServes(leaves);
  await assertServes(leaves);
  site.write(index, "x".repeat(50_000));
  await assertServes(leaves);
  site.remove(index);
  await assertServes(leaves);
  const others = leaves.with(3, "leaf X");
  write(others);
  await assertServes(others);
});
