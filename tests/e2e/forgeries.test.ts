// Receipts from an issuer who holds a trusted key and lies with it. The lies about approvals and
// logs are in core/verify/verifier_test.cc.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { type TestContext, test } from "node:test";
import { TRUST } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { canonical, GRANT_TYPE, Key, seal } from "../../examples/lib/signing.ts";
import { setAt } from "./support/capture.ts";
import { type Draft, Issuer, SECRETS, textOf } from "./support/issuer.ts";
import { failedNames, outcomeOf, verifyJson } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const LABELS = "statement is labelled correctly";
const VOUCHES = "upstream vouches for the result";
const DELIVERY = "upstream signature (provider secret)";
const GITHUB = "--github-secret-env=WEBHOOK_SECRET";

function setUp(t: TestContext) {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  const report = (file: string, ...flags: string[]) =>
    verifyJson(site, file, [...TRUST, ...flags], SECRETS);
  return {
    site,
    issuer,
    report,
    failures: async (draft: Draft, ...flags: string[]) =>
      failedNames(await report(issuer.issue(draft), ...flags)),
    /** Writes the draft's disclosure, and returns the flag for it. */
    disclose({ disclosure }: Draft) {
      site.write("disclosure.json", disclosure);
      return "--disclose=disclosure.json";
    },
    newKey(name: string) {
      const key = new Key();
      site.writeKey(name, key);
      return key;
    },
  };
}

test("while the issuer tells the truth, its receipts verify", async (t) => {
  const { issuer, failures, disclose } = setUp(t);
  for (const draft of [
    issuer.draft(),
    issuer.draft("sdk"),
    issuer.draft().conceal(),
    issuer.authorize(issuer.draft()),
    issuer.reconciliation("paid"),
  ]) {
    assert.deepEqual(await failures(draft, disclose(draft), "--require-proven"), []);
  }
});

test("the withheld rest of the arguments must be an object with other fields", async (t) => {
  const { issuer, failures, disclose } = setUp(t);
  for (const rest of [{}, "text", [1], { amount: 2500 }]) {
    const draft = issuer.draft().split("request.args", Object.keys(ARGS), rest);
    assert.deepEqual(
      await failures(draft, disclose(draft)),
      ["request args digest"],
      canonical(rest),
    );
  }
});

test("a commitment cannot carry members that would read as the value", async (t) => {
  const { issuer, failures, disclose } = setUp(t);
  const draft = issuer.draft().withFact({}, { balance: 0 }).withhold("facts.record.value");
  assert.deepEqual(await failures(draft), []);
  draft.set("facts.record.value.balance", 100);
  for (const flags of [[], [disclose(draft)]]) {
    assert.deepEqual(await failures(draft, ...flags), ["fact record value"]);
  }
});

test("--require-approvers is not met while an argument is withheld", async (t) => {
  const { site, issuer, report, failures, disclose } = setUp(t);
  const draft = issuer.draft().set("tool.name", "refund");
  const [envelope, time] = [site.approve(ARGS), new Date().toISOString()];
  draft.set("timestamp", time).split("request.args", ["customer_id", "amount"]);
  draft.set("approval", {
    envelope,
    requiredApprovers: 2,
    fields: { beneficiary: "customer_id" },
    status: "approved",
    approverKeyids: envelope.signatures.map(({ keyid }) => keyid),
    checkedAt: time,
    consumedAt: time,
    provenance: "observed",
  });
  const { ok, notes } = await report(issuer.issue(draft));
  assert.equal(ok, true);
  assert.match(notes.join("\n"), /^not checked: .*--require-single-use/m);
  const bar = "--require-approvers=refund=2";
  assert.deepEqual(await failures(draft, bar), ["approval meets the required threshold"]);
  assert.deepEqual(await failures(draft, bar, disclose(draft)), []);
});

test("a call that was refused cannot be reconciled as paid", async (t) => {
  const { issuer, failures } = setUp(t);
  const draft = issuer.reconciliation("paid");
  const original = issuer
    .draft()
    .set("timestamp", draft.get("timestamp"))
    .set("policy.decision", "deny")
    .set("execution", { status: "denied", reason: "no", provenance: "observed" });
  draft.set("operation.originalReceiptId", original.id);
  original.set("operation", draft.get("operation")).set("operation.status", "pending");
  draft.set("reconciliation.original", issuer.log(issuer.sign(original.statement())));
  assert.deepEqual(await failures(draft), ["reconciliation links the original operation"]);
});

