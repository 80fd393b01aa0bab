import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { ARGS, assertError, emptyWorkspace, TestSite } from "./support/site.ts";

test("audit accepts a log that only grew, and catches a copy that was rewritten", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const older = receiptFile((await agent.call(REFUND, ARGS)).receiptId);
  const newer = receiptFile((await agent.call(REFUND, ARGS)).receiptId);
  const audit = (log: string, ...flags: string[]) =>
    site.cli("audit", `--older=${older}`, `--newer=${newer}`, `--log=${log}`, ...flags);
  const key = "--issuer-key=keys/gateway.pub";

  const honest = await audit("log.jsonl", key);
  assert.equal(honest.code, 0);
  assert.match(honest.stdout, /\n\nRESULT: NEWER LOG EXTENDS OLDER LOG\n$/);

  const [first] = site.lines("log.jsonl");
  site.write("rewritten.jsonl", `${first}\n"another leaf"\n`);
  const rewritten = await audit("rewritten.jsonl", key, "--json");
  const report = JSON.parse(rewritten.stdout);
  assert.deepEqual([rewritten.code, report.ok, report.newer.treeSize], [1, false, 2]);

  site.write("short.jsonl", `${first}\n`);
  assertError(await audit("short.jsonl", key), /short\.jsonl: the log has 1 leaves, not 2/);
  assertError(await audit("log.jsonl"), /--issuer-key or --log-key/);
});

test("verify-perathos fails an empty log, and refuses a key that is not hex", async (t) => {
  const workspace = emptyWorkspace(t);
  workspace.write("s.jsonl", "\n");
  const { code, stdout } = await workspace.cli("verify-perathos", "s.jsonl");
  assert.equal(code, 1);
  assert.match(stdout, /^FAIL {2}every line is a JSON object {2}\(the log is empty\)\n/);
  assertError(await workspace.cli("verify-perathos", "s.jsonl", "--key=abc"), /64 hex characters/);
});

const vectors = process.env.CUSTODY_VECTORS;

test("verify-perathos finds the head witness beside a real log", {
  skip: vectors === undefined && "no public test vectors",
}, async (t) => {
  const log = join(vectors ?? "", "perathos/session.jsonl");
  const { code, stdout } = await emptyWorkspace(t).cli("verify-perathos", log);
  assert.equal(code, 0);
  assert.match(stdout, /^PASS {2}the head witness's checkpoint is in the log$/m);
  assert.match(stdout, /^receipts {8}8 \(4 tool calls, 2 checkpoints\)$/m);
});
