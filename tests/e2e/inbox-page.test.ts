// The inbox page against a scripted service, which may lie, fail or change its mind.

import assert from "node:assert/strict";
import { createPublicKey, randomUUID, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { after, type TestContext, test } from "node:test";
import type { BrowserContextOptions } from "playwright-core";
import { AGENT, PRINCIPAL } from "../../examples/lib/deployment.ts";
import type { Envelope } from "../../examples/lib/envelope.ts";
import {
  APPROVAL_TYPE,
  canonical,
  digest,
  sha256,
  signedBytes,
  window,
} from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import type { Detail } from "../../web/inbox/api.js";
import { launchBrowser, PHONE } from "./support/browser.ts";
import { startStub } from "./support/http.ts";
import { Person } from "./support/inbox.ts";
import { ScriptedInbox } from "./support/scripted-inbox.ts";
import { ARGS, emptyWorkspace } from "./support/site.ts";

const browser = await launchBrowser();
after(() => browser.close());

const BOB = { keyid: "b".repeat(64), name: "bob" };
const BINDING = {
  principal: PRINCIPAL,
  agent: AGENT,
  tool: REFUND,
  argsDigest: digest(ARGS),
  amount: 2500,
  currency: "GBP",
  beneficiary: "cust_123",
};

/** Alice, looking at one request. */
async function reading(t: TestContext, changes?: Partial<Detail>, device?: BrowserContextOptions) {
  const inbox = await ScriptedInbox.start(t);
  const request = inbox.add(changes);
  const alice = await Person.at(t, browser, inbox.link(request), device);
  await alice.request.waitFor();
  return { inbox, request, alice };
}

function termsText(changes: object = {}): string {
  const terms = { version: "0.1", approvalId: randomUUID(), ...BINDING, ...window(0, 900) };
  return canonical({ ...terms, ...changes });
}

function offer(text: string, payloadType = APPROVAL_TYPE): Envelope {
  return { payloadType, payload: Buffer.from(text).toString("base64"), signatures: [] };
}

async function decision(inbox: ScriptedInbox, index = 0) {
  const envelope = await until("a decision arrives", () => inbox.decisions[index]);
  return { envelope, terms: JSON.parse(Buffer.from(envelope.payload, "base64").toString()) };
}

/** Approve is unavailable for a moment in every new view, so this looks past that moment. */
async function assertCannotApprove(alice: Person, inbox: ScriptedInbox): Promise<void> {
  await alice.page.clock.runFor(1000);
  assert.ok(await alice.approveButton.isDisabled());
  await alice.approveButton.dispatchEvent("click");
  assert.deepEqual(inbox.decisions, []);
}

async function withClock(t: TestContext) {
  const inbox = await ScriptedInbox.start(t);
  const alice = await Person.at(t, browser, "about:blank");
  await alice.page.clock.install();
  return { inbox, alice };
}

test("the key is made once, cannot be exported, and signs what is shown", async (t) => {
  const { inbox, alice } = await reading(t, { amount: 1, currency: "JPY" });
  const { page } = alice;
  assert.equal(await alice.request.getByRole("heading").first().textContent(), "refund £25.00");
  await alice.approveButton.click();
  const { envelope, terms } = await decision(inbox);
  const { approvalId, issuedAt, expiresAt } = terms;
  assert.deepEqual(terms, { version: "0.1", ...BINDING, approvalId, issuedAt, expiresAt });
  assert.equal(Date.parse(expiresAt) - Date.parse(issuedAt), 900_000);

  await page.getByRole("link", { name: "Your key" }).click();
  await page.reload();
  const pem = await alice.publicKey();
  const key = createPublicKey(pem);
  assert.equal(key.export({ type: "spki", format: "pem" }), pem);
  const [{ keyid, sig } = { keyid: "", sig: "" }] = envelope.signatures;
  assert.equal(keyid, sha256(key.export({ type: "spki", format: "der" })).toString("hex"));
  assert.ok(verify(null, signedBytes(envelope), key, Buffer.from(sig, "base64")));

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await alice.button("Copy key").click();
  await alice.sees("Copied.");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), pem);
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    alice.button("Download").click(),
  ]);
  assert.equal(file.suggestedFilename(), `approver-${keyid.slice(0, 12)}.pub`);
  assert.equal(readFileSync(await file.path(), "utf8"), pem);

  const exported = await page.evaluate(async () => {
    const result = <T>(request: IDBRequest<T>) =>
      new Promise<T>((resolve) =>
        request.addEventListener("success", () => resolve(request.result)),
      );
    const database = await result(indexedDB.open("agent-custody"));
    const pair = await result(database.transaction("keys").objectStore("keys").get("approver"));
    return crypto.subtle.exportKey("pkcs8", pair.privateKey).catch((error) => error.message);
  });
  assert.match(exported, /not extractable/);
  assert.deepEqual(alice.problems, []);
});