test("an authorization must tell the same story as its receipt", async (t) => {
  const { site, issuer, failures } = setUp(t);
  const edits: ((authorization: Draft) => unknown)[] = [
    (a) => a.set("request.args.amount", 1),
    (a) => a.withFact({}, "another fact"),
    (a) => a.set("delegation.envelope", site.signGrant({ scopes: ["echo"] })),
    (a) => a.set("timestamp", "2026-01-01T00:00:00.000Z"),
    (a) => a.set("issuer", undefined),
  ];
  for (const edit of edits) {
    const failed = await failures(issuer.authorize(issuer.draft(), edit));
    assert.deepEqual(failed, ["authorization agrees with the receipt"], `${edit}`);
  }
});

test("a statement's type, subject, id, times and provenance are all checked", async (t) => {
  const { site, issuer, report, failures } = setUp(t);
  for (const [path, value] of [
    ["_type", "https://in-toto.io/Statement/v0.1"],
    ["subject.0.name", "tool-call:lookup:another"],
    ["subject.1", { name: "a second subject", digest: {} }],
  ] as const) {
    const draft = issuer.draft();
    const statement = draft.statement();
    setAt(statement, path, value);
    assert.deepEqual(failedNames(await report(issuer.issue(draft, statement))), [LABELS], path);
  }
  for (const [path, value] of [
    ["receiptId", "../elsewhere"],
    ["timestamp", "yesterday"],
    ["execution.provenance", "observed"],
    ["agent.provenance", "attested"],
  ] as const) {
    assert.deepEqual(await failures(issuer.draft("sdk").set(path, value)), [LABELS], path);
  }
  site.write(
    "head.json",
    issuer.log(issuer.sign(issuer.draft().statement()), { timestamp: "soon" }),
  );
  assert.deepEqual(failedNames(await report("head.json")), ["tree head signature"]);
});

test("an SDK's key cannot pass its own account off as a gateway's", async (t) => {
  const { site, issuer, report, failures, newKey } = setUp(t);
  const app = new Issuer(site, newKey("app"));
  const sdkKey = "--sdk-key=keys/app.pub";
  const posing = app.issue(app.draft("gateway"));
  assert.deepEqual(failedNames(await report(posing, "--issuer-key=keys/app.pub")), []);
  assert.deepEqual(failedNames(await report(posing, sdkKey)), ["issuer key may claim this kind"]);
  assert.equal((await verifyJson(site, app.issue(app.draft("sdk")), [sdkKey])).ok, true);
  assert.deepEqual(await failures(issuer.draft(), sdkKey), []);
});

test("an SDK's key cannot speak for the log of a gateway's receipt", async (t) => {
  const { site, issuer, report, newKey } = setUp(t);
  const app = new Issuer(site, newKey("app"));
  site.write("relogged.json", app.log(issuer.sign(issuer.draft().statement())));
  assert.deepEqual(failedNames(await report("relogged.json", "--sdk-key=keys/app.pub")), [
    "tree head signature",
  ]);
});

test("with --tool-key, only the tool's own upstream vouches for its results", async (t) => {
  const { issuer, failures, newKey } = setUp(t);
  const [own, spare, other] = [newKey("own"), newKey("spare"), newKey("other")];
  const anyTool = ["--upstream-key=keys/other.pub", GITHUB];
  const flags = [...anyTool, "--tool-key=echo=keys/own.pub", "--tool-key=echo=keys/spare.pub"];
  assert.deepEqual(await failures(issuer.draft().attestedBy(other), ...anyTool), []);
  for (const key of [own, spare])
    assert.deepEqual(await failures(issuer.draft().attestedBy(key), ...flags), []);
  for (const [what, draft] of Object.entries({
    "another upstream's key": issuer.draft().attestedBy(other),
    "no signature": issuer.draft(),
    "a delivery instead": issuer.draft().delivered("github-delivery", { id: "done" }, "id"),
    "another result": issuer.draft().attestedBy(own).set("execution.result", textOf("other")),
    "a withheld result": issuer.draft().attestedBy(own).split("execution.result"),
  })) {
    assert.ok((await failures(draft, ...flags)).includes(VOUCHES), what);
  }

  const lookup = () => issuer.draft().set("tool.name", "lookup");
  assert.deepEqual(await failures(lookup(), ...flags), []);
  assert.deepEqual(await failures(lookup().attestedBy(other), ...flags), []);
  assert.deepEqual(await failures(lookup().attestedBy(own), ...flags), [
    "upstream signature (upstream key)",
  ]);
});

