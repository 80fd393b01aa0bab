// The log as the C2SP ecosystem sees it: read by its Go libraries, and cosigned by litewitness.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Child } from "../../examples/lib/child.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import type { Bundle } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { Key } from "../../examples/lib/signing.ts";
import { inParallel, until } from "../../examples/lib/wait.ts";
import type { Workspace } from "../../examples/lib/workspace.ts";
import { LOG_ENV, type Reply, startStub } from "./support/http.ts";
import { audit, openCheckpoint, startWitness, type Witness } from "./support/interop.ts";
import { hexRoot } from "./support/log-server.ts";
import { listenOnLoopback } from "./support/loopback.ts";
import { leafHash } from "./support/merkle.ts";
import { emptyWorkspace } from "./support/site.ts";

const ORIGIN = "log.example/custody";
const PUBLIC_URL = `--public-url=https://${ORIGIN}/`;
const TOKEN = LOG_ENV.LOG_TOKEN;
const FILE_STORE = ["--file=log.jsonl", "--token-env=LOG_TOKEN"];

/** One tenant of a running server. */
interface Log {
  child: Child;
  url: string;
  vkey: string;
  token: string;
}

function workspaceWithKey(t: TestContext): Workspace {
  const workspace = emptyWorkspace(t);
  workspace.write("log.key", new Key().privatePem);
  return workspace;
}

function someLeaves(count: number, label = "leaf"): string[] {
  return Array.from({ length: count }, (_, index) => `${label} ${index}`);
}

function writeLeaves(workspace: Workspace, file: string, leaves: string[]): void {
  workspace.write(file, leaves.map((leaf) => `${JSON.stringify(leaf)}\n`).join(""));
}

function request({ url }: Pick<Log, "url">, path: string, token?: string): Promise<Response> {
  return fetch(`${url}/${path}`, { headers: token ? { authorization: `Bearer ${token}` } : {} });
}

async function read(log: Pick<Log, "url">, path: string): Promise<string> {
  const response = await request(log, path);
  assert.equal(response.status, 200, path);
  return response.text();
}

async function append({ url, token }: Log, body: object): Promise<void> {
  const response = await fetch(`${url}/append`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  });
  assert.equal(response.status, 200, await response.text());
}

async function logAt(child: Child, url: string, token: string): Promise<Log> {
  return { child, url, token, vkey: (await read({ url }, "vkey")).trimEnd() };
}

async function startLog(workspace: Workspace, flags: string[], token = TOKEN): Promise<Log> {
  const args = ["log", "--key=log.key", "--port=0", ...flags];
  const child = workspace.spawn({ command: programPath("agent-custody"), args }, LOG_ENV);
  const [, url = ""] = await child.announces(/^agent-custody log: (\S+)\/ keyid=/m);
  return logAt(child, url, token);
}

function acmeOf({ child, url }: Log, token = TOKEN): Promise<Log> {
  return logAt(child, `${url}/t/acme`, token);
}

function writeTenants(workspace: Workspace): string {
  workspace.write("tenants.json", { acme: { file: "acme.jsonl", tokenEnv: "LOG_TOKEN" } });
  return "--tenants=tenants.json";
}

/** Each serves log.jsonl as the default tenant, and acme.jsonl as another. */
const STORES: Record<string, (workspace: Workspace) => Promise<[Log, Log]>> = {
  async files(workspace) {
    const log = await startLog(workspace, [...FILE_STORE, writeTenants(workspace), PUBLIC_URL]);
    return [log, await acmeOf(log)];
  },
  async RocksDB(workspace) {
    const admin = (...args: string[]) => workspace.cliOrThrow("log-admin", "--dir=db", ...args);
    const token = async (name: string) => (await admin("token", "add", name, "--label=t")).trim();
    await admin("import", "--file=log.jsonl");
    await admin("tenant", "add", "acme");
    await admin("import", "--file=acme.jsonl", "--tenant=acme");
    const log = await startLog(workspace, ["--dir=db", PUBLIC_URL], await token("default"));
    return [log, await acmeOf(log, await token("acme"))];
  },
};

