// The monitors against the real log server.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { LOG_ID, TRUST } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { digest, Key } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import { HTTP_LOG_FILE, httpLogConfig, LOG_ENV, startHttpLog } from "./support/http.ts";
import { addToken, admin, DIR, LogClient, startLog } from "./support/log-server.ts";
import { leafHash } from "./support/merkle.ts";
import { hex, Monitors } from "./support/monitors.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const ACME_TOKEN = "a".repeat(64);
const BOTH = ["--tenant=default", "--tenant=acme"];
const WITNESSED = "newer tree head countersigned by a witness";

interface Store {
  name: string;
  checkpointDir: string;
  keepsRecords: boolean;
  /** Sets up the tenant acme. */
  prepare(site: TestSite): Promise<{ flags: string[]; token: string }>;
}

const FILES: Store = {
  name: "files",
  checkpointDir: "published",
  keepsRecords: false,
  async prepare(site) {
    site.write("tenants.json", { acme: { file: "acme.jsonl", tokenEnv: "ACME_TOKEN" } });
    const flags = ["--file=served.jsonl", "--tenants=tenants.json", "--checkpoint-dir=published"];
    return { flags, token: ACME_TOKEN };
  },
};

const ROCKSDB: Store = {
  name: "RocksDB",
  checkpointDir: "translog/checkpoints",
  keepsRecords: true,
  async prepare(site) {
    await admin(site, "tenant", "add", "acme");
    await admin(site, "policy", "add", "acme", "--name=first", "--file=policy.cedar");
    return { flags: [DIR], token: await addToken(site, "acme") };
  },
};

function serve(site: TestSite, flags: string[], key = "log") {
  const usual = [`--log-id=${LOG_ID}`, "--token-env=LOG_TOKEN", "--checkpoint-every=1"];
  return startLog(site, [`--key=keys/${key}.key`, ...usual, ...flags], { ACME_TOKEN });
}

function append(url: string, leaf: string, token = LOG_ENV.LOG_TOKEN): Promise<void> {
  return new LogClient(url, token).append(leaf);
}

async function untilPublished(url: string): Promise<number> {
  const sizeAt = async (route: string) =>
    ((await (await fetch(`${url}/${route}`)).json()) as { treeSize?: number }).treeSize;
  const size = (await sizeAt("root")) ?? 0;
  await until("a checkpoint covers the log", async () => (await sizeAt("latest.json")) === size);
  return size;
}

