// The monitors' keys, clocks, state and manners.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { GRANT_TYPE, Key, seal } from "../../examples/lib/signing.ts";
import { LOG_KEYS_PATH, startStub } from "./support/http.ts";
import { auditTrail, hoursAgo, leavesOf, watchPuppet } from "./support/monitors.ts";
import { assertError } from "./support/site.ts";

const HEAD = "head verifies against the published keys";
const VERIFIES = "latest checkpoint verifies";
const KEEPS_UP = "checkpoint keeps up with the head";
const COUNTERSIGNED = "witness has countersigned";
const WITNESS_KEEPS_UP = "witness keeps up with the checkpoints";
const LATEST = "/checkpoints/default/latest.json";
const ALARM = "witness/default/ALARM.json";
const STATE = "witness/default/state.json";
const PIN = "--log-key=keys/log.pub";

test("--log-key holds from the first contact", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.keys = [new Key(), site.keys.log];
  log.publish("abc");
  await monitors.assertWitness(1, /^refused: .* is not pinned/, PIN);
  assert.ok(!site.has(STATE));
  assert.deepEqual(await monitors.failedChecks(PIN), [HEAD]);
  assertError(await monitors.exportText(PIN), /is not pinned/);
});

test("a retired key signs nothing new, even if it is pinned", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  log.keys = [new Key(), site.keys.log];
  await monitors.assertWitness(0, /^unchanged at 3$/);
  assert.deepEqual(await monitors.failedChecks(), []);
  assert.deepEqual((await monitors.export("--out=rotated")).problems, []);

  log.leaves = leavesOf("abcd");
  const stolen = log.sign(log.leaves, {}, site.keys.log);
  log.checkpoints.push(stolen);
  log.lies.set("/head", { body: { treeHead: stolen.envelope } });
  await monitors.assertWitness(1, /is retired$/, PIN);
  assert.equal(monitors.json(STATE).treeSize, 3);
  assert.deepEqual(await monitors.failedChecks(PIN), [HEAD]);
  assertError(await monitors.exportText(PIN), /is retired/);
});

test("a checkpoint that is still under the old key raises no alarm", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  log.keys = [new Key(), site.keys.log];
  site.writeKey("next", log.keys[0]);
  await monitors.assertWitness(0, /^unchanged at 3$/, "--log-key=keys/next.pub");
  assert.ok(!site.has(ALARM));
});

test("a witness with a new key signs the same checkpoint again", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  site.write("old.pub", monitors.witnessKey.publicPem);
  site.writeKey("witness", new Key());
  await monitors.assertWitness(0, /^countersigned at 3$/);
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), []);
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness, "--witness-key=old.pub"), [
    COUNTERSIGNED,
  ]);
});

test("a log is not its own witness", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  site.writeKey("witness", site.keys.log);
  assert.equal((await monitors.witness()).code, 1);
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), [
    "witness key document served",
  ]);
});

test("a checkpoint with a bad signature or type", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  const good = log.publish("abc");
  const { treeSize, rootHash, signedAt: timestamp } = good;
  for (const envelope of [
    log.sign(log.leaves, {}, new Key()).envelope,
    { ...good.envelope, payload: log.sign(leavesOf("abX")).envelope.payload },
    seal(GRANT_TYPE, { treeSize, rootHash, timestamp }, log.keys),
  ]) {
    log.checkpoints = [{ ...good, envelope }];
    await monitors.assertWitness(1, /^refused: checkpoint does not verify against the log's/);
    assert.deepEqual(await monitors.failedChecks(), [VERIFIES]);
    assert.match((await monitors.export()).problems.join(), /^checkpoint at 3 does not verify/);
  }
});

test("a checkpoint's unsigned members count for nothing", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  const stale = log.publish("abc");
  log.leaves = leavesOf("abcde");
  for (const outer of [log.sign(), { ...stale, treeSize: 5, rootHash: "x" }]) {
    log.checkpoints = [{ ...outer, envelope: stale.envelope }];
    await monitors.assertWitness(0, /^(countersigned|unchanged) at 3$/);
    assert.equal(monitors.json("witness/default/latest.json").rootHash, stale.rootHash);
    assert.match((await monitors.export()).problems.join(), /not the one that is signed$/);
    assert.deepEqual(await monitors.failedChecks(), [VERIFIES]);
  }
});

test("a stalled publisher is timed by its signature, not by `signedAt`", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  log.publish("abc", { timestamp: hoursAgo(25) });
  assert.deepEqual(await monitors.failedChecks(), [KEEPS_UP]);
  log.publish("abc", { timestamp: hoursAgo(1) });
  assert.deepEqual(await monitors.failedChecks(), []);
  log.leaves = leavesOf("abcd");
  assert.deepEqual(await monitors.failedChecks(), [KEEPS_UP]);
  assert.deepEqual(await monitors.failedChecks("--max-lag=7200"), []);
  log.checkpoints = [];
  assert.deepEqual(await monitors.failedChecks(), [VERIFIES]);
});

