// `verify --require-single-use`: the proof, from a copy of the log, that an approval ran once.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import {
  approvalsConfig,
  type Config,
  startVerifier,
  TRUST,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { readBundle, receiptFile } from "../../examples/lib/receipts.ts";
import { canonical, seal, sha256 } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { CAPTURE_ENV, capturing, WITH_CAPTURE_KEY } from "./support/capture.ts";
import { HTTP_LOG_FILE, LOG_ENV, relay, startHttpLog, startStub } from "./support/http.ts";
import { auditPath, leafHash, rootOf } from "./support/merkle.ts";
import { assertSameReport, failedNames, outcomeOf, verifyJson } from "./support/reports.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

const CHECK = "approval used once in the log";
const ENV = { ...CAPTURE_ENV, ...LOG_ENV };

function against(copy: string, trust: readonly string[] = TRUST): string[] {
  return [...trust, `--log=${copy}`, "--require-single-use"];
}

function writeHashes(site: TestSite, file: string, leaves: Buffer[]): void {
  site.write(file, leaves.map((leaf) => `{"hash":"${leaf.toString("hex")}"}\n`).join(""));
}

/** Asserts what the check says, and that no other one fails. */
async function assertCheck(
  site: TestSite,
  file: string,
  flags: string[],
  outcome: string,
  detail: RegExp,
): Promise<void> {
  const report = await verifyJson(site, file, flags, ENV);
  assert.equal(outcomeOf(report, CHECK), outcome);
  assert.match(report.checks.find(({ name }) => name === CHECK)?.detail ?? "", detail);
  assert.deepEqual(failedNames(report), outcome === "failed" ? [CHECK] : []);
}

async function refunded(t: TestContext, changes: Config = {}) {
  const site = new TestSite(t);
  const agent = await site.serveStdio(changes, ENV);
  const approval = site.approve(ARGS);
  const answer = await agent.call(REFUND, ARGS, approval);
  assertAnswer(answer, "executed");
  return { site, agent, approval, id: answer.receiptId, file: receiptFile(answer.receiptId) };
}

test("a full or hash-only copy proves single use, to the size that the report names", async (t) => {
  const { site, agent, approval, file } = await refunded(t);
  const others = [await agent.call(REFUND, ARGS, approval), await agent.call("echo", {})];
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  const leaves = site.lines("log.jsonl").map((line) => leafHash(JSON.parse(line)));
  writeHashes(site, "hashes.jsonl", leaves);

  for (const copy of ["log.jsonl", "hashes.jsonl"]) {
    await assertCheck(site, file, against(copy), "proven", /spent at leaf 1; checked to size 8$/);
    await site.assertVerified(4, against(copy));
    const table = await site.cliOrThrow("verify", "--markdown", "receipts", ...against(copy));
    assert.match(table, /size 8\b/);
  }
  for (const { receiptId } of others) {
    const report = await verifyJson(site, receiptFile(receiptId), against("log.jsonl"));
    assert.deepEqual([report.ok, outcomeOf(report, CHECK)], [true, undefined]);
  }
});

test("unasked, verify only notes it; a trust file and custody-verifier can ask too", async (t) => {
  const { site, file } = await refunded(t);
  const unasked = await verifyJson(site, file, [...TRUST, "--log=log.jsonl"]);
  assert.equal(outcomeOf(unasked, CHECK), undefined);
  assert.match(unasked.notes.join("\n"), /not checked: .* used only once/);
  assertError(await site.cli("verify", file, ...TRUST, "--require-single-use"), /give --log/);

  site.write("trust.json", { log: "log.jsonl", requireSingleUse: true });
  await assertCheck(site, file, [...TRUST, "--trust=trust.json"], "proven", /size 3/);
  const verifier = await startVerifier(site, { flags: ["--trust=trust.json"] });
  assertSameReport(
    await verifier.rpc.call("VerifierService/Verify", { bundle: Buffer.from(site.read(file)) }),
    await verifyJson(site, file, against("log.jsonl", TRUST_WITH_LOG)),
  );
});

