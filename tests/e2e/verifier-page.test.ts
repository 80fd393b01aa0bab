// The browser verifier, in headless Chromium.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { TRUST } from "../../examples/lib/deployment.ts";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { canonical, Key } from "../../examples/lib/signing.ts";
import { launchBrowser, newProfile, PHONE, serveDirectory } from "./support/browser.ts";
import { CAPTURE_ENV, capturing, setAt } from "./support/capture.ts";
import { keyDocument } from "./support/http.ts";
import { Issuer, textOf } from "./support/issuer.ts";
import { verifyJson } from "./support/reports.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";
import { OUR_CHECKS, readVector, skip, VECTORS } from "./support/vectors.ts";
import {
  enter,
  openVerifier,
  PAGE_DIRECTORY,
  type PageInputs,
  type ShownVerdict,
  settled,
  shownVerdicts,
  verifyInPage,
} from "./support/verifier-page.ts";

const browser = await launchBrowser();
after(() => browser.close());

const ROLES = ["issuerKeys", "principalKeys", "approvalKeys", "logKeys", "upstreamKeys"] as const;

interface Vector extends Record<(typeof ROLES)[number], string[]> {
  bundle: object;
  logId?: string;
  requireStrict?: boolean;
  providerSecrets?: { stripe?: string; github?: string };
  log?: unknown[];
  expected: { ok: boolean; failing: string[] };
}

function keysOf(site: TestSite): PageInputs {
  const files = (...names: string[]) => names.map((name) => site.path(`keys/${name}.pub`));
  return {
    issuerKeys: files("gateway"),
    principalKeys: files("principal"),
    approvalKeys: files("approver", "second-approver"),
  };
}

async function onlyVerdict(page: Page): Promise<ShownVerdict> {
  const [verdict, ...others] = await shownVerdicts(page);
  assert.ok(verdict);
  assert.deepEqual(others, []);
  return verdict;
}

function outcomeOf({ checks }: ShownVerdict, name: string): string | undefined {
  return checks.find((check) => check.name === name)?.outcome;
}

async function textIn(page: Page, selector: string): Promise<string> {
  await settled(page);
  return (await page.locator(selector).allTextContents()).join("\n");
}

/** Drops files on an element, as from a file manager. */
function drop(page: Page, selector: string, files: Record<string, string>): Promise<void> {
  return page.locator(selector).evaluate((target, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) {
      dataTransfer.items.add(new File([text], name));
    }
    target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, files);
}

/** Has a real gateway run one approved refund, and returns its receipt's file. */
async function refund(site: TestSite, args: Record<string, unknown>, config = {}): Promise<string> {
  const agent = await site.serveStdio(config, CAPTURE_ENV);
  const answer = await agent.call("refund", args, site.approve(args));
  assertAnswer(answer, "executed");
  await agent.close();
  return receiptFile(answer.receiptId);
}

/** Playwright takes a tenth of a second for each input, so this fills them all in one step. */
function enterVector(page: Page, vector: Vector): Promise<void> {
  const files = {
    receipts: [JSON.stringify(vector.bundle)],
    logCopy: vector.log ? [vector.log.map((line) => `${JSON.stringify(line)}\n`).join("")] : [],
    ...Object.fromEntries(ROLES.map((role) => [role, vector[role]])),
  };
  const texts = {
    logId: vector.logId ?? "",
    stripeSecret: vector.providerSecrets?.stripe ?? "",
    githubSecret: vector.providerSecrets?.github ?? "",
  };
  return page.evaluate(
    ({ files, texts, strict }) => {
      const input = (id: string) => document.getElementById(id) as HTMLInputElement;
      input("clear").click();
      if (strict) input("requireStrict").click();
      for (const [id, value] of Object.entries(texts)) input(id).value = value;
      for (const [id, contents] of Object.entries(files)) {
        const chosen = new DataTransfer();
        for (const text of contents) chosen.items.add(new File([text], id));
        input(id).files = chosen.files;
        input(id).dispatchEvent(new Event("change"));
      }
    },
    { files, texts, strict: vector.requireStrict },
  );
}