test("a second signer signs the first one's very bytes", async (t) => {
  const envelope = offer(JSON.stringify(JSON.parse(termsText()), null, 1));
  const { inbox, alice } = await reading(t, { envelope, signers: [BOB] });
  await alice.sees("bob signed");
  await alice.approveButton.click();
  assert.equal((await decision(inbox)).envelope.payload, envelope.payload);
});

test("nothing is signed that says other than the page shows", async (t) => {
  const { inbox, alice } = await withClock(t);
  const offering = (changes: object) => ({ envelope: offer(termsText(changes)) });
  const lies: [Partial<Detail>, string | RegExp][] = [
    [offering({ argsDigest: digest({ ...ARGS, note: "x" }) }), "its argsDigest is not that of"],
    [offering({ amount: 250_000 }), "its amount is not that of"],
    [offering({ currency: undefined }), "its currency is not that of"],
    [offering({ beneficiary: "mallory" }), "its beneficiary is not that of"],
    [offering({ tool: "wire" }), "its tool is not that of"],
    [offering({ agent: "other" }), "its agent is not that of"],
    [offering({ principal: "other" }), "its principal is not that of"],
    [offering({ scopes: ["*"] }), 'unknown member "scopes"'],
    [offering({ approvalId: "1" }), "not a UUID"],
    [offering({ expiresAt: "never" }), "its times are invalid"],
    [offering(window(86_400, 87_000)), "dated in the future"],
    [{ envelope: offer(termsText().replace("{", '{"amount":1,')) }, '"amount" occurs twice'],
    [{ envelope: offer(termsText(), "text/plain") }, "it is not an approval"],
    [{ args: '{"amount":1,"\\u0061mount":9}' }, "occurs twice"],
    [{ args: '{"id":9007199254740993}' }, "9007199254740993 would be read as 9007199254740992"],
    [{ args: '{"amount":25.5}' }, "not a whole number"],
    [{ args: '{"currency":null}' }, "its currency is not a name"],
    [{ args: "[]" }, "not an object"],
    [{ args: undefined }, "the service sent no arguments"],
  ];
  for (const [lie, refusal] of lies) {
    await alice.open(inbox.link(inbox.add(lie)));
    await alice.sees(refusal);
    await assertCannotApprove(alice, inbox);
  }
  await alice.deny("It makes no sense");
  const { requestId } = inbox.requests[0] ?? {};
  const denial = { version: "0.1", requestId, reason: "It makes no sense" };
  assert.deepEqual((await decision(inbox)).terms, denial);
  assert.deepEqual(alice.problems, []);
});

test("a request that changes while it is read must be read again", async (t) => {
  const { inbox, alice } = await withClock(t);
  const run = { receiptId: randomUUID(), at: new Date().toISOString(), status: "unknown" } as const;
  const changes: [Partial<Detail>, string][] = [
    [{ args: JSON.stringify({ ...ARGS, amount: 999_999 }) }, "£9,999.99"],
    [{ envelope: offer(termsText(window(0, 86_400 * 365))) }, "lasts unusually long"],
    [{ ranBefore: [run] }, "This same call may already have run."],
  ];
  for (const [change, shown] of changes) {
    const request = inbox.add();
    await alice.open(inbox.link(request));
    Object.assign(request, change);
    await alice.sees("This request changed while you were reading it.");
    assert.equal(await alice.request.getByText(shown).count(), 0);
    await assertCannotApprove(alice, inbox);
    await alice.button("Review it again").click();
    await alice.sees(shown);
  }
  await alice.sees(run.receiptId);
  await assertCannotApprove(alice, inbox);
  await alice.page.getByLabel("I mean for this call to run again").check();
  await alice.approveButton.click();
  await decision(inbox);
});

test("a service gains no second approval by feigning a failure, nor one dated as it likes", async (t) => {
  const { inbox, alice } = await reading(t);
  inbox.refusal = { status: 409, body: { error: "changed meanwhile" } };
  await alice.approveButton.click();
  await alice.sees("The request moved on before your decision");
  assert.equal(inbox.decisions.length, 1);
  inbox.refusal = { status: 503, body: { error: "the disk is full" } };
  await alice.approveButton.click();
  await alice.sees("the disk is full");
  assert.deepEqual(inbox.decisions[1], inbox.decisions[0]);

  inbox.skewMs = 20 * 60_000;
  await alice.open(inbox.link(inbox.add()));
  await alice.approveButton.click();
  await alice.sees(/Nothing was signed: .* more than 5 minutes apart/);
  assert.equal(inbox.decisions.length, 2);
});