for (const [store, start] of Object.entries(STORES)) {
  test(`Go's libraries accept the checkpoints, tiles and proofs of ${store}`, async (t) => {
    const workspace = workspaceWithKey(t);
    // Enough for a third level of tiles, and for tile numbers of two groups of digits.
    const many = someLeaves(1001 * 256 + 7);
    const few = [...someLeaves(300, "acme"), 'é "\n\u0000😀', "x".repeat(65_535)];
    writeLeaves(workspace, "log.jsonl", many);
    writeLeaves(workspace, "acme.jsonl", few);
    const [log, acme] = await start(workspace);
    for (const [tenant, leaves, origin] of [
      [log, many, ORIGIN],
      [acme, few, `${ORIGIN}/t/acme`],
    ] as const) {
      leaves.push("appended");
      await append(tenant, { leaf: "appended" });
      const { treeHead } = JSON.parse(await read(tenant, "head")) as Bundle;
      assert.deepEqual(
        await openCheckpoint(workspace, await read(tenant, "checkpoint"), tenant.vkey),
        { origin, size: leaves.length, root: payloadOf(treeHead).rootHash, cosigned: {} },
      );
      assert.ok((await audit(workspace, "proofs", tenant)) >= 100);
      assert.deepEqual(await audit(workspace, "entries", tenant, tenant.token), leaves);
      await assert.rejects(audit(workspace, "entries", tenant), /tile\/entries\/000: HTTP 401/);
    }
    assert.deepEqual(await audit(workspace, "tiles", acme), [
      "tile/0/000",
      "tile/0/001.p/47",
      "tile/1/000.p/1",
    ]);
    assert.deepEqual((await audit(workspace, "tiles", log)).slice(999), [
      ...["tile/0/999", "tile/0/x001/000", "tile/0/x001/001.p/8"],
      ...["tile/1/000", "tile/1/001", "tile/1/002", "tile/1/003.p/233"],
      "tile/2/000.p/3",
    ]);
    // The tenants share a key, but a checkpoint of one does not pass for the other's.
    await assert.rejects(audit(workspace, "tiles", { ...acme, vkey: log.vkey }), /checkpoint: /);
  });
}

/** `log` as seen through a proxy that passes the body of each answer through `change`. */
async function altered(
  workspace: Workspace,
  log: Log,
  change: (path: string, body: Buffer) => Buffer | string,
): Promise<Log> {
  const server = createServer(async ({ url = "" }, response) => {
    const answer = await request(log, url.slice(1), log.token);
    response.writeHead(answer.status);
    response.end(change(url.slice(1), Buffer.from(await answer.arrayBuffer())));
  });
  const port = await listenOnLoopback(server);
  workspace.onClose(() => server.close().closeAllConnections());
  return { ...log, url: `http://127.0.0.1:${port}` };
}

