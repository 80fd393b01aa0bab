import assert from "node:assert/strict";
import { test } from "node:test";
import { status } from "@grpc/grpc-js";
import { LOG_ID, startTranslog } from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf } from "../../examples/lib/envelope.ts";
import type { Inclusion } from "../../examples/lib/messages.ts";
import type { Service } from "../../examples/lib/service.ts";
import { auditPath, consistencyProof, leafHash, rootOf } from "./support/merkle.ts";
import { TestSite } from "./support/site.ts";

async function append({ rpc }: Service, ...texts: string[]): Promise<Inclusion> {
  const leaves = texts.map((content) => ({ content }));
  return (await rpc.call("TranslogService/Append", { leaves })).inclusion;
}

function head({ rpc }: Service) {
  return rpc.call("TranslogService/GetHead", {});
}

function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `leaf ${index}`);
}

test("every head, inclusion proof and consistency proof is the one that RFC 6962 defines", async (t) => {
  const site = new TestSite(t);
  const log = await startTranslog(site);
  assert.deepEqual((await head(log)).rootHash, rootOf([]));
  const leaves: Buffer[] = [];
  for (const text of numbered(13)) {
    const { leafIndex, hashes, treeHead } = await append(log, text);
    leaves.push(leafHash(text));
    assert.deepEqual([leafIndex, hashes], [leaves.length - 1, auditPath(leafIndex, leaves)]);
    const envelope: Envelope = JSON.parse(treeHead.toString());
    const { timestamp: _, ...signed } = payloadOf(envelope);
    assert.deepEqual(signed, {
      log: LOG_ID,
      treeSize: leaves.length,
      rootHash: rootOf(leaves).toString("hex"),
    });
    assert.ok(site.keys.log.signed(envelope));
  }
  for (const [index, hash] of leaves.entries()) {
    const { inclusion } = await log.rpc.call("TranslogService/GetInclusionProof", {
      leafHash: hash,
    });
    assert.deepEqual(inclusion.hashes, auditPath(index, leaves));
    const newSize = index + 1;
    for (let oldSize = 1; oldSize <= newSize; oldSize++) {
      const { hashes } = await log.rpc.call("TranslogService/GetConsistencyProof", {
        oldSize,
        newSize,
      });
      assert.deepEqual(hashes, consistencyProof(oldSize, leaves.slice(0, newSize)));
    }
  }
});

test("an append is idempotent by its last leaf, and never merges the leaves before it", async (t) => {
  const log = await startTranslog(new TestSite(t));
  const retries = await Promise.all(numbered(8).map(() => append(log, "spent", "first")));
  assert.deepEqual(new Set(retries.map((proof) => proof.leafIndex)), new Set([1]));
  const byHash = await log.rpc.call("TranslogService/Append", {
    leaves: [{ hash: leafHash("first") }],
  });
  assert.equal(byHash.inclusion.leafIndex, 1);
  await append(log, "spent", "second");
  assert.deepEqual(
    (await head(log)).rootHash,
    rootOf(["spent", "first", "spent", "second"].map(leafHash)),
  );
});

test("a request that the log cannot honour in full changes nothing", async (t) => {
  const log = await startTranslog(new TestSite(t));
  await append(log, "only");
  const invalid = { code: status.INVALID_ARGUMENT };
  for (const texts of [[], numbered(17), ["fine", ""], ["fine", "x".repeat(2 ** 20 + 1)]]) {
    await assert.rejects(append(log, ...texts), invalid);
  }
  await assert.rejects(
    log.rpc.call("TranslogService/Append", { leaves: [{ hash: Buffer.alloc(31) }] }),
    invalid,
  );
  for (const sizes of [
    { oldSize: 1, newSize: 2 },
    { oldSize: 1, newSize: 0 },
  ]) {
    await assert.rejects(log.rpc.call("TranslogService/GetConsistencyProof", sizes), invalid);
  }
  const unknown = { leafHash: leafHash("fine") };
  await assert.rejects(log.rpc.call("TranslogService/GetInclusionProof", unknown), {
    code: status.NOT_FOUND,
  });
  assert.equal((await head(log)).treeSize, 1);
});

for (const signal of ["SIGTERM", "SIGKILL"] as const) {
  test(`every append answered before ${signal} keeps its place after a restart`, async (t) => {
    const site = new TestSite(t);
    const before = await startTranslog(site);
    const texts = numbered(200);
    const appends = texts.map((text) => append(before, text).catch(() => undefined));
    assert.ok(await appends[20]);
    await before.child.stop(signal);
    const answered = await Promise.all(appends);

    const after = await startTranslog(site);
    const retried = await Promise.all(texts.map((text) => append(after, text)));
    const leaves: Buffer[] = [];
    for (const [index, { leafIndex }] of retried.entries())
      leaves[leafIndex] = leafHash(`leaf ${index}`);
    assert.equal((await head(after)).treeSize, texts.length);
    for (const [index, proof] of answered.entries()) {
      if (!proof) continue;
      assert.equal(retried[index]?.leafIndex, proof.leafIndex);
      const { rootHash } = payloadOf(JSON.parse(proof.treeHead.toString()));
      assert.equal(rootHash, rootOf(leaves.slice(0, proof.treeSize)).toString("hex"));
    }
  });
}

test("a second process cannot open a log that is being served", async (t) => {
  const site = new TestSite(t);
  await startTranslog(site);
  await assert.rejects(startTranslog(site), /error: .*translog/);
});
