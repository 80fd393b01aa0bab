import assert from "node:assert/strict";
import { createPublicKey } from "node:crypto";
import { statSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { AGENT, PRINCIPAL } from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf, payloadText } from "../../examples/lib/envelope.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import {
  canonical,
  GRANT_TYPE,
  type GrantTerms,
  grantDigest,
  Key,
  sha256,
} from "../../examples/lib/signing.ts";
import { ARGS, assertAnswer, assertError, emptyWorkspace, TestSite } from "./support/site.ts";

function grant(site: TestSite, ...flags: string[]) {
  return site.cli(
    "grant",
    "--key=keys/principal.key",
    `--principal=${PRINCIPAL}`,
    `--agent=${AGENT}`,
    ...flags,
  );
}

/** A site whose parent.json lets the holder of keys/agent.key delegate `echo` and `lookup`. */
function siteWithParent(t: TestContext): TestSite {
  const site = new TestSite(t);
  const key = new Key();
  site.writeKey("agent", key);
  site.write(
    "parent.json",
    site.signGrant({ scopes: ["echo", "lookup"], agentKey: key.publicPem }),
  );
  return site;
}

function delegate(site: TestSite, changes: Record<string, string> = {}) {
  const flags = {
    key: "keys/agent.key",
    parent: "parent.json",
    agent: "sub-agent",
    scopes: "echo",
    out: "child.json",
    ...changes,
  };
  return site.cli(
    "delegate",
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
  );
}

test("keygen writes a standard Ed25519 pair that only its owner can read, and never overwrites", async (t) => {
  const workspace = emptyWorkspace(t);
  const printed = await workspace.cliOrThrow("keygen", "--dir", "a/b", "--name", "me");
  const secret = workspace.read("a/b/me.key");
  const derived = createPublicKey(secret);
  const keyid = sha256(derived.export({ type: "spki", format: "der" })).toString("hex");
  assert.equal(printed, `keyid ${keyid}\nprivate a/b/me.key\npublic  a/b/me.pub\n`);
  assert.equal(derived.asymmetricKeyType, "ed25519");
  assert.equal(workspace.read("a/b/me.pub"), derived.export({ type: "spki", format: "pem" }));
  assert.equal(statSync(workspace.path("a/b/me.key")).mode & 0o777, 0o600);

  assertError(await workspace.cli("keygen", "--dir=a/b", "--name=me"), /never overwritten/);
  assert.equal(workspace.read("a/b/me.key"), secret);
  assertError(await workspace.cli("keygen", "--dir=a", "--name=b/you"), /plain file name/);
});

test("grant signs canonical terms with trimmed scopes and a fractional lifetime", async (t) => {
  const site = new TestSite(t);
  const { stdout, stderr } = await grant(
    site,
    "--scopes= echo, ,lookup ,",
    "--ttl-hours=0.5",
    "--out=new.json",
  );
  assert.equal(stdout, "wrote new.json\n");
  const envelope: Envelope = JSON.parse(site.read("new.json"));
  assert.equal(envelope.payloadType, GRANT_TYPE);
  assert.ok(site.keys.principal.signed(envelope));
  assert.equal(payloadText(envelope), canonical(payloadOf(envelope)));
  const { issuedAt, expiresAt, ...terms } = payloadOf<GrantTerms>(envelope);
  assert.deepEqual(terms, {
    version: "0.1",
    principal: PRINCIPAL,
    agent: AGENT,
    scopes: ["echo", "lookup"],
  });
  assert.equal(Date.parse(expiresAt) - Date.parse(issuedAt), 30 * 60_000);
  assert.ok(stderr.includes(grantDigest(envelope)), "it says how to revoke the grant");
});

test("grant refuses useless terms, and does not write over a key", async (t) => {
  const site = new TestSite(t);
  assertError(await grant(site, "--scopes=,", "--out=new.json"), /one or more tool names/);
  assertError(await grant(site, "--scopes=*", "--out=new.json"), /exact tool names/);
  for (const hours of ["-1", "0", "nan", "1e99", "soon"]) {
    assertError(
      await grant(site, "--scopes=echo", `--ttl-hours=${hours}`, "--out=new.json"),
      /--ttl-hours/,
    );
  }
  assert.equal(site.has("new.json"), false);
  assertError(
    await grant(site, "--scopes=echo", "--out=keys/principal.key"),
    /holds something else/,
  );
  assert.equal(site.read("keys/principal.key"), site.keys.principal.privatePem);
});

test("delegate makes a narrower grant, which the gateway enforces and receipts prove", async (t) => {
  const site = siteWithParent(t);
  const { expiresAt } = payloadOf<GrantTerms>(JSON.parse(site.read("parent.json")));
  assert.equal(
    (await delegate(site)).stdout,
    `delegated to sub-agent: scopes [echo] until ${expiresAt}, under ${AGENT}'s grant from ${PRINCIPAL}\n`,
  );
  const agent = await site.serveStdio({ grantFile: "child.json" });
  const answer = await agent.call("echo", {});
  assertAnswer(answer, "executed");
  assert.equal(readReceipt(site, answer.receiptId).agent.id, "sub-agent");
  assertAnswer(
    await agent.call("lookup", {}),
    "denied",
    /^tool "lookup" is not in the delegation scopes$/,
  );
  await site.assertVerified(2);
});

test("delegate refuses whatever would exceed the parent", async (t) => {
  const site = siteWithParent(t);
  site.write("approval.json", site.approve(ARGS));
  const cases: [Record<string, string>, RegExp][] = [
    [{ parent: "approval.json" }, /the parent grant is not a delegation/],
    [
      { parent: "grant.json" },
      /the parent grant names no agent key, so support-agent cannot delegate/,
    ],
    [
      { key: "keys/approver.key" },
      /this key is not the one the parent grant names for support-agent/,
    ],
    [{ scopes: "echo,refund,exit" }, /cannot be given scopes its delegator lacks: refund, exit/],
    [{ "ttl-hours": "2" }, /a sub-agent's window must lie inside its delegator's/],
    [{ "principal-key": "keys/approver.pub" }, /parent.json: .*trusted/],
  ];
  for (const [changes, message] of cases) assertError(await delegate(site, changes), message);
  assert.equal(site.has("child.json"), false);
});

test("delegate stops a chain at four grants", async (t) => {
  const site = siteWithParent(t);
  const extend = () => delegate(site, { "agent-key": "keys/agent.pub", out: "parent.json" });
  for (const length of [2, 3, 4]) assert.equal((await extend()).code, 0, `grant ${length}`);
  assertError(await extend(), /at most 4 grants/);
});
