// What the disk sweep plays. Each starts with the first start-up, which creates the stores.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { startTranslog } from "../../../../examples/lib/deployment.ts";
import { payloadOf } from "../../../../examples/lib/envelope.ts";
import type { Service } from "../../../../examples/lib/service.ts";
import { window } from "../../../../examples/lib/signing.ts";
import { fsck } from "../fsck.ts";
import { admin, checkpointsOf, type Head } from "../log-server.ts";
import { everyRoot, leafHash } from "../merkle.ts";
import { assertAnswer } from "../site.ts";
import { HARMLESS } from "./harmless-syncs.ts";
import {
  assertPromisesKept,
  assertRequestsKept,
  assertUndamaged,
  assertWorks,
  complete,
  replay,
  stopCleanly,
} from "./promises.ts";
import type { Call, FaultSite, Gateway } from "./site.ts";
import type { Scenario } from "./sweep.ts";

/** `more` shows that the gateway still works. */
async function recoverGateway(site: FaultSite, more: (gateway: Gateway) => Promise<void>) {
  // Until a first start-up has finished there are no stores to check.
  if (site.seen("sent").length > 0) await assertUndamaged(site);
  const gateway = await site.overStdio();
  await assertRequestsKept(site);
  await replay(site, gateway);
  await more(gateway);
  await stopCleanly(gateway);
  await assertPromisesKept(site);
}

async function reconcile(site: FaultSite, call: Call): Promise<void> {
  site.provider.settle("succeeded");
  await site.cliOrThrow("reconcile", "--config=gateway.json", `--operation=${call.operationId}`);
  site.note("reconciled", { call });
}

const payment: Scenario = {
  name: "a payment",
  async play(site) {
    const gateway = await site.overStdio();
    const call = site.newCall("payment");
    assertAnswer(await gateway.send(call), "executed");
    await stopCleanly(gateway);
    await reconcile(site, call);
  },
  recover: (site) =>
    recoverGateway(site, async (gateway) => {
      const call = site.seen("sent")[0]?.call;
      const arrived = site.seen("arrived").some((each) => each.reference === call?.args.reference);
      if (call && arrived) await reconcile(site, call);
      await assertWorks(site, gateway, "payment");
    }),
  alwaysTried: [
    /^kill .*\(sync approvals-used\)/,
    /^error-before .*\(sync \S+db-wal\)/,
    /^error-before .*\(sync log\.jsonl\)/,
    /^error-before .*\(rename receipts\/\*\.json\)/,
  ],
  harmless: HARMLESS.payment,
};

const request: Scenario = {
  name: "an approval through a request",
  async play(site, begin) {
    const gateway = await site.overStdio();
    // The payment's sweep covers the same start-up.
    begin();
    assertAnswer(await complete(site, gateway, site.newCall("request")), "executed");
    await stopCleanly(gateway);
  },
  recover: (site) =>
    recoverGateway(site, async (gateway) => {
      const told = site.seen("told");
      const ran = told.find((each) => each.told.status === "executed");
      const repeat = told.findLast(({ call }) => call === ran?.call);
      if (repeat && repeat !== ran) assert.match(repeat.told.reason, /already ran|may have run/);
      await assertWorks(site, gateway, "request");
    }),
  alwaysTried: [/^kill .*\(sync approval-requests\/open\)/],
  harmless: HARMLESS.request,
};

const prune: Scenario = {
  name: "a prune",
  async play(site, begin) {
    const gateway = await site.overStdio();
    for (let count = 0; count < 3; count++) await assertWorks(site, gateway, "approved");
    await stopCleanly(gateway);
    begin();
    await site.cliOrThrow("approvals", "prune", "--before=now", site.approvalsFlag());
    site.note("pruned", JSON.parse(site.read("approvals-used/.store")));
  },
  recover: (site) =>
    recoverGateway(site, async (gateway) => {
      for (const { horizon } of site.seen("pruned")) {
        assert.ok(site.read("approvals-used/.store").includes(horizon), "the horizon fell");
      }
      const call = site.newCall("approved");
      call.approval = site.approve(call.args, window(0, 600));
      assertAnswer(await gateway.send(call), "executed");
    }),
  alwaysTried: [/^error-before .*\(sync approvals-used\)/],
  harmless: HARMLESS.prune,
};