test("a replayed head is not a healthy log", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  const { envelope } = log.publish("abc", { timestamp: hoursAgo(2) });
  log.lies.set("/head", { body: { treeHead: envelope } });
  assert.deepEqual(await monitors.failedChecks(), [HEAD]);
});

test("a stalled witness is timed from the first checkpoint that it missed", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  log.publish("a", { timestamp: hoursAgo(9) });
  await monitors.assertWitness(0, /^countersigned at 1$/);
  log.publish("ab");
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), []);
  log.checkpoints.pop();
  log.publish("ab", { timestamp: hoursAgo(1) });
  log.publish("abc");
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), [WITNESS_KEEPS_UP]);
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness, "--max-lag=7200"), []);
});

test("with no checkpoints, a stalled witness is timed from the last head it signed", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  monitors.checkpointsUrl = undefined;
  const old = log.sign(leavesOf("a"), { timestamp: hoursAgo(1) });
  log.lies.set("/head", { body: { treeHead: old.envelope } });
  await monitors.assertWitness(0, /^countersigned at 1$/);
  log.lies.clear();
  log.leaves = leavesOf("ab");
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), [WITNESS_KEEPS_UP]);

  // A witness that was alive through a quiet spell is not blamed for it.
  log.leaves = leavesOf("a");
  await monitors.assertWitness(0, /^unchanged at 1$/);
  log.leaves = leavesOf("ab");
  assert.deepEqual(await monitors.failedChecks(monitors.withWitness), []);
});

test("a key that the log passes off as retired is neither countersigned nor pinned", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  monitors.checkpointsUrl = undefined;
  log.leaves = leavesOf("a");
  await monitors.assertWitness(0, /^countersigned at 1$/);
  const read = () => [site.read(STATE), site.read("witness/default/latest.json")];
  const before = read();
  const stranger = new Key();
  log.keys.push(stranger);
  for (const leaves of ["a", "ab"]) {
    log.leaves = leavesOf(leaves);
    log.lies.set("/head", { body: { treeHead: log.sign(log.leaves, {}, stranger).envelope } });
    await monitors.witness();
    assert.deepEqual(read(), before);
  }
});

test("an empty log does not excuse a witness that cannot be read", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  log.leaves = [];
  log.checkpoints = [];
  const { url } = await startStub(site, ({ url = "" }) =>
    url.startsWith("/default/") ? { status: 500 } : { body: site.read(`witness${url}`) },
  );
  assert.deepEqual(await monitors.failedChecks(`--witness-url=${url}`), [
    COUNTERSIGNED,
    "witness has raised no alarm",
  ]);
});

test("a witness that could check nothing exits with 1, and raises no alarm", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  assert.equal((await monitors.witness("--tenant=mistyped")).code, 1);
  for (const [path, reply] of [
    [LATEST, { status: 404 }],
    [LATEST, { status: 503 }],
    [LATEST, { body: "<html>" }],
    [LATEST, { status: 302, headers: { location: "/head" } }],
    [LOG_KEYS_PATH, { body: { keys: [] } }],
  ] as const) {
    log.lies.set(path, reply);
    await monitors.assertWitness(1, /^unavailable: /);
    log.lies.clear();
  }
  assert.ok(!site.has("witness/default"));
});

test("unreadable state is never a first contact", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  await monitors.export();
  const saved = monitors.json(STATE);
  log.publish("aXcd");
  for (const state of ["", "{", "[]", { treeSize: 3 }, { ...saved, format: 2 }]) {
    site.write(STATE, state);
    await monitors.assertWitness(1, /^unavailable: .*state\.json.*nothing is signed/);
    site.write("seen.json", typeof state === "string" ? state : { default: state });
    assertError(await monitors.checkText("--state=seen.json"), /seen\.json/);
    site.write("export/export.json", state);
    assertError(await monitors.exportText(), /export\.json/);
  }
  site.remove(STATE);
  await monitors.assertWitness(1, /^refused: .*history was rewritten$/);
  assert.ok(!site.has("witness/default/4.json"));
});

test("a witness that saved its state but did not publish catches up", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  const { treeSize, rootHash } = log.publish("abc");
  // As the reference implementation writes it, with no key and no format.
  site.write(STATE, { treeSize, rootHash, logId: log.logId });
  await monitors.assertWitness(0, /^countersigned at 3$/);
  assert.equal(monitors.json(STATE).keyid, site.keys.log.id);
});

