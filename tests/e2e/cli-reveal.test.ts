import assert from "node:assert/strict";
import { chmodSync, statSync, symlinkSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { textResult } from "../../examples/lib/bare-server.ts";
import { TRUST } from "../../examples/lib/deployment.ts";
import { readReceipt, receiptFile } from "../../examples/lib/receipts.ts";
import { sha256 } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import {
  CAPTURE_ENV,
  capturing,
  type Rule,
  saltsFile,
  setAt,
  valueAt,
  WITH_CAPTURE_KEY,
  withheldPaths,
} from "./support/capture.ts";
import { Issuer } from "./support/issuer.ts";
import { failedNames, verifyJson } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const ISSUER = "--issuer-key=keys/gateway.pub";
const ENCRYPTED: Rule = { args: { mode: "encrypted", clear: ["amount"] } };
const OTHER_KEY = { CAPTURE_KEY: "0".repeat(64) };
const KEY = Buffer.from(CAPTURE_ENV.CAPTURE_KEY, "hex");
const SHORT_KEYID = sha256(KEY).toString("hex").slice(0, 12);

/** A site with one approved refund under `rule`. */
async function refundUnder(t: TestContext, rule: Rule, changes = {}) {
  const site = new TestSite(t);
  const agent = await site.serveStdio({ ...capturing({ "*": rule }), ...changes }, CAPTURE_ENV);
  const approval = site.approve(ARGS);
  const { receiptId: id } = await agent.call(REFUND, ARGS, approval);
  const reveal = (flags: string[] = [], env = CAPTURE_ENV, file = receiptFile(id)) =>
    site.cliWith(env, "reveal", file, WITH_CAPTURE_KEY, ISSUER, ...flags);
  /** The checks that fail when the disclosure must prove everything. */
  const prove = async (disclosure: string | object, file = receiptFile(id)) => {
    site.write("shown.json", disclosure);
    return failedNames(
      await verifyJson(site, file, [...TRUST, "--disclose=shown.json", "--require-proven"]),
    );
  };
  return { site, agent, approval, id, reveal, prove };
}

test("what reveal prints proves a receipt of any status to someone without the key", async (t) => {
  const facts = [
    { name: "customer", tool: "lookup", args: { id: "$args.customer_id" }, forTools: [REFUND] },
  ];
  const { site, agent, approval, id, reveal, prove } = await refundUnder(t, ENCRYPTED, { facts });
  const others = [
    await agent.call(REFUND, ARGS, approval),
    await agent.call(REFUND, ARGS),
    await agent.call("lookup", { id: "missing" }),
    await agent.call("throw", {}),
    await agent.call("echo", '{"big":9007199254740993,"text":"\\u202e\\u00e9"}'),
  ];
  for (const receiptId of [id, ...others.map((answer) => answer.receiptId)]) {
    const file = receiptFile(receiptId);
    const { code, stdout, stderr } = await reveal([], CAPTURE_ENV, file);
    assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
    const disclosure = JSON.parse(stdout);
    assert.equal(disclosure.receiptId, receiptId);
    for (const path of withheldPaths(readReceipt(site, receiptId))) {
      assert.equal(valueAt(disclosure, `${path}.$custody`), "disclosed", path);
    }
    assert.deepEqual(await prove(stdout, file), []);
    assert.deepEqual(await prove({ receiptId }, file), ["every check is proven"]);
  }
});

test("a disclosure holds just the withheld fields, and fails once edited", async (t) => {
  const { approval, reveal, prove } = await refundUnder(t, ENCRYPTED);
  const disclosure = JSON.parse((await reveal([], { CAPTURE_KEY: KEY.toString("base64") })).stdout);
  assert.deepEqual(disclosure.request.args.$rest.value, {
    customer_id: "cust_123",
    currency: "GBP",
  });
  assert.deepEqual(disclosure.approval.envelope.value, approval);
  disclosure.request.args.$rest.value.customer_id = "cust_789";
  assert.ok((await prove(disclosure)).includes("request args digest"));
});

test("deep arguments do not inflate their disclosure", async (t) => {
  const { agent, reveal, prove } = await refundUnder(t, ENCRYPTED);
  const args = `{"x":${"[".repeat(100)}${Array(5000).fill(0).join()}${"]".repeat(100)}}`;
  const file = receiptFile((await agent.call("echo", args)).receiptId);
  const { stdout } = await reveal([], CAPTURE_ENV, file);
  assert.ok(stdout.length < 5 * args.length, `${stdout.length} characters`);
  assert.deepEqual(await prove(stdout, file), []);
});

test("--out is readable by its owner alone, even if it existed, and is never a link", async (t) => {
  const { site, id, reveal, prove } = await refundUnder(t, ENCRYPTED);
  site.write("out.json", "x".repeat(100_000));
  chmodSync(site.path("out.json"), 0o644);
  assert.deepEqual(await reveal(["--out=out.json"]), {
    code: 0,
    stdout: `disclosure for receipt ${id} written to out.json; verify it with --disclose out.json.\n`,
    stderr: "",
  });
  assert.equal(statSync(site.path("out.json")).mode & 0o777, 0o600);
  assert.deepEqual(await prove(site.read("out.json")), []);

  site.write("target.txt", "untouched");
  symlinkSync("target.txt", site.path("link.json"));
  symlinkSync("absent.txt", site.path("dangling.json"));
  for (const link of ["link.json", "dangling.json"]) await reveal([`--out=${link}`]);
  assert.deepEqual([site.read("target.txt"), site.has("absent.txt")], ["untouched", false]);
});

test("--out does not write over a key", async (t) => {
  const { site, reveal } = await refundUnder(t, ENCRYPTED);
  assertError(await reveal(["--out=keys/gateway.key"]), /gateway\.key/);
  assert.equal(site.read("keys/gateway.key"), site.keys.gateway.privatePem);
});

test("hashed values are named, and their holder completes the salts into a proof", async (t) => {
  const rule: Rule = { args: { mode: "digest" }, result: { mode: "encrypted" } };
  const { site, approval, id, reveal, prove } = await refundUnder(t, rule);
  const note =
    /Not revealed, withheld without a value: request\.args\.\$rest, approval\.envelope; only the party that holds them can disclose them/;
  const plain = await reveal();
  assert.equal(plain.code, 0);
  assert.match(plain.stderr, note);
  assert.match(plain.stderr, /--include-salts/);
  assert.deepEqual(Object.keys(JSON.parse(plain.stdout)).sort(), ["execution", "receiptId"]);
  assert.match((await reveal(["--out=out.json"])).stdout, note);

  const disclosure = JSON.parse((await reveal(["--include-salts"])).stdout);
  const { salts } = JSON.parse(site.read(saltsFile(id)));
  assert.deepEqual(disclosure.request.args.$rest, {
    $custody: "disclosed",
    salt: salts['["request","args","$rest"]'],
  });
  assert.ok((await prove(disclosure)).includes("request args digest"));
  setAt(disclosure, "request.args.$rest.value", ARGS);
  setAt(disclosure, "approval.envelope.value", approval);
  assert.deepEqual(await prove(disclosure), []);
});

test("a receipt that is only hashed is proven from its salts and the parties' own copies", async (t) => {
  const { site, id, approval, prove } = await refundUnder(t, { args: { mode: "digest" } });
  assertError(await site.cli("reveal", receiptFile(id), ISSUER), /--capture-key-env/);
  const { code, stdout } = await site.cli("reveal", receiptFile(id), ISSUER, "--include-salts");
  assert.equal(code, 0);
  const disclosure = JSON.parse(stdout);
  setAt(disclosure, "request.args.$rest.value", ARGS);
  setAt(disclosure, "approval.envelope.value", approval);
  setAt(disclosure, "execution.result.$rest.value", JSON.parse(textResult(ARGS)));
  assert.deepEqual(await prove(disclosure), []);
});

test("the wrong issuer or the wrong key reveals nothing, and writes nothing", async (t) => {
  const { site, id, reveal } = await refundUnder(t, ENCRYPTED);
  assertError(
    await site.cliWith(
      CAPTURE_ENV,
      "reveal",
      receiptFile(id),
      WITH_CAPTURE_KEY,
      "--issuer-key=keys/log.pub",
    ),
    /reveal: the bundle is not signed by the issuer key given \(.+\); nothing is revealed/,
  );
  assertError(
    await reveal(["--out=out.json"], OTHER_KEY),
    RegExp(
      `reveal: nothing revealed; the values are encrypted under key ${SHORT_KEYID}…, not the one given`,
    ),
  );
  assertError(await reveal([], { CAPTURE_KEY: "short" }), /64 hex/);
  assertError(await reveal([], CAPTURE_ENV, "grant.json"), /./);
  assert.equal(site.has("out.json"), false);
});

test("a value under another key is noted, and one that belies its commitment is an error", async (t) => {
  const { site, id, reveal } = await refundUnder(t, ENCRYPTED);
  const issuer = new Issuer(site);
  const resign = (path: string, value: string) => {
    const draft = issuer.draft();
    Object.assign(draft.predicate, readReceipt(site, id));
    return reveal([], CAPTURE_ENV, issuer.issue(draft.set(path, value)));
  };
  const rekeyed = await resign("execution.result.$rest.keyid", "a".repeat(64));
  assert.equal(rekeyed.code, 0);
  assert.match(
    rekeyed.stderr,
    /Encrypted under key a{12}…, not the one given: execution\.result\.\$rest\./,
  );
  assert.deepEqual(Object.keys(JSON.parse(rekeyed.stdout)).sort(), [
    "approval",
    "receiptId",
    "request",
  ]);
  assertError(
    await resign("execution.result.$rest.sha256", "a".repeat(64)),
    /execution\.result\.\$rest/,
  );
});

test("a receipt that withholds nothing gives a disclosure of its id alone", async (t) => {
  const { id, reveal } = await refundUnder(t, { args: { mode: "clear" } });
  const { code, stdout } = await reveal();
  assert.deepEqual([code, JSON.parse(stdout)], [0, { receiptId: id }]);
});