for (const store of [FILES, ROCKSDB]) {
  test(`${store.name}: a gateway's receipts are witnessed, checked and exported`, async (t) => {
    const site = new TestSite(t);
    const { flags, token } = await store.prepare(site);
    const { url } = await serve(site, flags);
    const acme = `${url}/t/acme`;
    const monitors = new Monitors(site);
    monitors.logUrl = url;
    monitors.checkpointsUrl = await monitors.host(store.checkpointDir);
    monitors.witnessUrl = await monitors.host("witness");
    monitors.token = token;

    await monitors.assertWitness(0, /^unavailable: no checkpoint published yet$/);
    assert.deepEqual(await monitors.failedChecks(...BOTH, monitors.withWitness), []);
    assert.equal((await monitors.export("--tenant=acme")).treeSize, 0);
    assert.equal(site.read("export/log.jsonl"), "");

    const config = httpLogConfig(acme, { logId: "acme" });
    const agent = await site.serveStdio(config, { LOG_TOKEN: token });
    const older = receiptFile((await agent.call(REFUND, ARGS)).receiptId);
    await append(url, "of another tenant");
    const first = await untilPublished(acme);
    await untilPublished(url);
    assert.deepEqual(await monitors.witness(...BOTH), {
      code: 0,
      stdout: `${"default".padEnd(20)} countersigned at 1\n${"acme".padEnd(20)} countersigned at ${first}\n`,
      stderr: "",
    });
    assert.deepEqual(await monitors.failedChecks(...BOTH, "--state=seen.json"), []);

    const newer = receiptFile((await agent.call(REFUND, ARGS)).receiptId);
    const online = [`--log-url=${acme}/`, "--log-id=acme", monitors.withWitness];
    assert.deepEqual(await monitors.failedAudit(older, newer, ...online), [WITNESSED]);
    await append(acme, "after both receipts", token);
    const size = await untilPublished(acme);
    assert.match((await monitors.witness(...BOTH)).stdout, /unchanged at 1\n.* countersigned at/);
    assert.deepEqual(await monitors.failedAudit(older, newer, ...online), []);

    const { envelope, witness, rootHash } = monitors.json("witness/acme/latest.json");
    assert.ok(site.keys.log.signed(envelope) && monitors.witnessKey.signed(envelope));
    assert.ok(monitors.witnessKey.signed(witness.statement));
    const signed = { logId: "acme", treeSize: size, rootHash };
    assert.deepEqual(payloadOf(witness.statement), { ...signed, tenant: "acme", at: witness.at });
    assert.deepEqual(monitors.json("witness/acme/state.json"), {
      ...signed,
      keyid: site.keys.log.id,
      format: 1,
    });
    assert.equal(site.read(`witness/acme/${size}.json`), site.read("witness/acme/latest.json"));

    monitors.checkpointsUrl = `${url}/checkpoints/`;
    const { checks, failed } = await monitors.check(
      ...[...BOTH, monitors.withWitness, "--state=seen.json"],
      ...["--log-key=keys/log.pub", "--witness-key=keys/witness.pub"],
    );
    assert.deepEqual(failed, []);
    assert.deepEqual(
      checks.filter(({ tenant }) => tenant !== "default").map(({ name }) => name),
      [
        "key document served",
        "witness key document served",
        "head verifies against the published keys",
        "latest checkpoint verifies",
        "checkpoint keeps up with the head",
        "head extends the checkpoint",
        "witness has countersigned",
        "witness keeps up with the checkpoints",
        "witness has raised no alarm",
        "head extends the witnessed checkpoint",
        "head extends the last one seen",
      ],
    );
    assert.match((await monitors.checkText()).stdout, /\n\nRESULT: LOG HEALTHY\n$/);

    const summary = await monitors.export("--tenant=acme");
    assert.deepEqual([summary.problems, summary.treeSize, summary.logId], [[], size, "acme"]);
    assert.ok(summary.checkpoints >= 2);
    assert.deepEqual(
      [summary.audit, summary.policies, summary.usage.map(({ appends }) => appends)],
      store.keepsRecords ? [3, 1, [size, 0]] : [0, 0, []],
    );
    const offline = ["--log=export/log.jsonl", "--log-key=keys/log.pub", "--log-id=acme"];
    await site.cliOrThrow("verify", newer, ...TRUST, ...offline);
    const record = ["--witnessed=witness/acme/latest.json", "--witness-key=keys/witness.pub"];
    assert.deepEqual(await monitors.failedAudit(older, newer, ...offline, ...record), []);
    assert.deepEqual(await monitors.failedAudit(older, "export/head.json", ...offline), []);

    assertError(await monitors.exportText("--out=other"), /refused the token/);
    assert.ok(!site.has("other"));
  });

  test(`${store.name}: a new key needs the monitors' consent`, async (t) => {
    const site = new TestSite(t);
    const { flags } = await store.prepare(site);
    const monitors = new Monitors(site);
    const start = async (key: string, ...more: string[]) => {
      const { child, url } = await serve(site, [...flags, ...more], key);
      monitors.logUrl = url;
      monitors.checkpointsUrl = `${url}/checkpoints/`;
      await append(url, `under the key ${key}`);
      await untilPublished(url);
      return child;
    };
    const first = await start("log");
    await monitors.assertWitness(0, /^countersigned at 1$/);
    assert.deepEqual(await monitors.failedChecks("--state=seen.json"), []);
    assert.deepEqual((await monitors.export()).problems, []);
    assert.equal(await first.stop(), 0);

    site.writeKey("next", new Key());
    await start("next", "--retired-key=keys/log.pub");
    await monitors.assertWitness(1, /^refused: .* is not pinned; .* --log-key$/);
    assert.deepEqual(await monitors.failedChecks("--state=seen.json"), [
      "head verifies against the published keys",
    ]);
    assertError(await monitors.exportText(), /is not pinned/);

    for (const pin of [["--log-key=keys/next.pub"], []]) {
      await monitors.assertWitness(0, pin[0] ? /^countersigned at 2$/ : /^unchanged/, ...pin);
      assert.deepEqual(await monitors.failedChecks("--state=seen.json", ...pin), []);
      assert.deepEqual((await monitors.export(...pin)).problems, []);
    }
  });
}

