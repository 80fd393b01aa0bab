import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { LOG_ID, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import type { Envelope } from "../../examples/lib/envelope.ts";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { startService } from "../../examples/lib/service.ts";
import { GRANT_TYPE, Key, seal } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import {
  HTTP_LOG_FILE,
  keyDocument,
  LOG_ENV,
  LOG_KEYS_PATH,
  relay,
  serveDocuments,
  startHttpLog,
  startStub,
} from "./support/http.ts";
import { signHead } from "./support/issuer.ts";
import { leafHash } from "./support/merkle.ts";
import { failedNames } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const WITNESSED = "newer tree head countersigned by a witness";
const WITNESS_KEYS_PATH = "/.well-known/agent-custody-witness.json";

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
  assertError(await audit("short.jsonl", key), /short\.jsonl: the log has 1 leaf, not 2/);
  assertError(await audit("log.jsonl"), /--issuer-key or --log-key/);
});

/** Four receipts in an HTTP log, of which the first and third are audited. */
async function servedLog(t: TestContext) {
  const site = new TestSite(t);
  const log = await startHttpLog(site);
  const agent = await site.serveStdio(log.config(), LOG_ENV);
  const files: string[] = [];
  while (files.length < 4) files.push(receiptFile((await agent.call("echo", {})).receiptId));
  const witness = new Key();
  site.writeKey("witness", witness);
  const run = (flags: string[], newer = files[2]) =>
    site.cli("audit", `--older=${files[0]}`, `--newer=${newer}`, ...flags);
  return {
    site,
    log,
    witness,
    leaves: site.lines(HTTP_LOG_FILE).map((line) => leafHash(JSON.parse(line))),
    run,
    async failures(flags: string[], newer?: string) {
      const { code, stdout, stderr } = await run([...flags, "--json"], newer);
      const report = JSON.parse(stdout);
      assert.ok(report.checks, stderr);
      assert.equal(code, report.ok ? 0 : 1);
      return failedNames(report);
    },
    /** A witness record, whose head the log signed and `by` countersigned. */
    record(leaves: Buffer[], by = witness, logId = LOG_ID): { envelope: Envelope } {
      return { envelope: by.sign(signHead(leaves, site.keys.log, { log: logId })) };
    },
  };
}

test("audit takes keys and proof from --log-url, and a proof it cannot get is an error", async (t) => {
  const { site, log, run, failures } = await servedLog(t);
  assert.deepEqual(await failures([`--log-url=${log.url}`, `--log-id=${LOG_ID}`]), []);
  assert.deepEqual(await failures([`--log-url=${log.url}`, "--log-id=another"]), [
    "both tree heads name the expected log",
  ]);

  const keys = { [LOG_KEYS_PATH]: keyDocument(site.keys.log) };
  const proof = { oldSize: 1, newSize: 3, hashes: ["0".repeat(64)] };
  const lying = await serveDocuments(site, { ...keys, "/t/acme/consistency": proof });
  assert.deepEqual(await failures([`--log-url=${lying.url}/t/acme`]), [
    "newer log extends older log",
  ]);
  assert.deepEqual(lying.requests, [LOG_KEYS_PATH, "/t/acme/consistency?old=1&new=3"]);
  assertError(await run([`--log-url=${(await serveDocuments(site, keys)).url}`]), /404/);
  assertError(await run(["--log-key=keys/log.pub"]), /--log-url/);
});

test("an issuer cannot pose as a named log", async (t) => {
  const { site, log, leaves, failures } = await servedLog(t);
  site.write("posing.json", { envelope: signHead(leaves, site.keys.gateway, { log: LOG_ID }) });
  const flags = [`--log-url=${log.url}`, `--log-id=${LOG_ID}`, "--issuer-key=keys/gateway.pub"];
  assert.deepEqual(await failures(flags, "posing.json"), ["newer tree head signature"]);
});

