import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import type { Check } from "../../examples/lib/messages.ts";
import { canonical, digest, sha256 } from "../../examples/lib/signing.ts";
import { failedNames } from "./support/reports.ts";
import { assertError, emptyWorkspace } from "./support/site.ts";
import { skip, VECTORS } from "./support/vectors.ts";

const SHAPES = "every field has its shape";
const PAIRS = "each post pairs with a pre";

const PRE = { kind: "pre", tool: "Bash", tool_use_id: "one", args_hash: digest("args") };
const POST = { ...PRE, kind: "post", result_hash: digest("result"), status: "ok" };
const DENIED = { ...PRE, guard: { decision: "deny", rule: "a.rule", precondition: null } };
const CHECKPOINT = { kind: "checkpoint", event: "Stop", model: null };

/** Chains the entries, and an unsigned checkpoint. `respell` edits each line before it is hashed. */
function session(entries: object[], respell = (text: string) => text): string {
  let previous = "0".repeat(64);
  const lines = [...entries, CHECKPOINT].map((entry, index) => {
    const common = {
      v: "perathos.receipt/v1",
      session_id: "s",
      agent: "cursor",
      ts: "2026-01-01T00:00:00.000000Z",
    };
    const text = respell(canonical({ ...common, seq: index + 1, prev_hash: previous, ...entry }));
    previous = sha256(text).toString("hex");
    return `${text.slice(0, -1)},"receipt_hash":"${previous}"}\n`;
  });
  return lines.join("");
}

async function verify(
  t: TestContext,
  log: string,
): Promise<{ checks: Check[]; warnings: string[] }> {
  const workspace = emptyWorkspace(t);
  workspace.write("s.jsonl", log);
  const { code, stdout } = await workspace.cli(
    "verify-perathos",
    "s.jsonl",
    "--allow-unsigned",
    "--json",
  );
  const report = JSON.parse(stdout);
  assert.equal(code, report.ok ? 0 : 1);
  return report;
}

test("an honest session shows only the standard checks, floats and big integers included", async (t) => {
  const respell = (text: string) => text.replace('"NUMBERS"', "[1.0,1e-05,9007199254740993]");
  const anonymous = { ...POST, tool_use_id: null };
  const report = await verify(t, session([{ ...PRE, extra: "NUMBERS" }, POST, anonymous], respell));
  assert.deepEqual(failedNames(report), []);
  assert.equal(
    report.checks.some(({ name }) => name === SHAPES || name === PAIRS),
    false,
  );
});

test("a line with a duplicate key is not JSON", async (t) => {
  const log = session([PRE, POST]).replace('"status":"ok"', '"status":"error","status":"ok"');
  assert.ok(failedNames(await verify(t, log)).includes("every line is a JSON object"));
});

test("only the first line may have a byte-order mark", async (t) => {
  const log = session([PRE, POST]);
  assert.deepEqual(failedNames(await verify(t, `\ufeff${log}`)), []);
  const marked = await verify(t, log.replace("\n", "\n\ufeff"));
  assert.ok(failedNames(marked).includes("every line is a JSON object"));
});

test("a field of the wrong shape fails, though the chain holds", async (t) => {
  for (const entries of [
    [{ ...PRE, args_hash: "abc" }],
    [{ ...PRE, tool: 7 }],
    [{ ...PRE, tool_use_id: 7 }],
    [{ ...PRE, guard: { ...DENIED.guard, decision: "maybe" } }],
    [PRE, { ...POST, status: "fine" }],
    [PRE, { ...POST, result_hash: undefined }],
  ]) {
    assert.deepEqual(failedNames(await verify(t, session(entries))), [SHAPES], canonical(entries));
  }
});

test("a result needs an open, allowed call of the same tool", async (t) => {
  for (const entries of [
    [POST],
    [POST, PRE],
    [PRE, POST, POST],
    [DENIED, POST],
    [PRE, { ...POST, tool: "Edit" }],
  ]) {
    assert.deepEqual(failedNames(await verify(t, session(entries))), [PAIRS], canonical(entries));
  }
});

test("a call without a result is a warning, unless it was denied", async (t) => {
  const [paired, open, denied] = await Promise.all([
    verify(t, session([PRE, POST])),
    verify(t, session([PRE])),
    verify(t, session([DENIED])),
  ]);
  assert.deepEqual(failedNames(open), []);
  assert.equal(open.warnings.length, paired.warnings.length + 1);
  assert.equal(denied.warnings.length, paired.warnings.length);
});

test("verify-perathos fails an empty log, and refuses a key that is not hex", async (t) => {
  const workspace = emptyWorkspace(t);
  workspace.write("s.jsonl", "\n");
  const { code, stdout } = await workspace.cli("verify-perathos", "s.jsonl");
  assert.equal(code, 1);
  assert.match(stdout, /^FAIL {2}every line is a JSON object {2}\(the log is empty\)\n/);
  assertError(await workspace.cli("verify-perathos", "s.jsonl", "--key=abc"), /64 hex characters/);
});

test("verify-perathos finds the head witness beside a real log", { skip }, async (t) => {
  const log = join(VECTORS, "perathos/session.jsonl");
  const { code, stdout } = await emptyWorkspace(t).cli("verify-perathos", log);
  assert.equal(code, 0);
  assert.match(stdout, /^PASS {2}the head witness's checkpoint is in the log$/m);
  assert.match(stdout, /^receipts {8}8 \(4 tool calls, 2 checkpoints\)$/m);
});
