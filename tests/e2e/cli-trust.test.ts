// Where the commands get their keys: a trust file, or a log's key document.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { LOG_ID, TRUST } from "../../examples/lib/deployment.ts";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { startService } from "../../examples/lib/service.ts";
import { Key } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { CAPTURE_ENV, capturing } from "./support/capture.ts";
import {
  beyondLoopback,
  keyDocument,
  LOG_ENV,
  LOG_KEYS_PATH,
  type Reply,
  serveDocuments,
  startHttpLog,
  startStub,
} from "./support/http.ts";
import { Issuer, SECRETS, textOf } from "./support/issuer.ts";
import { assertSameReport, failedNames, verifyJson } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const KEYS = {
  issuerKeys: ["../keys/gateway.pub"],
  principalKeys: ["../keys/principal.pub"],
  approvalKeys: ["../keys/approver.pub", "../keys/second-approver.pub"],
};
const HEADS = ["authorization tree head signature", "tree head signature"];

/** Writes a trust file away from the working directory, and returns its flag. */
function trustFile(site: TestSite, changes: object = {}): string {
  site.write("auditor/trust.json", { ...KEYS, ...changes });
  return "--trust=auditor/trust.json";
}

async function refundAt(site: TestSite, changes = {}): Promise<string> {
  const agent = await site.serveStdio(changes, { ...CAPTURE_ENV, ...LOG_ENV });
  return receiptFile((await agent.call(REFUND, ARGS, site.approve(ARGS))).receiptId);
}

test("one trust file serves verify, export, audit, reveal and custody-verifier", async (t) => {
  const site = new TestSite(t);
  const file = await refundAt(site, capturing({ "*": { args: { mode: "encrypted" } } }));
  const trust = trustFile(site, {
    log: "../log.jsonl",
    captureKeyEnv: "CAPTURE_KEY",
    requireProven: true,
  });
  const report = await verifyJson(site, file, [trust], CAPTURE_ENV);
  const flags = [...TRUST, "--log=log.jsonl", "--capture-key-env=CAPTURE_KEY", "--require-proven"];
  assert.equal(report.ok, true);
  assert.deepEqual(report, await verifyJson(site, file, flags, CAPTURE_ENV));
  for (const command of [
    ["verify", "--markdown", "receipts"],
    ["export", "--receipts=receipts", "--out=public"],
    ["audit", `--older=${file}`, `--newer=${file}`],
    ["reveal", file],
  ]) {
    const { code, stdout, stderr } = await site.cliWith(CAPTURE_ENV, ...command, trust);
    assert.equal(code, 0, `${command[0]}: ${stdout}${stderr}`);
  }
  const { rpc } = await startService(site, "custody-verifier", [trust], { env: CAPTURE_ENV });
  site.remove("log.jsonl");
  assertSameReport(
    await rpc.call("VerifierService/Verify", { bundle: jsonBytes(site.read(file)) }),
    report,
  );
});

test("each key of a trust file does what its flag does", async (t) => {
  const site = new TestSite(t);
  const refund = await refundAt(site);
  const issuer = new Issuer(site);
  const attested = issuer.issue(issuer.draft().attestedBy(site.keys.log));
  const [stripe = "", github = ""] = (["stripe-webhook", "github-delivery"] as const).map(
    (provider) =>
      issuer.issue(
        issuer
          .draft()
          .set("execution.result", textOf("re_12"))
          .delivered(provider, { id: "re_1" }, "id"),
      ),
  );
  const vouches = "upstream vouches for the result";
  const cases: [changes: object, file: string, failures: string[]][] = [
    [{ requireStrict: true }, refund, ["strict mode in force"]],
    [{ requireStrict: false }, refund, []],
    [{ requireUpstream: true }, refund, [vouches]],
    [{ requireApprovers: { refund: 3 } }, refund, ["approval meets the required threshold"]],
    [{ maxApprovalLifetime: 600 }, refund, ["approval lifetime within the maximum"]],
    [{ requireProven: true }, issuer.issue(issuer.draft().conceal()), ["every check is proven"]],
    [{ logKeys: ["../keys/log.pub"], logId: LOG_ID }, refund, HEADS],
    [
      { issuerKeys: undefined, sdkKeys: KEYS.issuerKeys },
      attested,
      ["issuer key may claim this kind"],
    ],
    [{ upstreamKeys: ["../keys/log.pub"], requireUpstream: true }, attested, []],
    [{ toolKeys: { echo: ["../keys/log.pub"] }, requireUpstream: true }, attested, []],
    [{ toolKeys: { refund: ["../keys/log.pub"] } }, refund, [vouches]],
    [{ stripeSecretEnv: "WEBHOOK_SECRET", requireUpstream: true }, stripe, []],
    [
      { githubSecretEnv: "WEBHOOK_SECRET", requireWholeBinding: true },
      github,
      ["upstream signature (provider secret)"],
    ],
  ];
  for (const [changes, file, failures] of cases) {
    const report = await verifyJson(site, file, [trustFile(site, changes)], SECRETS);
    assert.deepEqual(failedNames(report), failures, JSON.stringify(changes));
  }
  const witnessed = trustFile(site, { log: "../log.jsonl", witnessKeys: ["../keys/log.pub"] });
  const { stdout } = await site.cli("audit", `--older=${refund}`, `--newer=${refund}`, witnessed);
  assert.match(stdout, /^FAIL {2}newer tree head countersigned by a witness/m);
});

