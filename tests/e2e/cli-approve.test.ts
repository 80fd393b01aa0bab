import assert from "node:assert/strict";
import { test } from "node:test";
import { type JsonInput, jsonText } from "../../examples/lib/agent.ts";
import { AGENT, PRINCIPAL } from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf } from "../../examples/lib/envelope.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { type ApprovalTerms, window } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const WHO = [`--principal=${PRINCIPAL}`, `--agent=${AGENT}`, `--tool=${REFUND}`];
const FIELD = "--field=beneficiary=customer_id";

/** Runs `approve`, with `typed` as what the person answers. */
function approve(site: TestSite, call: JsonInput, typed: string, ...flags: string[]) {
  const args = [
    "approve",
    "--key=keys/approver.key",
    ...WHO,
    `--args=${jsonText(call)}`,
    FIELD,
    "--out=approval.json",
    ...flags,
  ];
  return site.spawn({ command: programPath("agent-custody"), args }).finish(typed);
}

function countersign(site: TestSite, key: string, call: object, ...flags: string[]) {
  return site.cli(
    "countersign",
    "approval.json",
    `--key=keys/${key}.key`,
    `--args=${jsonText(call)}`,
    ...flags,
  );
}

test("approve shows every argument, and signs exactly that call", async (t) => {
  const site = new TestSite(t);
  const args = {
    ...ARGS,
    note: `${"padding ".repeat(500)}THE END`,
    10: [{ deep: "value" }],
    9: "é😀",
  };
  const { code, stderr } = await approve(site, args, "y\n", "--ttl-minutes=5");
  assert.equal(code, 0, stderr);
  for (const shown of [PRINCIPAL, AGENT, REFUND, "2500", args.note, '"deep": "value"']) {
    assert.ok(stderr.includes(shown), `it must show ${shown}`);
  }
  const envelope: Envelope = JSON.parse(site.read("approval.json"));
  const { approvalId, issuedAt, expiresAt } = payloadOf<Required<ApprovalTerms>>(envelope);
  assert.deepEqual(
    envelope,
    site.approve(args, { approvalId, issuedAt, expiresAt }, [site.keys.approver]),
  );
  assert.equal(Date.parse(expiresAt) - Date.parse(issuedAt), 5 * 60_000);
});

test("approve signs nothing without a yes", async (t) => {
  const site = new TestSite(t);
  for (const typed of ["n\n", "\n", "yep\n"]) {
    const { code, stderr } = await approve(site, ARGS, typed);
    assert.equal(code, 1);
    assert.match(stderr, /error: not signed\n$/);
  }
  assertError(await approve(site, ARGS, ""), /no answer.*--yes/);
  assert.equal(site.has("approval.json"), false);
});

test("approve refuses a call that could be read in two ways, or that no gateway would accept", async (t) => {
  const site = new TestSite(t);
  const cases: [string, RegExp][] = [
    ['{"amount":1,"amount":2}', /duplicate/],
    ['{"amount":1,"Amount":2}', /differs only by case/],
    ['{"id":9007199254740993}', /send it as a string/],
    ['{"amount":25.5}', /amount must be a safe integer/],
    ['{"customer_id":null}', /customer_id/],
    ["[]", /must be a JSON object/],
    ["{", /--args: not valid JSON/],
  ];
  for (const [args, message] of cases) assertError(await approve(site, args, "y\n"), message);
  assertError(await approve(site, ARGS, "y\n", "--field=payee=id"), /--field/);
  assertError(await approve(site, ARGS, "y\n", "--ttl-minutes=0"), /--ttl-minutes/);
  assert.equal(site.has("approval.json"), false);
});

test("approve lets no argument steer the approver's terminal", async (t) => {
  const site = new TestSite(t);
  const controls = ["\u001b", "\r", "\b", "\u007f", "\u009b", "\u202e", "\u200b", "\u2028"];
  const hostile = `${controls.join("")}\nSign it?`;
  const { code, stderr } = await approve(
    site,
    { ...ARGS, customer_id: hostile, [hostile]: 1 },
    "",
    "--yes",
  );
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    controls.filter((control) => stderr.includes(control)),
    [],
  );
  assert.doesNotMatch(stderr, /^Sign it\?/m);
  assert.match(stderr, /\\u202e/i);
});

test("countersign shows the call, keeps the payload and adds one signature", async (t) => {
  const site = new TestSite(t);
  const first = site.approve(ARGS, {}, [site.keys.approver]);
  site.write("approval.json", first);
  const { code, stderr } = await countersign(
    site,
    "second-approver",
    ARGS,
    FIELD,
    "--yes",
    "--out=both.json",
  );
  assert.equal(code, 0, stderr);
  assert.match(stderr, /"customer_id": "cust_123"/);
  assert.deepEqual(JSON.parse(site.read("both.json")), site.keys["second-approver"].sign(first));
  assert.deepEqual(JSON.parse(site.read("approval.json")), first);
});

test("countersign refuses another call, the same signer, an expired approval and a grant", async (t) => {
  const site = new TestSite(t);
  const first = site.approve(ARGS, {}, [site.keys.approver]);
  site.write("approval.json", first);
  const second = (args: object, ...flags: string[]) =>
    countersign(site, "second-approver", args, ...flags);
  assertError(await second({ ...ARGS, amount: 1 }, FIELD, "--yes"), /argsDigest does not match/);
  assertError(await second(ARGS, "--yes"), /beneficiary does not match.*--field/);
  assertError(await second(ARGS, FIELD), /not signed/);
  assertError(
    await countersign(site, "approver", ARGS, FIELD, "--yes"),
    /signed the approval already/,
  );
  assert.deepEqual(JSON.parse(site.read("approval.json")), first);

  site.write("approval.json", site.approve(ARGS, window(-60, -1), [site.keys.approver]));
  assertError(await second(ARGS, FIELD, "--yes"), /expired/);
  site.write("approval.json", site.grant);
  assertError(await second(ARGS, FIELD, "--yes"), /not an approval/);
});