test("a note says when structuredContent rides beside an upstream's signature", async (t) => {
  const { issuer, report, newKey } = setUp(t);
  const key = newKey("upstream");
  const notesOn = async (draft: Draft) => {
    const { ok, notes } = await report(issuer.issue(draft), "--upstream-key=keys/upstream.pub");
    assert.equal(ok, true);
    return notes.join("\n");
  };
  const added = { ...textOf("done"), structuredContent: { paid: true } };
  assert.match(
    await notesOn(issuer.draft().attestedBy(key).set("execution.result", added)),
    /structuredContent/,
  );
  assert.doesNotMatch(await notesOn(issuer.draft().attestedBy(key)), /structuredContent/);
});

test("--require-whole-binding refuses a delivery that only shares some characters with the result", async (t) => {
  const { issuer, failures } = setUp(t);
  const cases: [bound: unknown, result: object, whole: boolean][] = [
    ["re_1", textOf("re_1"), true],
    ["re_1", textOf('{"refunds":[{"id":"re_1"}]}'), true],
    [41, textOf('{"number":41}'), true],
    ["re_1", { content: [], structuredContent: { refund: { id: "re_1" } } }, true],
    ["re_1", textOf('{"id":"re_12"}'), false],
    ["re_1", textOf("made re_1 today"), false],
    [41, textOf('{"number":410}'), false],
    ["text", textOf("unrelated"), false],
    ["id", textOf('{"id":"re_1"}'), false],
    [true, textOf('{"paid":true}'), false],
  ];
  for (const [id, result, whole] of cases) {
    const draft = issuer
      .draft()
      .set("execution.result", result)
      .delivered("github-delivery", { id }, "id");
    assert.deepEqual(await failures(draft, GITHUB), []);
    const failed = await failures(draft, GITHUB, "--require-whole-binding");
    assert.deepEqual(failed, whole ? [] : [DELIVERY], canonical([id, result]));
  }
});

test("a long bound value that nearly matches everywhere is judged promptly", async (t) => {
  const { issuer, failures } = setUp(t);
  const run = "a".repeat(2_000_000);
  const draft = issuer
    .draft()
    .set("execution.result", textOf(run + run))
    .delivered("github-delivery", { id: `${run}b` }, "id");
  const began = performance.now();
  assert.deepEqual(await failures(draft, GITHUB), [DELIVERY]);
  assert.ok(performance.now() - began < 15_000);
});

test("any of Stripe's v1 signatures may match, within five minutes of the call", async (t) => {
  const { issuer, failures } = setUp(t);
  const flag = "--stripe-secret-env=WEBHOOK_SECRET";
  const draft = issuer.draft("sdk").delivered("stripe-webhook", { id: "done" }, "id");
  draft.set(
    "execution.upstream.signature",
    `${draft.get("execution.upstream.signature")},v1=${"0".repeat(64)}`,
  );
  assert.deepEqual(await failures(draft, flag), []);
  draft.set("timestamp", new Date(Date.now() + 3_600_000).toISOString());
  assert.deepEqual(await failures(draft, flag), [DELIVERY]);
});

test("a signed payload that two parsers could read differently is not accepted", async (t) => {
  const { site, issuer, report } = setUp(t);
  const draft = issuer.draft().set("model.id", "MODEL");
  const text = canonical(draft.statement());
  const refused = ["receipt signature (issuer key)"];
  for (const payload of [
    Buffer.from(text.replace('"amount":2500', '"amount":1,"amount":2500')),
    Buffer.from(text.replace("MODEL", "\u00ff"), "latin1"),
  ]) {
    assert.deepEqual(failedNames(await report(issuer.issue(draft, payload))), refused);
  }
  const envelope = issuer.sign(draft.statement());
  for (const payload of [`${envelope.payload}=hidden`, ` ${envelope.payload}`]) {
    site.write("respelt.json", issuer.log({ ...envelope, payload }));
    assert.deepEqual(failedNames(await report("respelt.json")), refused);
  }
});

test("a grant with an unknown member, or a key that is not sound Ed25519, is not accepted", async (t) => {
  const { site, issuer, failures } = setUp(t);
  const rsa = generateKeyPairSync("rsa", { modulusLength: 1024 }).publicKey.export({
    type: "spki",
    format: "pem",
  });
  const identity = Buffer.from(`302a300506032b657003210001${"00".repeat(31)}`, "hex").toString(
    "base64",
  );
  const smallOrder = `-----BEGIN PUBLIC KEY-----\n${identity}\n-----END PUBLIC KEY-----\n`;
  for (const changes of [{ maxAmount: 100 }, { agentKey: rsa }, { agentKey: smallOrder }]) {
    const grant = seal(GRANT_TYPE, { ...payloadOf(site.grant), ...changes }, [site.keys.principal]);
    assert.deepEqual(await failures(issuer.draft().set("delegation.envelope", grant)), [
      "delegation signature (principal key)",
    ]);
  }
  for (const pem of [rsa, smallOrder]) {
    site.write("unsound.pub", pem);
    assertError(
      await site.cli("verify", issuer.issue(issuer.draft()), "--issuer-key=unsound.pub"),
      /unsound.pub/,
    );
  }
});