test("hostile text is shown in full, as text, within a phone's width", async (t) => {
  const markup = '<img src=x onerror="alert(1)">';
  const args = {
    ["__proto__"]: { א: "ב", list: [1, "1", [], {}] },
    amount: 2500,
    "amount\u200b": 1,
    currency: "GBP\u202e",
    long: "w".repeat(5000),
    markup,
    text: "a\\u200b\u200b\n\u{e0041}\ud800\u00a0",
  };
  const signers = [{ ...BOB, name: `bob\u2066${markup}` }];
  const changes = { args: JSON.stringify(args), agent: "agent\u202e", tool: markup, signers };
  const { inbox, alice } = await reading(t, changes, PHONE);
  assert.deepEqual(await alice.shownArguments(), [
    ["__proto__", '{\n  "list": [\n    1,\n    "1",\n    [],\n    {}\n  ],\n  "א": "ב"\n}'],
    ["amount", "2500"],
    ['"amount\\u200b"', "1"],
    ["currency", '"GBP\\u202e"'],
    ["long", `"${args.long}"`],
    ["markup", JSON.stringify(markup)],
    ["text", '"a\\\\u200b\\u200b\\n\\udb40\\udc41\\ud800\\u00a0"'],
  ]);
  await alice.sees('2,500 minor units of "GBP\\u202e"');
  const left = async (text: string) => (await alice.page.getByText(text).boundingBox())?.x ?? 0;
  assert.ok((await left("א")) < (await left("ב")), "a key stays left of its value");
  assert.doesNotMatch((await alice.page.textContent("body")) ?? "", /[\p{Cf}\u00a0]/u);
  assert.equal(await alice.page.locator("main img").count(), 0);
  await alice.assertFitsItsWidth();

  await alice.approveButton.tap();
  assert.equal((await decision(inbox)).terms.argsDigest, digest(args));
  await alice.page.getByRole("link", { name: "All requests" }).tap();
  await alice.rows.first().waitFor();
  await alice.assertFitsItsWidth();
  assert.deepEqual(alice.problems, []);
});

test("news moves nothing, and takes neither the focus nor a half-typed reason", async (t) => {
  const eligible = ["c", "d", "e"].map((name) => ({ keyid: name.repeat(64), name }));
  const { inbox, request, alice } = await reading(t, { eligible });
  const other = inbox.add();
  await alice.rows.nth(1).waitFor();
  await alice.button("Deny…").click();
  await alice.page.keyboard.type("Wrong cus");
  await alice.page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  const controls = [alice.approveButton, alice.button("Deny request"), alice.rows.nth(1)];
  const places = () => Promise.all(controls.map((control) => control.boundingBox()));
  const before = await places();

  inbox.outage = { status: 502, body: "Bad gateway" };
  await alice.sees("Reconnecting");
  inbox.outage = undefined;
  inbox.add();
  Object.assign(request, { signers: [BOB], envelope: offer(termsText()) });
  await alice.sees("bob signed");
  await alice.sees("New request. 3 requests for you to decide.");
  assert.equal(await alice.page.title(), "(3) Approvals");
  assert.deepEqual(await places(), before);

  Object.assign(request, { status: "expired", signers: [], args: undefined });
  await alice.sees("It can no longer be signed or used.");
  assert.deepEqual(await places(), before);
  assert.equal(await alice.rows.nth(1).getAttribute("href"), `#${other.requestId}`);
  await alice.assertFocused(alice.reason);
  assert.equal(await alice.reason.inputValue(), "Wrong cus");

  await alice.open(inbox.link(other));
  await alice.button("Deny…").click();
  await alice.page.keyboard.type("Too mu");
  await alice.open(inbox.link(request));
  await alice.sees("They were erased when the request ended.");
  await alice.open(inbox.link(other));
  assert.equal(await alice.reason.inputValue(), "Too mu");
  await alice.button("Open (2)").click();
  assert.equal(await alice.rows.count(), 2);
});

test("a request runs out on time even while the service is away", async (t) => {
  const { inbox, alice } = await withClock(t);
  await alice.open(inbox.link(inbox.add(window(0, 150))));
  await alice.sees("2 min left");
  inbox.outage = { status: 502, body: "Bad gateway" };
  await alice.sees("Reconnecting");
  await alice.page.clock.fastForward(151_000);
  await alice.sees("Expired.");
  await assertCannotApprove(alice, inbox);
});

test("a request that vanishes is not said to have expired, since it may have run", async (t) => {
  const { inbox, alice } = await reading(t, { status: "approved" });
  inbox.requests.pop();
  await alice.sees("Its outcome is not known here.");
  assert.match((await alice.rows.textContent()) ?? "", /Gone/);
});

test("the page will not work inside another", async (t) => {
  const inbox = await ScriptedInbox.start(t);
  const framer = await startStub(emptyWorkspace(t), () => ({
    headers: { "content-type": "text/html" },
    body: `<iframe src="${inbox.link(inbox.add())}"></iframe>`,
  }));
  const { page, requests } = await Person.at(t, browser, framer.url);
  await page.frameLocator("iframe").getByText("It does not work inside another page.").waitFor();
  assert.ok(!requests.some((url) => url.includes("/api/")));
});