test("every published receipt gets its published verdict", { skip }, async (t) => {
  const { page, problems } = await newProfile(t, browser);
  await openVerifier(t, page);
  const files = readdirSync(join(VECTORS, "receipts")).filter((name) => name.endsWith(".json"));
  assert.notDeepEqual(files, []);
  for (const file of files) {
    const vector = readVector<Vector>("receipts", file);
    await enterVector(page, vector);
    const { ok, failed } = await onlyVerdict(page);
    assert.deepEqual(
      { file, ok, failing: failed.filter((name) => !OUR_CHECKS.includes(name)).sort() },
      { file, ok: vector.expected.ok, failing: vector.expected.failing.toSorted() },
    );
  }
  assert.deepEqual(problems, []);
});

test("every sample is listed, shows what it promises, and fits a phone", async (t) => {
  const expected: Record<string, RegExp> = {
    approved: /^Verified.*refund ran\..*for £25\.00 to cust_123/s,
    disclosed: /^Verified.*refund ran\..*"cust_123"restored/s,
    private: /^Verified.*only committed.*signature withheld/s,
    refused: /^Verified.*was denied, and did not run.*Approval, not used/s,
    tampered: /^Not verified.*receipt signature \(issuer key\).*content is not shown/s,
  };
  const { page, problems } = await newProfile(t, browser, PHONE);
  const origin = await openVerifier(t, page);
  const links = await page.locator("#samples a").evaluateAll((all) => all.map((a) => a.outerHTML));
  const names = links.map((link) => /\?sample=(\w+)/.exec(link)?.[1] ?? "").sort();
  assert.deepEqual(names, Object.keys(expected));
  const directory = join(PAGE_DIRECTORY, "verifier", "samples");
  assert.deepEqual(
    readdirSync(directory).sort(),
    names.map((name) => `${name}.json`),
  );
  for (const [name, shown] of Object.entries(expected)) {
    assert.doesNotMatch(readFileSync(join(directory, `${name}.json`), "utf8"), /PRIVATE KEY/);
    await page.goto(`${origin}/?sample=${name}`);
    assert.match(await textIn(page, ".receipt"), shown);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.equal(width, PHONE.viewport.width, name);
  }

  await drop(page, "body", { "mine.json": "{}" });
  assert.doesNotMatch(await textIn(page, "#inputs"), /\.pub/, "a sample's keys must not stay");
  assert.deepEqual(problems, []);
});

test("it says what the CLI says, and takes each key only in its role", async (t) => {
  const site = new TestSite(t);
  const file = await refund(site, ARGS);
  const { page } = await newProfile(t, browser);
  const { approvalKeys = [], issuerKeys = [], principalKeys = [] } = keysOf(site);
  await verifyInPage(t, page, {
    receipts: [site.path(file)],
    issuerKeys: [...issuerKeys, ...approvalKeys],
    principalKeys: [...principalKeys, ...approvalKeys],
  });
  assert.ok((await onlyVerdict(page)).failed.includes("approval signatures (human keys)"));
  assert.match(await textIn(page, ".timeline > .bad"), /^Approval.*key not trusted/);
  assert.match(await textIn(page, ".receipt"), /You have given no Approval keys/);

  await page.locator("#clear").click();
  await enter(page, { receipts: [site.path(file)], ...keysOf(site), requireSingleUse: true });
  assert.deepEqual(await shownVerdicts(page), []);
  await enter(page, {
    logCopy: [site.path("log.jsonl")],
    requireApprovers: "refund=2, *=1",
    maxApprovalLifetime: "900",
  });
  const report = await verifyJson(site, file, [
    ...TRUST,
    "--log=log.jsonl",
    "--require-single-use",
    "--require-approvers=refund=2",
    "--max-approval-lifetime=900",
  ]);
  const verdict = await onlyVerdict(page);
  assert.equal(verdict.ok, true);
  assert.deepEqual(
    verdict.checks,
    report.checks.map(({ name, outcome, detail = "" }) => ({ name, outcome, detail })),
  );
  assert.equal(verdict.notes.length, report.notes.length);
  const signed = (name: keyof TestSite["keys"]) =>
    `${name}.pub ${site.keys[name].id.slice(0, 12)} signed`;
  assert.deepEqual(
    (await textIn(page, ".timeline > .good .signers li")).split("\n"),
    (["principal", "approver", "second-approver", "gateway", "gateway", "gateway"] as const).map(
      signed,
    ),
  );
});