test("an SDK's key counts only if it signed both heads", async (t) => {
  const { site, leaves, failures } = await servedLog(t);
  const sdk = new Key();
  site.writeKey("sdk", sdk);
  site.write("trust.json", { sdkKeys: ["keys/sdk.pub"], logKeys: ["keys/log.pub"] });
  site.write("own.json", { envelope: signHead(leaves, sdk, { log: LOG_ID }) });
  const flags = [`--log=${HTTP_LOG_FILE}`, "--trust=trust.json"];
  assert.deepEqual(await failures(flags, "own.json"), ["newer tree head signature"]);
  const own = await site.cliOrThrow("audit", "--older=own.json", "--newer=own.json", ...flags);
  assert.match(own, /newer tree head signature +\(SDK key /);
});

test("an issuer may witness a log, but not a head that it signed", async (t) => {
  const { site, log, leaves, record, run, failures } = await servedLog(t);
  const { gateway } = site.keys;
  const key = "keys/gateway.pub";
  const flags = [`--log-url=${log.url}`, `--issuer-key=${key}`, `--witness-key=${key}`];
  site.write("witnessed.json", record(leaves, gateway));
  assert.deepEqual(await failures(flags, "witnessed.json"), []);
  site.write("own.json", { envelope: signHead(leaves, gateway, { log: LOG_ID }) });
  assertError(await run(flags, "own.json"), /cannot also be their witness/);
  assert.deepEqual(await failures([...flags, "--witnessed=own.json"]), [WITNESSED]);
});

test("a treeHead of another type fails the audit", async (t) => {
  const { site, log, failures } = await servedLog(t);
  site.write("mistyped.json", { treeHead: seal(GRANT_TYPE, {}, [site.keys.log]) });
  assert.deepEqual(await failures([`--log-url=${log.url}`], "mistyped.json"), [
    "newer tree head signature",
  ]);
});

test("custody-verifier with --witness-key demands a countersigned head", async (t) => {
  const { site, leaves, record } = await servedLog(t);
  const flags = [...TRUST_WITH_LOG, "--witness-key=keys/witness.pub"];
  const { rpc } = await startService(site, "custody-verifier", flags);
  const older = jsonBytes(signHead(leaves, site.keys.log, { log: LOG_ID }));
  const audit = (newer?: Buffer, proof: Buffer[] = []) =>
    rpc.call("VerifierService/Audit", { older, newer, proof });
  assert.deepEqual(failedNames(await audit(older)), [WITNESSED]);
  assert.equal((await audit(jsonBytes(record(leaves).envelope))).ok, true);
  const invalid = { code: status.INVALID_ARGUMENT };
  await assert.rejects(audit(Buffer.from("{}")), invalid);
  await assert.rejects(audit(older, [Buffer.alloc(31)]), invalid);
});

test("a receipt is witnessed by a countersigned head of the same log that extends it", async (t) => {
  const { site, log, leaves, record, witness, run, failures } = await servedLog(t);
  for (const source of [
    [`--log-url=${log.url}`],
    [`--log=${HTTP_LOG_FILE}`, "--log-key=keys/log.pub"],
  ]) {
    const flags = [...source, "--witness-key=keys/witness.pub"];
    const given = (witnessed: object) => {
      site.write("witnessed.json", witnessed);
      return failures([...flags, "--witnessed=witnessed.json"]);
    };
    assert.deepEqual(await failures(flags), [WITNESSED]);
    assert.deepEqual(await given(record(leaves.slice(0, 3))), []);
    assert.deepEqual(await given(record(leaves)), []);
    assert.deepEqual(await failures(flags, "witnessed.json"), []);
    for (const [what, witnessed] of Object.entries({
      "an earlier head": record(leaves.slice(0, 2)),
      "another history": record(leaves.toReversed()),
      "another witness": record(leaves, new Key()),
      "another log": record(leaves, witness, "another"),
    })) {
      assert.deepEqual(await given(witnessed), [WITNESSED], what);
    }
    assertError(await run([...source, "--witness-key=keys/log.pub"]), /witness/);
    assertError(await run([...source, "--witnessed=witnessed.json"]), /--witness-key/);
  }
});

test("--witness-url supplies the witness's key, and its latest head for the log's tenant", async (t) => {
  const { site, log, leaves, record, witness, failures } = await servedLog(t);
  const { url } = await serveDocuments(site, {
    [WITNESS_KEYS_PATH]: keyDocument(witness),
    "/default/latest.json": record(leaves),
    "/acme/latest.json": record(leaves.toReversed()),
  });
  assert.deepEqual(await failures([`--log-url=${log.url}`, `--witness-url=${url}`]), []);
  const tenants = await startStub(site, (request, body) => {
    request.url = request.url?.replace("/t/acme", "");
    return relay(log, request, body);
  });
  assert.deepEqual(await failures([`--log-url=${tenants.url}/t/acme/`, `--witness-url=${url}`]), [
    WITNESSED,
  ]);
});