test("a running witness follows a log with no checkpoints, alone in its directory", async (t) => {
  const site = new TestSite(t);
  const monitors = new Monitors(site);
  monitors.logUrl = (await startHttpLog(site)).url;
  const args = monitors.witnessArgs("--every=1");
  const witness = site.spawn({ command: programPath("agent-custody"), args });
  const outcome = witness.finish();
  await until("the empty log is witnessed", () => site.has("witness/default/0.json"));
  assertError(await monitors.witness(), /another witness is using witness/);
  await append(monitors.logUrl, "a");
  await until("the leaf is witnessed", () => site.has("witness/default/1.json"));
  assert.equal(await witness.stop(), 0);
  assert.match((await outcome).stdout, /countersigned at 0\n.*countersigned at 1\n/s);
});

test("an export takes more than one page of leaves, and spares a log in use", async (t) => {
  const site = new TestSite(t);
  const leaves = Array.from({ length: 10_003 }, (_, index) => `leaf ${index}`);
  const lines = (line: (leaf: string) => unknown) =>
    leaves.map((leaf) => `${JSON.stringify(line(leaf))}\n`).join("");
  site.write(HTTP_LOG_FILE, lines(String));
  const monitors = new Monitors(site);
  monitors.logUrl = (await startHttpLog(site)).url;
  const { code, stdout } = await monitors.exportText();
  assert.match(stdout, /^exported 10003 leaf hashes of log example-log to export\n/);
  assert.match(stdout, /\nRESULT: EXPORT VERIFIED\n$/);
  assert.equal(code, 0);
  assert.ok(site.read("export/log.jsonl") === lines((leaf) => ({ hash: hex(leafHash(leaf)) })));

  site.write("live/log.jsonl", '"a leaf"\n');
  assertError(await monitors.exportText("--out=live"), /no finished export's/);
  assert.equal(site.read("live/log.jsonl"), '"a leaf"\n');
});

test("an export pages through the server's audit trail of over 1,000 entries", async (t) => {
  const site = new TestSite(t);
  const { flags, token } = await ROCKSDB.prepare(site);
  // A thousand runs of log-admin would be slow, so the chain is continued in the registry itself.
  const registry = new DatabaseSync(site.path("translog/registry/registry.db"));
  const last = registry.prepare("SELECT entry FROM audit ORDER BY id DESC").get();
  const insert = registry.prepare("INSERT INTO audit VALUES (?, 'acme', ?)");
  let { hash, ...entry } = JSON.parse(String(last?.entry));
  registry.exec("BEGIN");
  for (let count = 0; count < 1200; count++) {
    entry = { ...entry, id: entry.id + 1, previous: hash };
    hash = digest(entry);
    insert.run(entry.id, JSON.stringify({ ...entry, hash }));
  }
  registry.exec("COMMIT");
  registry.close();
  const monitors = new Monitors(site);
  monitors.logUrl = (await serve(site, flags)).url;
  monitors.token = token;
  const { audit, problems } = await monitors.export("--tenant=acme");
  assert.deepEqual([audit, problems], [1203, []]);
});