test("hidden values appear only if they match, and nothing leaves the page", async (t) => {
  const site = new TestSite(t);
  const rules = capturing({ refund: { args: { mode: "encrypted", clear: ["currency"] } } });
  const file = await refund(site, { ...ARGS, reason: "a private matter" }, rules);
  const reveal = ["reveal", file, "--issuer-key=keys/gateway.pub", "--capture-key-env=CAPTURE_KEY"];
  const disclosure = (await site.cliWith(CAPTURE_ENV, ...reveal)).stdout;
  const { page, requests, problems } = await newProfile(t, browser);
  const origin = await openVerifier(t, page);
  const loaded = requests.length;
  await page.context().setOffline(true);

  const expect = async (inputs: PageInputs, outcome: string) => {
    await enter(page, inputs);
    const verdict = await onlyVerdict(page);
    assert.equal(outcomeOf(verdict, "request args digest"), outcome);
    assert.equal(verdict.ok, outcome !== "failed");
    const shown = await textIn(page, ".call");
    assert.equal(/"a (private|public) matter"restored/.test(shown), outcome === "proven");
    assert.doesNotMatch(await textIn(page, "main"), /public matter/);
  };
  await expect({ receipts: [site.path(file)], ...keysOf(site) }, "committed");
  await expect({ captureKey: CAPTURE_ENV.CAPTURE_KEY }, "proven");
  await expect({ captureKey: "0".repeat(64) }, "failed");
  await expect({ captureKey: "", disclosures: [{ name: "true", content: disclosure }] }, "proven");
  await page.getByRole("button", { name: "Remove true" }).click();
  const altered = JSON.parse(disclosure);
  setAt(altered, "request.args.$rest.value.reason", "a public matter");
  await expect({ disclosures: [{ name: "false", content: JSON.stringify(altered) }] }, "failed");

  assert.deepEqual(requests.slice(loaded), []);
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(`${origin}/`)),
    [],
  );
  const stored = await page.context().storageState({ indexedDB: true });
  assert.deepEqual(stored, { cookies: [], origins: [] });
  assert.deepEqual(problems, []);
});

