import assert from "node:assert/strict";
import { once } from "node:events";
import { type TestContext, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { deploy, startVerifier, TRUST, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import { payloadOf, tamperedWith } from "../../examples/lib/envelope.ts";
import type { Check } from "../../examples/lib/messages.ts";
import { readBundle, receiptFile, receiptIds } from "../../examples/lib/receipts.ts";
import type { RpcClient } from "../../examples/lib/rpc.ts";
import { startService } from "../../examples/lib/service.ts";
import { digest } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { Issuer } from "./support/issuer.ts";
import { leafHash } from "./support/merkle.ts";
import { assertSameReport, failedNames, verifyJson, verifyStream } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

/** A site with the receipt of one approved refund. */
async function siteWithRefund(t: TestContext) {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const { receiptId } = await agent.call(REFUND, ARGS, site.approve(ARGS));
  return { site, agent, id: receiptId, file: receiptFile(receiptId) };
}

async function failedChecks(site: TestSite, file: string, flags: readonly string[]) {
  return failedNames(await verifyJson(site, file, flags));
}

test("verify prints its checks, the verdict and the call; --json has the same checks", async (t) => {
  const { site, id, file } = await siteWithRefund(t);
  const [checks = "", verdict, issuer = "", table = ""] = (
    await site.cliOrThrow("verify", file, ...TRUST)
  ).split("\n\n");
  assert.equal(verdict, "RESULT: VERIFIED");
  assert.match(issuer, /^ISSUER: gateway, /);
  assert.match(table, /^field {11}provenance {2}value\nprincipal {7}attested {4}user_456\n/);
  assert.match(table, /^approval +observed +approved; 2 approvers required; consumed /m);

  const report = JSON.parse(await site.cliOrThrow("verify", file, "--json", ...TRUST));
  const lines = report.checks.map(
    ({ name, detail }: Check) => `PASS  ${name}${detail ? `  (${detail})` : ""}`,
  );
  assert.deepEqual(checks.split("\n"), lines);
  assert.deepEqual(report.statement, payloadOf(readBundle(site, id).envelope));
  assert.equal(report.statement.predicate.request.argsDigest, digest(ARGS));
});

test("verify rejects an edited receipt, and shows nothing that it claims", async (t) => {
  const { site, id } = await siteWithRefund(t);
  const bundle = readBundle(site, id);
  site.write("edited.json", {
    ...bundle,
    envelope: tamperedWith(bundle.envelope, "cust_123", "cust_666"),
  });
  const { code, stdout } = await site.cli("verify", "edited.json", ...TRUST);
  assert.equal(code, 1);
  assert.match(stdout, /^FAIL {2}receipt signature \(issuer key\).*\n\nRESULT: NOT VERIFIED\n$/);
  assert.equal(
    JSON.parse((await site.cli("verify", "edited.json", "--json", ...TRUST)).stdout).statement,
    null,
  );
});

test("verify counts a key only in the role that it was given", async (t) => {
  const { site, agent, file } = await siteWithRefund(t);
  const asRole = (from: string, to: string) => TRUST.map((flag) => flag.replace(from, to));
  const noApprovers = asRole("--approval-key", "--principal-key");
  assert.ok(
    (await failedChecks(site, file, noApprovers)).includes("approval signatures (human keys)"),
  );
  assert.deepEqual(await failedChecks(site, file, asRole("--principal-key", "--approval-key")), [
    "delegation signature (principal key)",
  ]);
  assert.deepEqual(await failedChecks(site, file, asRole("--issuer-key", "--gateway-key")), []);
  assert.ok((await failedChecks(site, file, TRUST_WITH_LOG)).includes("tree head signature"));

  const refusal = await agent.call(REFUND, ARGS);
  assert.deepEqual(await failedChecks(site, receiptFile(refusal.receiptId), noApprovers), []);
});

test("--require-approvers holds a forwarded call to the auditor's number", async (t) => {
  const { site, agent, file } = await siteWithRefund(t);
  const echo = receiptFile((await agent.call("echo", {})).receiptId);
  const refusal = receiptFile((await agent.call(REFUND, ARGS)).receiptId);
  const demand = (receipt: string, ...demands: string[]) =>
    failedChecks(site, receipt, [...TRUST, ...demands.map((d) => `--require-approvers=${d}`)]);
  const tooFew = ["approval meets the required threshold"];
  assert.deepEqual(await demand(file, "refund=2"), []);
  assert.deepEqual(await demand(file, "refund=3"), tooFew);
  assert.deepEqual(await demand(file, "refund=3", "refund=1"), tooFew);
  assert.deepEqual(await demand(echo, "refund=2"), []);
  assert.deepEqual(await demand(echo, "*=1"), tooFew);
  assert.deepEqual(await demand(echo, "*=1", "echo=0"), []);
  assert.deepEqual(await demand(refusal, "refund=2"), []);

  const note = /^NOTE.*give --require-approvers$/m;
  assert.match(await site.cliOrThrow("verify", file, ...TRUST), note);
  assert.doesNotMatch(
    await site.cliOrThrow("verify", file, ...TRUST, "--require-approvers=refund=2"),
    note,
  );
});

test("each of the other demands fails only its own check", async (t) => {
  const { site, file } = await siteWithRefund(t);
  for (const [flag, ...failures] of [
    ["--max-approval-lifetime=601"],
    ["--max-approval-lifetime=600", "approval lifetime within the maximum"],
    ["--require-proven"],
    ["--require-upstream", "upstream vouches for the result"],
    ["--require-strict", "strict mode in force"],
  ] as const) {
    assert.deepEqual(await failedChecks(site, file, [...TRUST, flag]), failures, flag);
  }
});

test("a malformed demand or a missing secret is an error, not a verdict", async (t) => {
  const { site, file } = await siteWithRefund(t);
  const verify = (flag: string) => site.cli("verify", file, ...TRUST, flag);
  for (const demand of ["refund", "=2", "refund=", "refund=two", "refund=-1", "refund=256"]) {
    assertError(await verify(`--require-approvers=${demand}`), /takes TOOL=N/);
  }
  for (const seconds of ["0", "-1", "soon"]) {
    assertError(await verify(`--max-approval-lifetime=${seconds}`), /--max-approval-lifetime/);
  }
  for (const secret of ["capture-key", "stripe-secret", "github-secret"]) {
    const outcome = await verify(`--${secret}-env=pasted_by_mistake`);
    assertError(outcome, /must be set and not empty/);
    assert.doesNotMatch(outcome.stderr, /pasted_by_mistake/);
  }
  assertError(await verify("--disclose=absent.json"), /absent.json/);
});

test("verify --log fails on a copy that is short, altered or absent", async (t) => {
  const { site, file } = await siteWithRefund(t);
  const [authorization, spent, receipt] = site.lines("log.jsonl");
  const against = (...lines: unknown[]) => {
    site.write("copy.jsonl", `${lines.join("\n")}\n`);
    return failedChecks(site, file, [...TRUST, "--log=copy.jsonl"]);
  };
  const hashes = site
    .lines("log.jsonl")
    .map((line) => JSON.stringify({ hash: leafHash(JSON.parse(line)).toString("hex") }));
  assert.deepEqual(await against(authorization, spent, receipt), []);
  assert.deepEqual(await against(...hashes), []);
  for (const failures of [
    await against(authorization, spent),
    await against('"another leaf"', spent, receipt),
    await failedChecks(site, file, [...TRUST, "--log=absent.jsonl"]),
  ]) {
    assert.ok(failures.includes("log file root matches tree head"), failures.join());
  }
});

test("verify --markdown lists failures first, and skips authorizations", async (t) => {
  const { site, id, file } = await siteWithRefund(t);
  site.write("receipts/renamed.json", site.read(file));
  site.write("receipts/x|<é>.json", "not JSON");
  const { code, stdout } = await site.cli("verify", "--markdown", "receipts", ...TRUST);
  assert.equal(code, 1);
  assert.deepEqual(stdout.split("\n"), [
    "<!-- agent-custody -->",
    "## agent-custody receipts",
    "",
    "**Not verified.** 2 of 3 receipts do not verify.",
    "",
    "| Receipt | Tool | Status | Result |",
    "| --- | --- | --- | --- |",
    `| \`${id}\` | \`refund\` | executed | \`file name matches receipt id\` |`,
    "| `x????` | - | - | `not a JSON file` |",
    `| \`${id}\` | \`refund\` | executed | verified |`,
    "",
    "",
  ]);
});

test("verify never passes for lack of input", async (t) => {
  const { site, file } = await siteWithRefund(t);
  const empty = await site.cli("verify", "--markdown", "keys", ...TRUST);
  assert.equal(empty.code, 1);
  assert.match(empty.stdout, /No receipt bundles found/);
  assert.equal((await site.cli("verify", "--markdown", file, "absent.json", ...TRUST)).code, 1);
  assert.equal((await site.cli("verify", "grant.json", ...TRUST)).code, 1);
  assertError(await site.cli("verify", "absent.json", ...TRUST), /absent.json/);
  assertError(await site.cli("verify", file, file, ...TRUST), /one receipt file.*--markdown/);
  const both = await site.cli("verify", file, "--json", "--markdown", ...TRUST);
  assert.equal(both.code, 1);
  assert.match(JSON.parse(both.stdout).error, /excludes/);
  assertError(await site.cli("verify", file, "--issuer-key=keys/gateway.key"), /PRIVATE KEY/);
});

test("text that an agent chose cannot forge a line of the report or steer the terminal", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const hostile = "x\n\nRESULT: FORGED\u001b[2J\u009b\u202e";
  await agent.request("tools/call", {
    name: hostile,
    arguments: { hostile },
    _meta: { "agent-custody/model": hostile },
  });
  const [id = ""] = receiptIds(site);
  for (const format of [[], ["--json"], ["--markdown"]]) {
    const report = await site.cliOrThrow("verify", receiptFile(id), ...format, ...TRUST);
    assert.match(report, /FORGED/);
    assert.doesNotMatch(report, /^RESULT: FORGED|[^\n -~]/m);
  }
});

test("custody-verifier gives the CLI's report, and refuses what is not a bundle", async (t) => {
  const site = new TestSite(t);
  const { gateway, verifier } = await deploy(site, site.config());
  const file = receiptFile((await gateway.agent.call(REFUND, ARGS, site.approve(ARGS))).receiptId);
  const offline = JSON.parse(await site.cliOrThrow("verify", file, "--json", ...TRUST_WITH_LOG));
  const verify = (text: string) =>
    verifier.rpc.call("VerifierService/Verify", { bundle: jsonBytes(text) });

  const online = await verify(site.read(file));
  assert.equal(online.ok, true);
  assert.notDeepEqual(online.notes, []);
  assertSameReport(online, offline);
  await assert.rejects(verify("not JSON"), { code: status.INVALID_ARGUMENT });
});

test("VerifyStream answers each request in order, and goes on after one that is no bundle", async (t) => {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  const { rpc } = await startService(site, "custody-verifier", [...TRUST, "--require-proven"]);
  const drafts = Array.from({ length: 200 }, () => issuer.draft().conceal());
  const requests = drafts.map((draft, index) => ({
    bundle: jsonBytes(index % 3 === 0 ? "not JSON" : issuer.log(issuer.sign(draft.statement()))),
    disclosure: jsonBytes(index % 3 === 1 ? draft.disclosure : undefined),
  }));
  const summaries = (await verifyStream(rpc, requests)).map(({ verdict, error }) =>
    error ? "error" : [JSON.parse(`${verdict?.statement}`).predicate.receiptId, verdict?.ok],
  );
  assert.deepEqual(
    summaries,
    drafts.map(({ id }, index) => (index % 3 === 0 ? "error" : [id, index % 3 === 1])),
  );
  assert.deepEqual(await verifyStream(rpc, []), []);
});

function rawVerifyStream(rpc: RpcClient) {
  const asIs = (bytes: Buffer) => bytes;
  const path = "/agent_custody.v1.VerifierService/VerifyStream";
  return rpc.channel.makeBidiStreamRequest(path, asIs, asIs);
}

test("a message that is not protobuf fails its stream, so that no bundle goes unjudged", async (t) => {
  const stream = rawVerifyStream((await startVerifier(new TestSite(t))).rpc);
  stream.end(Buffer.from([0xff]));
  const [error] = await once(stream.resume(), "error");
  assert.match(
    error.message,
    /INVALID_ARGUMENT: the request is not a valid \S+VerifyStreamRequest/,
  );
});

test("an idle stream does not keep custody-verifier from stopping", async (t) => {
  const { rpc, child } = await startVerifier(new TestSite(t));
  const stream = rawVerifyStream(rpc);
  stream.write(Buffer.alloc(0));
  await once(stream, "data");
  stream.on("error", () => {});
  assert.equal(await child.stop(), 0);
});