async function append(site: FaultSite, { rpc }: Service, count: number): Promise<void> {
  const leaves = Array.from({ length: count }, (): string => randomUUID());
  site.note("offered", { leaves });
  try {
    const request = { leaves: leaves.map((content) => ({ content })) };
    const { inclusion } = await rpc.call("TranslogService/Append", request);
    site.note("appended", { leaves, lastIndex: inclusion.leafIndex });
    site.note("head", { head: JSON.parse(inclusion.treeHead.toString()) });
  } finally {
    // Whatever it signs after a failure binds it too.
    const { treeHead } = await rpc.call("TranslogService/GetHead", {});
    site.note("head", { head: JSON.parse(treeHead.toString()) });
  }
}

async function assertOneHistory(site: FaultSite, log: Service): Promise<void> {
  const { leafHashes } = await log.rpc.call("TranslogService/ListLeaves", {});
  const roots = everyRoot(leafHashes);
  const published = await checkpointsOf(log);
  for (const head of [...site.seen("head").map((seen) => seen.head), ...published]) {
    const { treeSize, rootHash } = payloadOf<Head>(head);
    assert.equal(roots[treeSize]?.toString("hex"), rootHash, "the log lost a tree that it signed");
  }
  const indexOf = (text: string) => leafHashes.findIndex((hash) => hash.equals(leafHash(text)));
  for (const { leaves, lastIndex } of site.seen("appended")) {
    assert.equal(indexOf(leaves.at(-1) ?? ""), lastIndex, "a leaf has moved");
  }
  for (const { leaves } of site.seen("offered")) {
    const [first = -1, ...rest] = leaves.map(indexOf);
    const together = rest.map((_, offset) => (first < 0 ? -1 : first + 1 + offset));
    assert.deepEqual(rest, together, "an append was split");
  }
  const sizes = published.map((head) => payloadOf<Head>(head).treeSize);
  for (const { head } of site.seen("checkpoint")) {
    assert.ok(sizes.includes(payloadOf<Head>(head).treeSize), "a published checkpoint is gone");
  }
}

const logAppend: Scenario = {
  name: "a log append",
  async play(site) {
    const first = await startTranslog(site);
    await append(site, first, 2);
    await admin(site, "tenant", "plan", "default", "team");
    site.note("plan", { name: "team" });
    // So that faults also strike RocksDB's own recovery.
    await first.child.stop("SIGKILL");
    const second = await startTranslog(site);
    for (const head of await checkpointsOf(second)) site.note("checkpoint", { head });
    await append(site, second, 1);
    await stopCleanly(second);
  },
  async recover(site) {
    const log = await startTranslog(site);
    await append(site, log, 1);
    await assertOneHistory(site, log);
    await stopCleanly(log);
    for (const { name } of site.seen("plan")) {
      assert.match(await admin(site, "tenant", "list", "--json"), new RegExp(`"${name}"`));
    }
    await admin(site, "import", `--to-file=${site.outside.path("copy.jsonl")}`);
    const kept = site.seen("head").map(({ head }, index) => {
      site.outside.write(`head-${index}.json`, head);
      return `--head=head-${index}.json`;
    });
    // No gateway wrote these leaves, so fsck has only the heads to hold them to.
    const identity = { keyFile: site.path("keys/log.key") };
    site.outside.write("gateway.json", { identity, receiptsDir: ".", logFile: "copy.jsonl" });
    const report = fsck(site.outside, "--shared", ...kept);
    assert.deepEqual((await report.finally(() => site.outside.remove("copy.jsonl"))).findings, []);
  },
  alwaysTried: [
    /^kill .*\(sync \.\)/,
    /^error-after .*\(rename \S+CURRENT\)/,
    /^error-before .*\(sync \S+default\/\d+\.log\)/,
  ],
  harmless: HARMLESS.log,
};

export const SCENARIOS = [payment, logAppend, prune, request];