test("the policy blocks other origins, inline scripts and markup", async (t) => {
  const { page } = await newProfile(t, browser);
  await openVerifier(t, page);
  const elsewhere = await serveDirectory(t, PAGE_DIRECTORY);
  await assert.rejects(page.evaluate((url) => fetch(url, { mode: "no-cors" }), elsewhere));
  await assert.rejects(page.addScriptTag({ content: "document.title = ''" }));
  await assert.rejects(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>")));
});

test("several files can be dropped, as people save them, each with its disclosure", async (t) => {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  const [first, second] = [issuer.draft().conceal(), issuer.draft().conceal()];
  const saved = (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  const receipts = {
    "first.json": saved(site.read(issuer.issue(first))),
    "second.json": saved(site.read(issuer.issue(second))),
    "notes.json": "not JSON",
    "empty.json": "",
    "first.authorization.json": "{}",
  };
  const log = issuer.leaves.map((leaf) => `{"hash":"${leaf.toString("hex")}"}`).join("\n");
  const { page, problems } = await newProfile(t, browser);
  await openVerifier(t, page);
  await drop(page, "#welcome", receipts);
  const { gateway, principal } = site.keys;
  await drop(page, ".slot:has(#issuerKeys)", { "g.pub": saved(gateway.publicPem) });
  await drop(page, ".slot:has(#principalKeys)", { "p.pub": saved(principal.publicPem) });
  await drop(page, ".slot:has(#logKeys)", { "k.json": JSON.stringify(keyDocument(new Key())) });
  await drop(page, ".slot:has(#logCopy)", { "log.jsonl": saved(log) });
  await drop(page, ".slot:has(#disclosures)", { "d.json": saved(canonical(second.disclosure)) });
  const verdicts = await shownVerdicts(page);
  assert.deepEqual(
    verdicts.map((verdict) => [
      verdict.file,
      verdict.ok,
      outcomeOf(verdict, "request args digest"),
    ]),
    [
      ["notes.json", false, undefined],
      ["empty.json", false, undefined],
      ["first.json", true, "committed"],
      ["second.json", true, "proven"],
    ],
  );
  assert.equal(await textIn(page, ".tally"), "2 of 4 receipts do not verify");

  await drop(page, ".slot:has(#logKeys)", { "log.key": gateway.privatePem });
  assert.deepEqual(await shownVerdicts(page), [], "a key that cannot be read is not passed over");
  assert.match(await textIn(page, ".slot .problem"), /this is a PEM PRIVATE KEY/);
  assert.deepEqual(problems, []);
});

test("of many receipts all are counted, and the first 200 shown, failures first", async (t) => {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  const paths = Array.from({ length: 230 }, () => site.path(issuer.issue(issuer.draft())));
  site.write("last.json", "not JSON");
  const { page, problems } = await newProfile(t, browser);
  await openVerifier(t, page);
  await enter(page, { ...keysOf(site), receipts: [...paths, site.path("last.json")] });
  await enter(page, { receipts: paths.slice(0, 2) });
  const shown = async () => (await textIn(page, ".origin bdi")).split("\n");
  const names = ["last.json", ...paths.map((path) => basename(path))];
  assert.equal(await textIn(page, ".tally"), "1 of 231 receipts does not verify");
  assert.deepEqual(await shown(), names.slice(0, 200));
  assert.match(await textIn(page, ".not-shown"), /^31 more receipts not shown/);

  await page.locator(".not-shown button").click();
  assert.deepEqual(await shown(), names);

  site.write(`receipts/${names[1]}`, "edited");
  await enter(page, { logKeys: [site.path("keys/log.pub")] });
  assert.equal(await textIn(page, ".tally"), "2 of 231 receipts do not verify");
  assert.deepEqual(problems, []);
});

test("a receipt that is alone in its batch takes no other's disclosure", async (t) => {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  const large = issuer.draft().conceal();
  const content = site.read(issuer.issue(large)) + " ".repeat(2 ** 20);
  const other = site.read(issuer.issue(issuer.draft().conceal()));
  const { page } = await newProfile(t, browser);
  await verifyInPage(t, page, {
    ...keysOf(site),
    receipts: [
      { name: "large.json", content },
      { name: "other.json", content: other },
    ],
    disclosures: [{ name: "d.json", content: canonical(large.disclosure) }],
  });
  assert.equal(await textIn(page, ".tally"), "All 2 receipts verify");
});

test("text from a receipt stays text, and numbers keep their digits", async (t) => {
  const markup = '<img src="/x" onerror="document.title=1"><a href="/y">z</a>';
  const hostile = `${markup}\u202e\u200b`;
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  let deep: unknown = "bottom";
  for (let i = 0; i < 120; i++) deep = [deep];
  const args = {
    [hostile]: hostile,
    id: 2 ** 63,
    numbers: [0.1, 5e-324, 1.7976931348623157e308, 1e21],
    lookalike: { $custody: "withheld", sha256: "0".repeat(64) },
    deep,
  };
  const draft = issuer
    .draft("sdk")
    .set("agent.id", hostile)
    .set("tool.name", hostile)
    .set("request.args", args)
    .set("execution.result", textOf(hostile.repeat(20_000)));
  const statement = canonical(draft.statement()).replace(`${2 ** 63}`, "9223372036854775807");
  const content = site.read(issuer.issue(draft, Buffer.from(statement)));
  const { page, problems } = await newProfile(t, browser, PHONE);
  const [verdict] = await verifyInPage(t, page, {
    receipts: [{ name: hostile, content }],
    sdkKeys: [site.path("keys/gateway.pub")],
  });
  assert.deepEqual([verdict?.ok, verdict?.failed], [true, []]);
  const shown = await textIn(page, "main");
  assert.ok(shown.includes(`${markup}\\u202e\\u200b`));
  assert.doesNotMatch(shown, /[\u202e\u200b]/);
  assert.match(shown, /Self-reported.*9223372036854775807/s);
  assert.equal(await page.locator("main :is(img, a[href='/y'], [data-state=withheld])").count(), 0);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  assert.equal(width, PHONE.viewport.width);
  assert.deepEqual(problems, []);
});

/** A host with the page under /verify/, and one receipt with its keys under /custody/. */
async function publish(t: TestContext) {
  const site = new TestSite(t);
  const receipt = site.read(await refund(site, ARGS));
  const [name = ""] = readdirSync(site.path("receipts")).filter((n) => /^[\w-]+\.json$/.test(n));
  const { gateway, principal, approver, "second-approver": second } = site.keys;
  cpSync(PAGE_DIRECTORY, site.path("www/verify"), { recursive: true });
  site.write(`www/custody/${name}`, receipt);
  site.write("www/custody/issuer.pub", gateway.publicPem);
  site.write("www/custody/principal.pub", principal.publicPem);
  site.write("www/custody/approver.pub", approver.publicPem + second.publicPem);
  const origin = await serveDirectory(t, site.path("www"));
  return { site, receipt, origin, id: name.replace(".json", "") };
}

test("a link opens one of the site's own receipts, and nothing else", async (t) => {
  const { site, receipt, origin, id } = await publish(t);
  const { page, requests, problems } = await newProfile(t, browser);
  /** Returns what was fetched besides the page itself. */
  const visit = async (query: Record<string, string>) => {
    requests.length = 0;
    await page.goto(`${origin}/verify/?${new URLSearchParams(query)}`);
    await settled(page);
    const own = /^\/verify\/(\?.*|(shared|verifier)\/\w+\.(js|css|svg|wasm))$/;
    return requests.map((url) => url.replace(origin, "")).filter((path) => !own.test(path));
  };

  const keys = ["approver.pub", "issuer.pub", "log.pub", "principal.pub"];
  assert.deepEqual(
    (await visit({ receipt: id })).sort(),
    [`${id}.json`, ...keys].map((name) => `/custody/${name}`).sort(),
  );
  assert.equal((await onlyVerdict(page)).ok, true);
  assert.match(await textIn(page, "#notices"), /This site supplied the keys/);

  const other = "00000000-0000-4000-8000-000000000000";
  await visit({ receipt: other });
  assert.match(await textIn(page, "#notices"), /This site has no receipt/);
  site.write(`www/custody/${other}.json`, receipt);
  await visit({ receipt: other });
  const { ok, failed } = await onlyVerdict(page);
  assert.deepEqual([ok, failed], [false, ["file name matches receipt id"]]);

  const bad = ["", `../custody/${id}`, `${id}\n`, `${id}.json?`, `${origin}/custody/${id}`, "<b>"];
  const queries: Record<string, string>[] = [
    ...bad.map((receipt) => ({ receipt })),
    { sample: "../samples/approved" },
    { sample: "constructor" },
  ];
  for (const query of queries) {
    assert.deepEqual(await visit(query), [], JSON.stringify(query));
    assert.match(await textIn(page, "#notices"), /^Cannot open it/);
  }
  assert.deepEqual(problems, []);
});