test("flags add to a trust file's lists and replace its single values", async (t) => {
  const site = new TestSite(t);
  const file = await refundAt(site);
  const trust = trustFile(site, { approvalKeys: ["../keys/approver.pub"], maxApprovalLifetime: 1 });
  const flags = [trust, "--approval-key=keys/second-approver.pub", "--max-approval-lifetime=900"];
  assert.equal((await verifyJson(site, file, [trust])).ok, false);
  assert.equal((await verifyJson(site, file, flags)).ok, true);
});

test("a trust file that is not understood is an error, never a lower bar", async (t) => {
  const site = new TestSite(t);
  const file = await refundAt(site);
  for (const [changes, message] of [
    [{ requireProvn: true }, /unknown key "requireProvn".*"requireProven"/],
    [{ requireProven: "yes" }, /requireProven/],
    [{ requireApprovers: { refund: "2" } }, /requireApprovers/],
    [{ maxApprovalLifetime: 0 }, /maxApprovalLifetime/],
    [{ toolKeys: { echo: "../keys/log.pub" } }, /toolKeys/],
    [{ logKeys: ["absent.pub"] }, /auditor\/absent.pub/],
    [{ issuerKeys: undefined }, /--issuer-key/],
  ] as const) {
    assertError(await site.cli("verify", file, trustFile(site, changes)), message);
  }
  assertError(await site.cli("verify", file, "--trust=absent.json"), /absent.json/);
  assertError(await site.cli("verify", file, ...TRUST, "--tool-key=keys/log.pub"), /TOOL=PUB/);
});

test("custody-verifier refuses to fetch keys", async (t) => {
  const site = new TestSite(t);
  const stub = await startStub(site, () => undefined);
  await assert.rejects(
    startService(site, "custody-verifier", [trustFile(site, { logUrl: stub.url })]),
    /logUrl/,
  );
  assert.deepEqual(stub.requests, []);
});

async function loggedRefund(t: TestContext) {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const file = await refundAt(site, log.config());
  const verify = (...flags: string[]) => verifyJson(site, file, [...TRUST, ...flags]);
  return { site, log, file, verify, pin: `--log-keyid=${site.keys.log.id}` };
}

test("--log-url supplies the log's keys, and the report names them unless they are pinned", async (t) => {
  const { site, log, file, verify, pin } = await loggedRefund(t);
  const named = RegExp(site.keys.log.id.slice(0, 12));
  assert.deepEqual(failedNames(await verify()), HEADS);
  const unpinned = await verify(`--log-url=${log.url}/t/acme/`, `--log-id=${LOG_ID}`);
  assert.equal(unpinned.ok, true);
  assert.match(unpinned.notes.join("\n"), named);
  const pinned = await verify(`--log-url=${log.url}`, pin);
  assert.equal(pinned.ok, true);
  assert.doesNotMatch(pinned.notes.join("\n"), named);
  const trust = trustFile(site, { logUrl: log.url, logKeyids: [site.keys.log.id] });
  assert.deepEqual(await verifyJson(site, file, [trust]), pinned);
});

test("a host that serves another key today cannot vouch for a head once keys are pinned", async (t) => {
  const { site, file, verify } = await loggedRefund(t);
  const expected = new Key();
  const host = await serveDocuments(site, {
    [LOG_KEYS_PATH]: keyDocument(site.keys.log, expected),
  });
  const flags = [`--log-url=${host.url}`, `--log-keyid=${expected.id}`];
  assert.deepEqual(failedNames(await verify(...flags)), HEADS);
  assert.equal((await verify(...flags, "--log-key=keys/log.pub")).ok, true);
  assert.deepEqual(host.requests, [LOG_KEYS_PATH, LOG_KEYS_PATH]);
  assertError(
    await site.cli("verify", file, ...TRUST, `--log-url=${host.url}`, "--log-keyid=abc"),
    /64 hex/,
  );
});

test("a key document that is missing, empty, mislabelled or moved is an error", async (t) => {
  const { site, file } = await loggedRefund(t);
  const honest = await serveDocuments(site, { [LOG_KEYS_PATH]: keyDocument(site.keys.log) });
  const replies: Reply[] = [
    { status: 404 },
    { body: "not JSON" },
    { body: keyDocument() },
    { body: keyDocument({ id: site.keys.log.id, publicPem: new Key().publicPem }) },
    { status: 302, headers: { location: honest.url + LOG_KEYS_PATH } },
  ];
  for (const reply of replies) {
    const { url } = await startStub(site, () => reply);
    assertError(await site.cli("verify", file, ...TRUST, `--log-url=${url}`), /127\.0\.0\.1/);
  }
  assert.deepEqual(honest.requests, []);
});

test("unpinned keys are not fetched over plain HTTP beyond loopback", async (t) => {
  const { site, file, verify, pin } = await loggedRefund(t);
  const host = await serveDocuments(site, { [LOG_KEYS_PATH]: keyDocument(site.keys.log) });
  const flag = `--log-url=${beyondLoopback(host)}`;
  assertError(await site.cli("verify", file, ...TRUST, flag), /--log-keyid/);
  assert.deepEqual(host.requests, []);
  assert.equal((await verify(flag, pin)).ok, true);
});

test("with --json, an error is JSON too, and has no checks", async (t) => {
  const site = new TestSite(t);
  for (const args of [
    ["verify", "absent.json", ...TRUST],
    ["verify", "grant.json", "--no-such-flag"],
    ["audit", "--older=absent.json"],
    ["verify-perathos", "absent.jsonl"],
  ]) {
    const { code, stdout, stderr } = await site.cli(...args, "--json");
    const { error, ...rest } = JSON.parse(stdout);
    assert.deepEqual([code, rest], [1, { ok: false }]);
    assert.ok(error && stderr.includes(`error: ${error}`), stderr);
  }
});
