import assert from "node:assert/strict";
import { createDecipheriv } from "node:crypto";
import { statSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { textResult } from "../../examples/lib/bare-server.ts";
import { approvalsConfig, type Config, TRUST } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { type Receipt, readReceipt, receiptFile } from "../../examples/lib/receipts.ts";
import { canonical, digest, sha256 } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import {
  CAPTURE_ENV,
  capturing,
  type Rule,
  saltedDigest,
  saltsFile,
  valueAt,
  WITH_CAPTURE_KEY,
  withheldPaths,
} from "./support/capture.ts";
import { committedNames, failedNames, outcomeOf, verifyJson } from "./support/reports.ts";
import { ARGS, assertAnswer, assertError, TestSite, TOOLS } from "./support/site.ts";

const DIGEST = { mode: "digest" } as const;
const ENCRYPTED = { mode: "encrypted" } as const;
const CLEAR = { mode: "clear" } as const;
const SIGNATURES = "approval signatures (human keys)";

async function serve(site: TestSite, rules: Record<string, Rule>, changes: Config = {}) {
  const agent = await site.serveStdio({ ...capturing(rules), ...changes }, CAPTURE_ENV);
  return {
    site,
    agent,
    /** Makes a call, and returns its receipt. */
    call: async (tool: string, args: object, approval?: object) =>
      readReceipt(site, (await agent.call(tool, args, approval)).receiptId),
    verify: ({ receiptId }: Receipt, ...flags: string[]) =>
      verifyJson(site, receiptFile(receiptId), [...TRUST, ...flags], CAPTURE_ENV),
  };
}

function under(t: TestContext, rule: Rule, changes?: Config) {
  return serve(new TestSite(t), { "*": rule }, changes);
}

function authorizationOf({ authorization }: Receipt): Receipt {
  assert.ok(authorization);
  return payloadOf<{ predicate: Receipt }>(authorization.envelope).predicate;
}

test("policy, upstream and agent see the real values", async (t) => {
  const site = new TestSite(t);
  site.write(
    "policy.cedar",
    "permit (principal, action, resource) when { context.args.amount < 3000 };",
  );
  const { agent } = await serve(site, { "*": { args: DIGEST } });
  assert.match((await agent.call("echo", ARGS)).raw, /cust_123/);
  assertAnswer(await agent.call("echo", { amount: 3000 }), "denied", /^no permit policy matched$/);
  assert.deepEqual(
    site.forwarded().map((call) => call.arguments),
    [ARGS],
  );
});

test("a digest rule keeps the listed fields, and commits to the rest under a private salt", async (t) => {
  const { site, call } = await under(t, { args: { ...DIGEST, clear: ["amount", "$rest"] } });
  const args = { ...ARGS, $rest: "a real field" };
  const receipt = await call("echo", args);
  assert.deepEqual(withheldPaths(receipt), ["execution.result.$rest", "request.args.$rest"]);

  const file = saltsFile(receipt.receiptId);
  const { receiptId, salts } = JSON.parse(site.read(file));
  const salt = Buffer.from(salts['["request","args","$rest"]'], "hex");
  const { amount, ...rest } = args;
  assert.deepEqual([receiptId, salt.length], [receipt.receiptId, 16]);
  assert.deepEqual(receipt.request.args, {
    amount,
    $rest: { $custody: "withheld", sha256: saltedDigest(rest, salt) },
  });
  assert.equal(receipt.request.argsDigest, saltedDigest(args, sha256(salt)));
  const modeOf = (name: string) => statSync(site.path(name)).mode & 0o777;
  assert.deepEqual([modeOf("receipts/salts"), modeOf(file)], [0o700, 0o600]);
  assert.notEqual((await call("echo", args)).request.argsDigest, receipt.request.argsDigest);
});

test("an encrypted value opens with plain AES-256-GCM, bound to its path and receipt", async (t) => {
  const { site, call } = await under(t, { args: ENCRYPTED });
  const receipt = await call("echo", ARGS);
  const {
    iv = "",
    ciphertext = "",
    tag = "",
    ...rest
  } = receipt.request.args.$rest as Record<string, string>;
  const key = Buffer.from(CAPTURE_ENV.CAPTURE_KEY, "hex");
  const decipher = createDecipheriv("aes-256-gcm", key, Buffer.from(iv, "base64"))
    .setAAD(
      Buffer.from(canonical({ path: ["request", "args", "$rest"], receiptId: receipt.receiptId })),
    )
    .setAuthTag(Buffer.from(tag, "base64"));
  const { salt, value } = JSON.parse(
    decipher.update(ciphertext, "base64", "utf8") + decipher.final("utf8"),
  );
  assert.deepEqual(value, ARGS);
  assert.deepEqual(rest, {
    $custody: "encrypted",
    alg: "A256GCM",
    keyid: sha256(key).toString("hex"),
    sha256: saltedDigest(ARGS, Buffer.from(salt, "hex")),
  });
  assert.equal(site.has(saltsFile(receipt.receiptId)), false);
});

test('a tool\'s rule replaces "*", and a side that is not set takes the strongest mode', async (t) => {
  const { call } = await serve(new TestSite(t), {
    "*": { args: DIGEST },
    echo: { args: CLEAR },
    lookup: { args: DIGEST, facts: ENCRYPTED },
  });
  const open = await call("echo", ARGS);
  assert.deepEqual([open.capture, open.request.argsDigest], [undefined, digest(ARGS)]);
  const mixed = await call("lookup", { id: "a" });
  assert.equal(mixed.capture?.mode, "encrypted");
  assert.equal(valueAt(mixed, "request.args.$rest.$custody"), "withheld");
  assert.equal(valueAt(mixed, "execution.result.$rest.$custody"), "encrypted");
});

test("isError always shows, _meta never does, and a delivery keeps only its own members", async (t) => {
  const delivery = {
    provider: "github-delivery",
    rawBody: "{}",
    signature: "s",
    bind: "b",
    deliveryId: "d",
  };
  const _meta = { "agent-custody/upstream-signature": { ...delivery, extra: "unlisted" } };
  const args = { result: textResult("no", { isError: true, _meta }) };
  const parts = ["bind", "deliveryId", "rawBody", "signature"].map(
    (part) => `execution.upstream.${part}`,
  );
  for (const [result, path] of [
    [{ ...DIGEST, clear: ["_meta"] }, "execution.result.$rest"],
    [CLEAR, "execution.result._meta"],
  ] as [Rule["result"], string][]) {
    const { call, verify } = await under(t, { args: CLEAR, facts: DIGEST, result });
    const receipt = await call("verbatim", args);
    assert.deepEqual(withheldPaths(receipt), [path, ...parts]);
    assert.equal(receipt.execution.result?.isError, true);
    assert.deepEqual(
      Object.keys(receipt.execution.upstream ?? {}).sort(),
      Object.keys(delivery).sort(),
    );
    assert.deepEqual(failedNames(await verify(receipt)), []);
  }
});

test("a fact's argument shows only if it is a constant, or copies a listed argument", async (t) => {
  const args = { id: "$args.customer_id", amount: "$args.amount", region: "eu" };
  const { call, verify } = await under(
    t,
    { args: { ...ENCRYPTED, clear: ["amount"] }, facts: { ...ENCRYPTED, clear: ["verified"] } },
    { facts: [{ name: "customer", tool: "lookup", args, forTools: ["echo"] }] },
  );
  const receipt = await call("echo", ARGS);
  assert.deepEqual(
    withheldPaths(receipt).filter((path) => path.startsWith("facts")),
    ["facts.customer.args.id", "facts.customer.resultDigest", "facts.customer.value.$rest"],
  );
  assert.equal(valueAt(receipt, "facts.customer.value.verified"), true);
  assert.deepEqual(failedNames(await verify(receipt, WITH_CAPTURE_KEY, "--require-proven")), []);
});

test("arguments that imitate a commitment are only data", async (t) => {
  const { call, verify } = await under(t, { args: { ...ENCRYPTED, clear: ["shown"] } });
  const imitation = { $custody: "withheld", sha256: digest("") };
  const receipt = await call("echo", { shown: imitation, $rest: imitation, ...imitation });
  assert.deepEqual(failedNames(await verify(receipt, WITH_CAPTURE_KEY, "--require-proven")), []);
});

test("an approval is withheld with the arguments, as one commitment that the authorization shares", async (t) => {
  const { site, call, verify } = await under(t, { args: { ...ENCRYPTED, clear: ["amount"] } });
  const receipt = await call(REFUND, ARGS, site.approve(ARGS));
  const authorization = authorizationOf(receipt);
  assert.ok(receipt.approval);
  const { envelope, checkedAt, consumedAt, ...observed } = receipt.approval;
  assert.equal(valueAt(receipt, "approval.envelope.$custody"), "encrypted");
  assert.deepEqual(
    [authorization.approval?.envelope, authorization.request],
    [envelope, receipt.request],
  );
  const first = authorization.capture?.withheld ?? [];
  assert.deepEqual(receipt.capture?.withheld.slice(0, first.length), first);
  assert.equal(checkedAt, consumedAt);
  assert.deepEqual(observed, {
    status: "approved",
    requiredApprovers: 2,
    approverKeyids: [site.keys.approver.id, site.keys["second-approver"].id],
    fields: { beneficiary: "customer_id" },
    provenance: "observed",
  });

  const closed = await verify(receipt);
  assert.deepEqual(failedNames(closed), []);
  assert.ok(committedNames(closed).includes(SIGNATURES));
  const demands = ["--require-proven", "--require-approvers=refund=2"];
  assert.deepEqual(failedNames(await verify(receipt, WITH_CAPTURE_KEY, ...demands)), []);
});

for (const [when, rule, args] of [
  ["only the result is private", { args: CLEAR, result: DIGEST }, ARGS],
  ["every argument is listed", { args: { ...DIGEST, clear: Object.keys(ARGS) } }, ARGS],
  ["the call has no arguments", { args: DIGEST }, {}],
] as [string, Rule, Record<string, unknown>][]) {
  test(`an accepted approval shows when ${when}, but a rejected one does not`, async (t) => {
    const { site, call, verify } = await under(t, rule);
    const approval = site.approve(args);
    const ran = await call(REFUND, args, approval);
    assert.deepEqual(
      [ran.approval?.envelope, authorizationOf(ran).approval?.envelope],
      [approval, approval],
    );
    assert.equal(outcomeOf(await verify(ran), SIGNATURES), "proven");

    const rejected = await call(REFUND, args, site.approve({ ...ARGS, customer_id: "cust_789" }));
    assert.deepEqual(withheldPaths(rejected), [
      "approval.envelope",
      "approval.reason",
      "execution.reason",
      "policy.errors",
    ]);

    // A replay is refused before it has an authorization, which would have shown its approval.
    const replay = await call(REFUND, args, approval);
    assert.deepEqual(withheldPaths(replay), [
      "approval.envelope",
      "approval.reason",
      "execution.reason",
    ]);
    await site.assertVerified(3);
  });
}

test("an approval takes the arguments' mode, so the key does not open a hashed one", async (t) => {
  const { site, call, verify } = await under(t, { args: DIGEST, result: ENCRYPTED });
  const receipt = await call(REFUND, ARGS, site.approve(ARGS));
  assert.equal(valueAt(receipt, "approval.envelope.$custody"), "withheld");
  assert.equal(outcomeOf(await verify(receipt, WITH_CAPTURE_KEY), SIGNATURES), "committed");
});

test("an untrusted approval is left out, not committed to", async (t) => {
  const { site, call } = await under(t, { args: DIGEST });
  const { approval } = await call(REFUND, ARGS, site.approve(ARGS, {}, [site.keys.principal]));
  assert.deepEqual([approval?.status, approval?.envelope], ["denied", undefined]);
});

test("a tool that no upstream offers is masked, its approval withheld, and the receipt verifies", async (t) => {
  const site = new TestSite(t);
  site.write("grant.json", site.signGrant({ scopes: [...TOOLS, "ghost"] }));
  const { call, verify } = await serve(
    site,
    { "*": { args: CLEAR, result: ENCRYPTED } },
    { approvals: approvalsConfig([{ tool: "*" }]) },
  );
  const receipt = await call("ghost", {}, site.approve({}, { tool: "ghost" }));
  assert.equal(receipt.tool.name, "(unknown tool)");
  assert.ok(withheldPaths(receipt).includes("approval.envelope"));
  assert.deepEqual(site.forwarded(), []);
  assert.deepEqual(failedNames(await verify(receipt)), []);
  assert.deepEqual(failedNames(await verify(receipt, WITH_CAPTURE_KEY, "--require-proven")), []);
});

test("the gateway does not start on a capture rule that might not withhold what was meant", async (t) => {
  const site = new TestSite(t);
  const encrypted = capturing({ "*": { args: ENCRYPTED } });
  const cases: [Config, RegExp, key?: string][] = [
    [{ capture: { refnud: { args: DIGEST } } }, /capture.*"refnud".*no upstream offers.*"refund"/],
    [{ capture: { "ref*": { args: DIGEST } } }, /ref\*/],
    [{ capture: { echo: { arg: DIGEST } } }, /unknown key "capture.echo.arg".*"args"/],
    [{ capture: { echo: { args: { mode: "hashed" } } } }, /capture.echo.args.mode/],
    [{ capture: { echo: { args: { clear: ["amount"] } } } }, /capture.echo.args.mode/],
    [{ capture: { echo: { args: { ...DIGEST, clear: "amount" } } } }, /capture.echo.args.clear/],
    [{ ...encrypted, captureKeyEnv: undefined }, /captureKeyEnv/],
    [encrypted, /captureKeyEnv|CAPTURE_KEY/, ""],
    [encrypted, /64 hex/, "much-too-short"],
  ];
  for (const [changes, message, CAPTURE_KEY = ""] of cases) {
    site.write("gateway.json", site.config(changes));
    const outcome = await site.cliWith({ CAPTURE_KEY }, "gateway", "--config=gateway.json");
    assertError(outcome, message);
    assert.doesNotMatch(outcome.stderr, /much-too-short/);
  }
});

test("the upstream does not inherit the capture key", async (t) => {
  const { agent } = await under(t, { args: ENCRYPTED });
  const answer = await agent.call("environment", {});
  assertAnswer(answer, "executed");
  assert.equal(answer.raw.includes(CAPTURE_ENV.CAPTURE_KEY), false);
});