test("an export pages, and sends its token only where it is needed", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  for (const leaves of ["a", "ab", "abcd", "abcde", "abcdefg"]) log.publish(leaves);
  log.audit = auditTrail(Array(2000).fill("token.add"));
  const { problems, checkpoints, usage } = await monitors.export("--month=2026-02");
  assert.deepEqual([problems, checkpoints, usage], [[], 5, [{ month: "2026-02", appends: 0 }]]);
  assert.deepEqual(monitors.json("export/audit.json").reverse(), log.audit);
  assert.deepEqual([...log.sawToken].sort(), ["/audit", "/leaves", "/policies", "/usage"]);

  log.lies.set("/audit", { body: { entries: log.audit.slice(1000).reverse() } });
  assert.deepEqual((await monitors.export("--out=cut")).problems, [
    "audit trail: the log gives only the newest 1000 entries",
  ]);
});

test("an export notices a changed audit trail or policy", async (t) => {
  const { log, monitors } = await watchPuppet(t);
  const problems = async (...flags: string[]) => (await monitors.export(...flags)).problems;
  const CHANGED = "audit trail: entries of the earlier export have changed or gone";
  assert.deepEqual(await problems(), []);
  const trail = auditTrail(["tenant.add", "token.add", "token.revoke"]);
  log.audit = trail;
  assert.deepEqual(await problems(), []);

  log.audit = trail.filter(({ id }) => id !== 2);
  assert.deepEqual(await problems("--out=gap"), [
    "audit trail: its chain of hashes breaks at entry 3",
  ]);
  log.audit = trail.map((entry) => (entry.id === 2 ? { ...entry, action: "tenant.plan" } : entry));
  assert.deepEqual(await problems("--out=edited"), [
    "audit trail: its chain of hashes breaks at entry 2",
  ]);
  for (log.audit of [trail.slice(0, 2), auditTrail(["tenant.add", "x", "token.revoke", "y"])]) {
    assert.deepEqual(await problems(), [CHANGED]);
  }
  log.lies.set("/audit", { status: 404, body: { error: "this log keeps no audit trail" } });
  assert.deepEqual(await problems(), [CHANGED]);
  log.lies.set("/audit", { status: 500 });
  assert.match((await problems()).join("\n"), /^audit trail: .*HTTP 500 ?$/);

  log.audit = trail;
  log.lies.clear();
  const policies = [{ id: "pol_1", text: "permit", digest: "0".repeat(64) }];
  log.lies.set("/policies", { body: { policies } });
  assert.deepEqual(await problems(), ["policies: the text of pol_1 does not have its digest"]);
});

test("a fatal error writes nothing, and spares the earlier export", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("abcde");
  await monitors.export();
  const contents = () => readdirSync(site.path("export")).map((f) => site.read(`export/${f}`));
  const before = contents();
  const treeHead = (changes: object, key?: Key) => ({
    body: { treeHead: log.sign(log.leaves, changes, key).envelope },
  });
  for (const [path, reply, message] of [
    [LOG_KEYS_PATH, { status: 503 }, /HTTP 503/],
    ["/head", treeHead({}, new Key()), /the head/],
    ["/head", treeHead({ treeSize: 9 }), /no leaves from 5, though its head has 9/],
    ["/leaves", { status: 401 }, /the log refused the token/],
    ["/leaves", { body: { leaves: ["zz"] } }, /the leaves/],
    ["/checkpoints", { status: 500 }, /HTTP 500/],
    ["/checkpoints", { body: { checkpoints: [], more: true } }, /out of order/],
  ] as const) {
    log.lies.set(path, reply);
    assertError(await monitors.exportText("--out=fresh"), message);
    assertError(await monitors.exportText(), message);
    assert.ok(!site.has("fresh"));
    assert.deepEqual(contents(), before);
    log.lies.clear();
  }
});

test("a log's or a witness's text cannot add lines or escapes to a report", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  const hostile = "x\nRESULT: FORGED\r\u001b[2J\u202e\u009b";
  const assertTame = ({ stdout, stderr }: { stdout: string; stderr: string }) => {
    assert.match(stdout + stderr, /RESULT: FORGED/);
    assert.doesNotMatch(stdout + stderr, /^RESULT: FORGED|[^\n\P{C}]/mu);
  };
  log.publish("abc");
  await monitors.assertWitness(0, /^countersigned at 3$/);
  await monitors.export("--out=earlier");
  log.logId = hostile;
  log.publish("abcd");
  assertTame(await monitors.witness());
  assertTame(await monitors.checkText(monitors.withWitness));
  assertTame(await monitors.exportText());
  assertTame(await monitors.exportText("--out=earlier"));

  const error = { status: 500, body: { error: hostile } };
  log.lies.set("/usage", error);
  assertTame(await monitors.exportText("--out=other"));
  log.lies.set(LOG_KEYS_PATH, error);
  assertTame(await monitors.witness());
  assertTame(await monitors.checkText());
  assertTame(await monitors.exportText());

  assertError(await monitors.witness("--tenant=.."), /--tenant/);
  assert.ok(!site.has("state.json"));
});