test("junk in any part of a signed statement gives a verdict, never a crash", async (t) => {
  const { site, issuer } = setUp(t);
  const base = issuer
    .reconciliation("paid")
    .withFact({}, 1)
    .delivered("stripe-webhook", {}, "id")
    .conceal();
  const pathsIn = (node: unknown): string[] =>
    Object.entries(node && typeof node === "object" ? node : {}).flatMap(([key, value]) => [
      key,
      ...pathsIn(value).map((path) => `${key}.${path}`),
    ]);
  const envelopes = pathsIn(base.statement()).flatMap((path) =>
    [undefined, null, -1, "", [[]], {}].map((junk) => {
      const statement = structuredClone(base.statement());
      setAt(statement, path, junk);
      return issuer.sign(statement);
    }),
  );
  envelopes.push(issuer.sign(Buffer.from("null")));
  const { treeHead, inclusion } = issuer.log(issuer.sign(base.statement()));
  for (const [index, envelope] of envelopes.entries()) {
    site.write(`junk/${index}.json`, { envelope, treeHead, inclusion });
  }
  const flags = [...TRUST, "--stripe-secret-env=WEBHOOK_SECRET", "--require-whole-binding"];
  const table = await site.cliWith(SECRETS, "verify", "--markdown", "junk", ...flags);
  assert.equal(table.code, 1);
  assert.match(
    table.stdout,
    RegExp(`${envelopes.length} of ${envelopes.length} receipts do not verify`),
  );
  const copy = await site.cliWith(
    SECRETS,
    "export",
    "--receipts=junk",
    "--out=public",
    "--since=2020-01-01",
    ...flags,
  );
  assert.equal(copy.code, 1);
  assert.match(copy.stdout, /^0 copied, /m);
});

test("the report gives the recorded reason for a withheld call", async (t) => {
  const { site, issuer } = setUp(t);
  const execution = { status: "withheld", reason: "the budget is spent", provenance: "observed" };
  const report = await site.cliOrThrow(
    "verify",
    issuer.issue(issuer.draft().set("execution", execution)),
    ...TRUST,
  );
  assert.match(report, /^execution +observed +withheld: the budget is spent$/m);
});

test("a disclosure's stray entries are reported", async (t) => {
  const { issuer, report, disclose } = setUp(t);
  const draft = issuer.draft().conceal();
  setAt(draft.disclosure, "model.id", { $custody: "disclosed", salt: "0".repeat(32), value: "m" });
  const { ok, notes } = await report(issuer.issue(draft), disclose(draft));
  assert.equal(ok, true);
  assert.match(notes.join("\n"), /disclos.*not withh|not withh.*disclos|disclos.*ignored/);
});

test("withholding an unrelated field does not hide a provider's visible refusal", async (t) => {
  const { issuer, report } = setUp(t);
  const statusCheck = async (providerStatus: string) => {
    const draft = issuer.reconciliation(providerStatus).set("execution.result.extra", 1);
    const file = issuer.issue(draft.split("execution.result", ["content"]));
    return outcomeOf(await report(file), "reconciliation provider status");
  };
  assert.equal(await statusCheck("declined"), "failed");
  assert.match((await statusCheck("paid")) ?? "", /proven|committed/);
});

test("--markdown names the receipts that only an SDK reported", async (t) => {
  const { site, issuer } = setUp(t);
  const table = () => site.cli("verify", "--markdown", "receipts", ...TRUST);
  const [gateway, sdk] = [issuer.draft(), issuer.draft("sdk")];
  issuer.issue(gateway);
  assert.doesNotMatch((await table()).stdout, /Self-reported/);
  issuer.issue(sdk);
  const { code, stdout, stderr } = await table();
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  const [rows = "", paragraph = ""] = stdout.split("\n\n**Self-reported.**");
  assert.ok(rows.includes(`| \`${sdk.id}\` | \`echo\` | executed | verified |`));
  assert.deepEqual([paragraph.includes(sdk.id), paragraph.includes(gateway.id)], [true, false]);
  assert.match(stdout, /[^\n]\n\n$/);
});