test("it fails for a spent leaf that is missing, misplaced or repeated in a well-signed log", async (t) => {
  const { site, approval, id } = await refunded(t, { precommit: undefined });
  const { envelope, treeHead } = readBundle(site, id);
  const spentLeaf = (approvalId: string) =>
    leafHash(`agent-custody/spent/v1 ${sha256(approvalId).toString("hex")}`);
  const receipt = leafHash(canonical(envelope));
  const spent = spentLeaf(String(payloadOf(approval).approvalId));
  const other = spentLeaf(crypto.randomUUID());
  const histories: [leaves: Buffer[], outcome: string, detail: RegExp][] = [
    [[other, spent, receipt, other], "proven", /size 4/],
    [[receipt], "failed", /no spent leaf.*size 1/],
    [[other, receipt], "failed", /no spent leaf.*size 2/],
    [[spent, other, receipt], "failed", /not directly before.*size 3/],
    [[receipt, spent], "failed", /not directly before.*size 2/],
    [[spent, spent, receipt], "failed", /spent 2 times.*size 3/],
    [[spent, receipt, other, spent], "failed", /spent 2 times.*size 4/],
  ];
  for (const [leaves, outcome, detail] of histories) {
    const leafIndex = leaves.indexOf(receipt);
    const signed = leaves.slice(0, leafIndex + 1);
    const treeSize = signed.length;
    const head = { ...payloadOf(treeHead), treeSize, rootHash: rootOf(signed).toString("hex") };
    const hashes = auditPath(leafIndex, signed).map((hash) => hash.toString("hex"));
    site.write("bundle.json", {
      envelope,
      treeHead: seal(treeHead.payloadType, head, [site.keys.gateway]),
      inclusion: { leafIndex, treeSize, hashes },
    });
    writeHashes(site, "copy.jsonl", leaves);
    await assertCheck(site, "bundle.json", against("copy.jsonl"), outcome, detail);
  }
});

test("a copy that is short, doctored or unreadable proves nothing", async (t) => {
  const { site, file } = await refunded(t);
  const [, spent, receipt] = site.lines("log.jsonl");
  for (const copy of ["", `${spent}\n${receipt}\n`, `"x"\n${spent}\n${receipt}\n`, "nonsense\n"]) {
    site.write("copy.jsonl", copy);
    const { code, stdout } = await site.cli("verify", file, ...against("copy.jsonl"));
    assert.equal(code, 1, stdout);
  }
});

test("it is only committed while the envelope is withheld", async (t) => {
  const { site, file } = await refunded(t, capturing({ refund: { args: { mode: "encrypted" } } }));
  const flags = against("log.jsonl");
  await assertCheck(site, file, flags, "committed", /committed, not recomputed/);
  assert.equal((await verifyJson(site, file, [...flags, "--require-proven"])).ok, false);
  await assertCheck(
    site,
    file,
    [...flags, WITH_CAPTURE_KEY, "--require-proven"],
    "proven",
    /size 3/,
  );
});

const SHARED_LOGS = {
  "log file": async () => ({ changes: {}, copy: "log.jsonl", trust: TRUST }),
  async "hash-only HTTP log"(site: TestSite) {
    const changes = (await startHttpLog(site)).config({ hashOnly: true });
    return { changes, copy: HTTP_LOG_FILE, trust: TRUST_WITH_LOG };
  },
};

for (const [name, start] of Object.entries(SHARED_LOGS)) {
  test(`it catches two gateways that have a usedDir each and share a ${name}`, async (t) => {
    const site = new TestSite(t);
    const { changes, copy, trust } = await start(site);
    const approval = site.approve(ARGS);
    const refundAt = async (place: string) => {
      const approvals = { ...approvalsConfig([REFUND_RULE]), usedDir: `${place}-used` };
      const agent = await site.serveStdio({ ...changes, approvals, receiptsDir: place }, ENV);
      const answer = await agent.call(REFUND, ARGS, approval);
      assertAnswer(answer, "executed");
      assert.doesNotMatch(agent.child.stderr, /spent leaf/);
      return `${place}/${answer.receiptId}.json`;
    };
    const first = await refundAt("east");
    site.write("earlier.jsonl", site.read(copy));
    const second = await refundAt("west");

    for (const file of [first, second]) {
      await assertCheck(site, file, against(copy, trust), "failed", /spent 2 times.*size 6/);
    }
    await assertCheck(site, first, against("earlier.jsonl", trust), "proven", /size 3/);
    const both = ["verify", "--markdown", "east", "west"];
    await site.cliOrThrow(...both, ...trust, `--log=${copy}`);
    const { code, stdout } = await site.cli(...both, ...against(copy, trust));
    assert.deepEqual([code, stdout.match(RegExp(CHECK, "g"))?.length], [1, 2], stdout);
  });
}

test("a gateway says at start-up if its log cannot append the pair, and its receipts then fail", async (t) => {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  // A log that knows only the basic routes, and takes one leaf at a time.
  const basic = await startStub(site, (request, body) => {
    if (request.url?.includes("inclusion")) return undefined;
    return relay(log, request, body && JSON.stringify({ ...JSON.parse(body), before: undefined }));
  });
  const agent = await site.serveStdio(log.config({ url: basic.url }), ENV);
  await agent.child.announces(/cannot append a spent leaf.*--require-single-use/);
  const { receiptId } = await agent.call(REFUND, ARGS, site.approve(ARGS));
  const flags = against(HTTP_LOG_FILE, TRUST_WITH_LOG);
  await assertCheck(site, receiptFile(receiptId), flags, "failed", /no spent leaf/);
});