test("Go's libraries reject a checkpoint, tile or proof that was changed", async (t) => {
  const workspace = workspaceWithKey(t);
  writeLeaves(workspace, "log.jsonl", someLeaves(600));
  const log = await startLog(workspace, FILE_STORE);
  const flipLastBit = (body: Buffer) =>
    Buffer.concat([body.subarray(0, -1), Buffer.of(body.readUInt8(body.length - 1) ^ 1)]);
  const zeroAHash = (body: Buffer) => String(body).replace(/\["\w{64}"/, `["${"0".repeat(64)}"`);
  const shrink = (body: Buffer) => String(body).replace("\n600\n", "\n599\n");
  for (const [part, target, change, reason] of [
    ["tiles", "checkpoint", shrink, /checkpoint: .*signature/],
    ["tiles", "tile/0/000", flipLastBit, /inconsistent tile|do not make the checkpoint's root/],
    ["tiles", "tile/0/002.p/88", flipLastBit, /inconsistent tile/],
    ["tiles", "tile/1/000.p/2", flipLastBit, /inconsistent tile/],
    ["entries", "tile/entries/001", flipLastBit, /hash mismatch for entry 511/],
    ["proofs", "inclusion?index=256&size=600", zeroAHash, /inclusion of 256 in 600/],
    ["proofs", "consistency?old=7&new=600", zeroAHash, /consistency of 7 with 600/],
  ] as const) {
    const proxy = await altered(workspace, log, (path, body) =>
      path === target ? change(body) : body,
    );
    await assert.rejects(audit(workspace, part, proxy), reason, target);
  }
  await audit(workspace, "entries", await altered(workspace, log, (_path, body) => body));
});

test("tiles exist for every size so far, and for no other", async (t) => {
  const workspace = workspaceWithKey(t);
  const log = await startLog(workspace, FILE_STORE);
  assert.deepEqual(await openCheckpoint(workspace, await read(log, "checkpoint"), log.vkey), {
    origin: new URL(log.url).host,
    size: 0,
    root: hexRoot([]),
    cosigned: {},
  });
  const leaves = someLeaves(3);
  for (const leaf of leaves) await append(log, { leaf });
  const early = await read(log, "checkpoint");
  await inParallel(someLeaves(253, "more"), 16, (leaf) => append(log, { leaf }));
  assert.deepEqual(await audit(workspace, "tiles", log), ["tile/0/000", "tile/1/000.p/1"]);
  const past = await altered(workspace, log, (path, body) =>
    path === "checkpoint" ? early : body,
  );
  assert.deepEqual(await audit(workspace, "entries", past), leaves);

  for (const path of ["0/001", "0/001.p/1", "1/000", "1/000.p/2", "2/000.p/1", "entries/001"]) {
    assert.equal((await request(log, `tile/${path}`, TOKEN)).status, 404, path);
  }
  for (const path of ["0/0", "00/000", "0/x000/000", "0/000.p/0", "0/000.p/256", "0/000.p/01"]) {
    assert.equal((await request(log, `tile/${path}`, TOKEN)).status, 404, path);
  }
  for (const [path, type, caching] of [
    ["checkpoint", "text/plain; charset=utf-8", /no-store|no-cache/],
    ["tile/0/000", "application/octet-stream", /^public, .*immutable/],
    ["tile/entries/000", "application/octet-stream", /no-store/],
  ] as const) {
    const { headers } = await request(log, path, TOKEN);
    assert.equal(headers.get("content-type"), type);
    assert.match(headers.get("cache-control") ?? "", caching, path);
  }
});

test("a leaf that is only a hash, or too long, leaves hash tiles but no entry tile", async (t) => {
  for (const line of [{ hash: leafHash("secret").toString("hex") }, "x".repeat(65_536)]) {
    const workspace = workspaceWithKey(t);
    workspace.write("log.jsonl", `"first"\n${JSON.stringify(line)}\n`);
    const log = await startLog(workspace, FILE_STORE);
    assert.deepEqual(await audit(workspace, "tiles", log), ["tile/0/000.p/2"]);
    await assert.rejects(audit(workspace, "entries", log, TOKEN), /entries\/000.p\/2: HTTP 404/);
  }
});

/** litewitness behind a relay that notes each exchange, and can interfere with it. */
interface Watched extends Witness {
  flag: string;
  /** Such as "old 3, new 5: 200". */
  pushes: string[];
  interfere?: (reply: Reply) => Reply | Promise<Reply>;
}

/** Starts a witness that knows log.key under ORIGIN, for the default tenant and for acme. */
async function watchedWitness(workspace: Workspace, name = "witness.example"): Promise<Watched> {
  const log = await startLog(workspace, [...FILE_STORE, writeTenants(workspace), PUBLIC_URL]);
  const keys = [log.vkey, (await acmeOf(log)).vkey];
  await log.child.stop();
  const witness = await startWitness(workspace, name, keys);
  const relay = await startStub(workspace, async ({ url }, body) => {
    const response = await fetch(`${witness.url}${url}`, { method: "POST", body });
    const reply = { status: response.status, body: await response.text() };
    const [, old, size] = /^(old \d+)\n.*?\n?\n\S+\n(\d+)\n\S+\n\n—/s.exec(body) ?? [];
    watched.pushes.push(`${old}, new ${size}: ${reply.status}`);
    return watched.interfere?.(reply) ?? reply;
  });
  const flag = `--c2sp-witness=${witness.vkey}@${relay.url}`;
  const watched: Watched = { ...witness, flag, pushes: [] };
  return watched;
}

function startWitnessedLog(workspace: Workspace, ...flags: string[]): Promise<Log> {
  return startLog(workspace, [...FILE_STORE, PUBLIC_URL, ...flags]);
}

const sizeOf = (note: string) => Number(note.split("\n")[1]);
const hasLineOf = (note: string, { name }: Witness) => note.includes(`\n— ${name} `);

/** Waits until `checkpoint` is of `size` with a line from each witness, and verifies it. */
async function untilCosigned(workspace: Workspace, log: Log, size: number, ...by: Witness[]) {
  const note = await until(`size ${size} is cosigned`, async () => {
    const text = await read(log, "checkpoint");
    return sizeOf(text) === size && by.every((witness) => hasLineOf(text, witness)) ? text : "";
  });
  const opened = await openCheckpoint(workspace, note, log.vkey, ...by.map(({ vkey }) => vkey));
  for (const { name } of by) {
    assert.ok(Math.abs((opened.cosigned[name] ?? 0) - Date.now() / 1000) < 120);
  }
  return opened;
}

test("litewitness cosigns at first contact, as the log grows, and after a restart", async (t) => {
  const workspace = workspaceWithKey(t);
  const leaves = someLeaves(5);
  writeLeaves(workspace, "log.jsonl", leaves);
  const witness = await watchedWitness(workspace);
  let log = await startWitnessedLog(workspace, witness.flag);
  assert.equal((await untilCosigned(workspace, log, 5, witness)).root, hexRoot(leaves));
  await append(log, { leaf: "sixth" });
  await untilCosigned(workspace, log, 6, witness);
  assert.equal(await read(log, "checkpoint/witnessed"), await read(log, "checkpoint"));
  await sleep(600);
  assert.deepEqual(witness.pushes.splice(0), ["old 0, new 5: 200", "old 5, new 6: 200"]);

  await log.child.stop("SIGKILL");
  log = await startWitnessedLog(workspace, witness.flag);
  await untilCosigned(workspace, log, 6, witness);
  assert.deepEqual(witness.pushes.splice(0), ["old 0, new 6: 409", "old 6, new 6: 200"]);

  assert.equal(await log.child.stop(), 0);
  writeLeaves(workspace, "log.jsonl", [...leaves, "sixth", ...someLeaves(300, "later")]);
  log = await startWitnessedLog(workspace, witness.flag);
  await untilCosigned(workspace, log, 306, witness);
  assert.deepEqual(witness.pushes, ["old 0, new 306: 409", "old 6, new 306: 200"]);
});

test("each witness cosigns each tenant, from the empty tree on", async (t) => {
  const workspace = workspaceWithKey(t);
  const first = await watchedWitness(workspace, "first.example");
  const second = await watchedWitness(workspace, "second.example");
  const log = await startWitnessedLog(workspace, first.flag, second.flag, writeTenants(workspace));
  const acme = await acmeOf(log);
  await untilCosigned(workspace, acme, 0, first, second);
  await append(acme, { leaf: "one" });
  const { origin } = await untilCosigned(workspace, acme, 1, first, second);
  assert.equal(origin, `${ORIGIN}/t/acme`);
  await untilCosigned(workspace, log, 0, first, second);
});

test("a log whose history was replaced gets no cosignature, and says so", async (t) => {
  const workspace = workspaceWithKey(t);
  writeLeaves(workspace, "log.jsonl", someLeaves(5));
  const witness = await watchedWitness(workspace);
  const honest = await startWitnessedLog(workspace, witness.flag);
  await untilCosigned(workspace, honest, 5, witness);
  await honest.child.stop();
  for (const [size, reason] of [
    [7, /did not cosign for default: HTTP 422/],
    [5, /did not cosign for default: HTTP 422/],
    [3, /did not cosign for default: it has seen 5 leaves, and the log has only 3/],
  ] as const) {
    writeLeaves(workspace, "log.jsonl", someLeaves(size, "forged"));
    const log = await startWitnessedLog(workspace, witness.flag);
    await log.child.announces(reason);
    await untilCosigned(workspace, log, size);
    assert.equal((await request(log, "checkpoint/witnessed")).status, 404);
    await log.child.stop();
  }
});

test("a cosignature that does not verify is never served", async (t) => {
  const workspace = workspaceWithKey(t);
  const witness = await watchedWitness(workspace);
  let log = await startWitnessedLog(workspace, witness.flag);
  await untilCosigned(workspace, log, 0, witness);
  const stale = `${(await read(log, "checkpoint")).split("\n").at(-2)}\n`;
  await log.child.stop();
  writeLeaves(workspace, "log.jsonl", someLeaves(2));
  const backdate = (line: string) => {
    const bytes = Buffer.from(line.split(" ")[2] ?? "", "base64").fill(0, 4, 12);
    return `— ${witness.name} ${bytes.toString("base64")}\n`;
  };
  for (const forge of [() => stale, backdate, () => "", () => `— ${witness.name} AAAA\n`]) {
    witness.interfere = (reply) =>
      reply.status === 200 ? { body: forge(String(reply.body)) } : reply;
    log = await startWitnessedLog(workspace, witness.flag);
    await log.child.announces(/did not cosign for default: its answer has no valid cosignature/);
    await untilCosigned(workspace, log, 2);
    assert.equal((await request(log, "checkpoint/witnessed")).status, 404);
    await log.child.stop();
  }
});

test("without its witness, a log goes on and checkpoint is at most a second behind", async (t) => {
  const workspace = workspaceWithKey(t);
  const witness = await watchedWitness(workspace);
  const log = await startWitnessedLog(workspace, `--c2sp-witness=${witness.vkey}@${witness.url}`);
  await append(log, { leaf: "seen" });
  await untilCosigned(workspace, log, 1, witness);
  const witnessed = await read(log, "checkpoint");
  await witness.child.stop("SIGKILL");
  await append(log, { leaf: "unseen" });
  await sleep(1000);
  const { size } = await openCheckpoint(workspace, await read(log, "checkpoint"), log.vkey);
  assert.equal(size, 2);
  assert.equal(await read(log, "checkpoint/witnessed"), witnessed);
  await log.child.announces(/witness witness.example did not cosign for default/);
  assert.equal(await log.child.stop(), 0);
});

test("a witness that hangs does not hold up another, and is asked again later", async (t) => {
  const workspace = workspaceWithKey(t);
  const sound = await watchedWitness(workspace, "sound.example");
  const hung = await watchedWitness(workspace, "hung.example");
  const log = await startWitnessedLog(workspace, hung.flag, sound.flag);
  await untilCosigned(workspace, log, 0, sound, hung);
  hung.interfere = () => new Promise(() => {});
  await append(log, { leaf: "one" });
  await until("the sound witness's cosignature is served", async () => {
    return sizeOf(await read(log, "checkpoint/witnessed")) === 1;
  });
  assert.doesNotMatch(log.child.stderr, /did not cosign/, "it waited for the other's time limit");
  await log.child.announces(/witness hung.example did not cosign/);
  hung.interfere = undefined;
  await untilCosigned(workspace, log, 1, sound, hung);
  // The witness had stored the checkpoint whose answer was lost.
  assert.deepEqual(hung.pushes.slice(-2), ["old 0, new 1: 409", "old 1, new 1: 200"]);
});

test("a busy log's checkpoint is cosigned, never shrinks, and keeps within a second", async (t) => {
  const workspace = workspaceWithKey(t);
  const witness = await watchedWitness(workspace);
  witness.interfere = (reply) => sleep(100, reply);
  const log = await startWitnessedLog(workspace, witness.flag);
  const appendedAt: number[] = [];
  let size = 0;
  const note = await until("a checkpoint of the growing log is cosigned", async () => {
    await append(log, { leaf: `leaf ${appendedAt.length}` });
    const now = performance.now();
    appendedAt.push(now);
    const text = await read(log, "checkpoint");
    const due = appendedAt.filter((at) => at < now - 1000).length;
    assert.ok(sizeOf(text) >= size, `shrank from ${size} to ${sizeOf(text)}`);
    assert.ok(sizeOf(text) >= due, `has ${sizeOf(text)} of the ${due} leaves of a second ago`);
    size = sizeOf(text);
    return witness.pushes.length > 5 && hasLineOf(text, witness) ? text : "";
  });
  await openCheckpoint(workspace, note, log.vkey, witness.vkey);
});
