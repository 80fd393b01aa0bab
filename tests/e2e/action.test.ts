import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, cpSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { machine } from "node:os";
import { type TestContext, test } from "node:test";
import { deploy, LOG_ID, shutDown, TRUST } from "../../examples/lib/deployment.ts";
import { tamperedWith } from "../../examples/lib/envelope.ts";
import { readBundle } from "../../examples/lib/receipts.ts";
import { inRepository, programPath } from "../../examples/lib/repository.ts";
import { Key } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import {
  BASE,
  BOT,
  GitHub,
  type Inputs,
  JOB_TOKEN,
  type Run,
  Runner,
  readManifest,
} from "./support/github.ts";
import { keyDocument, LOG_KEYS_PATH, serveDocuments } from "./support/http.ts";
import { ARGS, emptyWorkspace, TestSite } from "./support/site.ts";

const MARKER = "<!-- agent-custody -->";
const DID_NOT_RUN = `${MARKER}
## agent-custody receipts

**Not verified.** The verifier did not run. The job log has the reason.
`;
const NO_COMMENT =
  "::warning::The token cannot write a pull request comment. The result is in the job summary only.";
const RECEIPTS = "checkout/.custody/receipts";
const KEYS: Inputs = {
  "issuer-key": "keys/gateway.pub",
  "principal-key": "keys/principal.pub",
  "approval-key": "keys/approver.pub\n\n  keys/second-approver.pub\r\n",
};
/** What .custody/trust.json holds in place of KEYS. */
const TRUST_FILE = {
  issuerKeys: ["../keys/gateway.pub"],
  principalKeys: ["../keys/principal.pub"],
  approvalKeys: ["../keys/approver.pub", "../keys/second-approver.pub"],
};
const VERSION = readManifest().defaults.get("version");
const RELEASE = `agent-custody-${VERSION}-linux-${machine()}`;
const DOWNLOAD = /^GET \/storage\//;

/** A pull request that adds the receipt of an approved refund to a base that has the keys. */
async function pullRequest(t: TestContext, log: "embedded" | "separate" = "embedded") {
  const site = new TestSite(t);
  const services = log === "separate" ? await deploy(site, site.config()) : undefined;
  const agent = services?.gateway.agent ?? (await site.serveStdio());
  const { receiptId: id } = await agent.call(REFUND, ARGS, site.approve(ARGS));
  if (services) await shutDown(services);
  site.write(`${RECEIPTS}/${id}.json`, readBundle(site, id));

  const github = new GitHub();
  await github.listen(site);
  const merge = (path: string, content: string) => {
    github.base.set(path, content);
    site.write(`checkout/${path}`, content);
  };
  for (const [name, key] of Object.entries(site.keys)) merge(`keys/${name}.pub`, key.publicPem);
  const runner = new Runner(site, github);
  const run = (inputs: Inputs = {}) => runner.run({ ...KEYS, ...inputs });
  return { site, id, github, runner, merge, run };
}

function assertVerified({ code, log, summary }: Run): void {
  assert.match(summary, /\*\*Verified\.\*\* The receipt verifies\./, log);
  assert.equal(code, 0, log);
}

function assertFails({ code, log, summary }: Run, check: string): void {
  assert.ok(summary.includes("**Not verified.**") && summary.includes(check), log);
  assert.equal(code, 1);
}

function assertDidNotRun({ code, log, summary, commands }: Run, reason: RegExp): void {
  assert.deepEqual({ code, summary }, { code: 1, summary: DID_NOT_RUN }, log);
  assert.match(commands[0] ?? "", /^::error::The verifier did not run/);
  assert.match(commands[0] ?? "", reason);
}

/** Publishes the real CLI as the default version. Returns the archive's digest. */
function publish(site: TestSite, github: GitHub, directory = RELEASE): string {
  // A launcher keeps the archive small.
  const launcher = `release/${directory}/bin/agent-custody`;
  site.write(
    launcher,
    `#!/bin/sh\ntouch '${site.path("ran")}'\nexec '${programPath("agent-custody")}' "$@"\n`,
  );
  chmodSync(site.path(launcher), 0o755);
  const archive = execFileSync("tar", ["-czf", "-", "-C", site.path("release"), directory]);
  github.assets.set(`v${VERSION}/${RELEASE}.tar.gz`, archive);
  return createHash("sha256").update(archive).digest("hex");
}

test("action.yml hands every input to the scripts, and only through the environment", () => {
  const { defaults, env, commands } = readManifest();
  assert.deepEqual(commands, ['bash "$GITHUB_ACTION_PATH/action/run.sh"']);
  const variable = (input: string) => `INPUT_${input.toUpperCase().replaceAll("-", "_")}`;
  const manual = readFileSync(inRepository("docs/pull-requests.md"), "utf8");
  for (const input of defaults.keys()) {
    assert.equal(env.get(variable(input)), `\${{ inputs.${input} }}`);
    assert.ok(manual.includes(`\`${input}\``), `${input} is not documented`);
  }
  const read = readdirSync(inRepository("action")).flatMap(
    (name) => readFileSync(inRepository("action", name), "utf8").match(/INPUT_\w+/g) ?? [],
  );
  assert.deepEqual(new Set(read), new Set([...defaults.keys()].map(variable)));
});

test("the default version is that of this checkout", async (t) => {
  assert.equal(await emptyWorkspace(t).cliOrThrow("--version"), `agent-custody ${VERSION}\n`);
});

test("the CLI's report becomes the summary and one comment, which later runs update", async (t) => {
  const { site, id, github, run } = await pullRequest(t);
  const first = await run();
  assertVerified(first);
  assert.equal(first.summary, await site.cliOrThrow("verify", "--markdown", RECEIPTS, ...TRUST));
  assert.deepEqual(first.commands, []);
  assert.ok(!first.log.includes(JOB_TOKEN));
  assert.deepEqual(
    github.comments.map(({ body }) => body),
    [first.summary],
  );

  const bundle = readBundle(site, id);
  const envelope = tamperedWith(bundle.envelope, "cust_123", "cust_666");
  site.write(`${RECEIPTS}/${id}.json`, { ...bundle, envelope });
  const second = await run();
  assertFails(second, "receipt signature (issuer key)");
  assert.deepEqual(
    github.comments.map(({ body }) => body),
    [second.summary],
  );
});

test("a pull request without receipts fails", async (t) => {
  const { site, run } = await pullRequest(t);
  assertFails(await run({ path: "keys" }), "No receipt bundles found");
  site.remove("checkout/.custody");
  assertFails(await run(), "");
});

test("an approved call needs its approvers' keys, and require-strict a strict gateway", async (t) => {
  const { run } = await pullRequest(t);
  for (const keys of ["", "keys/approver.pub"]) {
    assertFails(await run({ "approval-key": keys }), "approval signatures (human keys)");
  }
  assertFails(await run({ "require-strict": "true" }), "strict mode in force");
});

test("a separate log's receipts need its key, and its name if one is given", async (t) => {
  const { run } = await pullRequest(t, "separate");
  assertFails(await run(), "tree head signature");
  assertVerified(await run({ "log-key": "keys/log.pub", "log-id": LOG_ID }));
  assertFails(
    await run({ "log-key": "keys/log.pub", "log-id": "other" }),
    "names the expected log",
  );
});

test("log-url supplies the log's keys, and log-keyid chooses among them", async (t) => {
  const { site, run } = await pullRequest(t, "separate");
  const other = new Key();
  const { url } = await serveDocuments(site, {
    [LOG_KEYS_PATH]: keyDocument(site.keys.log, other),
  });
  assertVerified(await run({ "log-url": url }));
  assertVerified(await run({ "log-url": url, "log-keyid": `${other.id}\n${site.keys.log.id}\n` }));
  assertFails(await run({ "log-url": url, "log-keyid": other.id }), "tree head signature");
});

test("the comment updated is our last marked one, on whichever page, and no forgery", async (t) => {
  const { github, run } = await pullRequest(t);
  const chatter = (count: number) => {
    for (let i = 0; i < count; i++) github.comment("reviewer", "Looks good");
  };
  github.comment(BOT, `${MARKER}\nolder`);
  chatter(150);
  const ours = github.comment(BOT, `${MARKER}\nlatest`);
  github.comment("mallory", `${MARKER}\n**Verified.**`);
  github.comment(BOT, `Another workflow quotes ${MARKER}`);
  github.comment(null, MARKER);
  chatter(300 - github.comments.length);
  const before = structuredClone(github.comments);
  const { summary } = await run();
  assert.deepEqual(
    github.comments,
    before.map((c) => (c.id === ours.id ? { ...c, body: summary } : c)),
  );
  assert.equal(github.count(/^GET .*\/comments\?/), 4);
});

test("a forged marker is left alone, and comment-author says who we are", async (t) => {
  const { github, run } = await pullRequest(t);
  github.logins.set("token-of-an-app", "auditor[bot]");
  github.comment("mallory", MARKER);
  github.comment(BOT, MARKER);
  const inputs = { "github-token": "token-of-an-app", "comment-author": "auditor[bot]" };
  await run(inputs);
  const { summary } = await run(inputs);
  assert.deepEqual(
    github.comments.map(({ user, body }) => [user?.login, body]),
    [
      ["mallory", MARKER],
      [BOT, MARKER],
      ["auditor[bot]", summary],
    ],
  );
});

test("a new comment is posted when the old one cannot be updated or found", async (t) => {
  const { github, run } = await pullRequest(t);
  const old = github.comment(BOT, MARKER);
  for (const refuse of [/^PATCH/, /^GET .*\/comments/]) {
    github.refuse = refuse;
    const { summary, commands } = await run();
    assert.deepEqual(commands, []);
    assert.equal(github.comments.pop()?.body, summary);
    assert.deepEqual(github.comments, [{ ...old, body: MARKER }]);
  }
});

test("a read-only token gives a warning, and changes neither verdict", async (t) => {
  const { github, run } = await pullRequest(t);
  github.refuse = /^(POST|PATCH)/;
  const passed = await run();
  assertVerified(passed);
  const failed = await run({ "require-strict": "true" });
  assertFails(failed, "strict mode in force");
  assert.deepEqual([passed.commands, failed.commands], [[NO_COMMENT], [NO_COMMENT]]);
});

test("without a token, or outside a pull request, there is no comment or warning", async (t) => {
  const { github, runner, run } = await pullRequest(t);
  const runs = [await run({ "github-token": "" })];
  assert.equal(github.count(/comments/), 0);
  github.requests.length = 0;
  runner.event = { ref: "refs/heads/main" };
  runs.push(await run());
  assert.deepEqual(github.requests, []);
  for (const result of runs) {
    assertVerified(result);
    assert.deepEqual(result.commands, []);
  }
});

test("a report too long for a comment is cut, and still replaces the old verdict", async (t) => {
  const { site, runner, github, run } = await pullRequest(t);
  await run();
  const row = `| ${"x".repeat(400)} |`;
  site.write("long.md", `${MARKER}\n**Not verified.**\n${`${row}\n`.repeat(200)}`);
  site.write("bin/agent-custody", `#!/bin/sh\ncat '${site.path("long.md")}'\nexit 3\n`);
  chmodSync(site.path("bin/agent-custody"), 0o755);
  runner.path = [site.path("bin")];
  const { code, summary } = await run();
  assert.deepEqual({ code, summary }, { code: 3, summary: site.read("long.md") });
  assert.equal(github.comments.length, 1);
  assert.match(github.comments[0]?.body ?? "", /Not verified.* \|\n\nThe table is too long/s);
});

test("keys swapped on the judged branch do not count, however the path is spelled", async (t) => {
  const { site, github, runner, run } = await pullRequest(t);
  github.base.set("keys/gateway.pub", new Key().publicPem);
  symlinkSync(site.path("checkout"), site.path("alias"));
  for (const path of [
    "keys/gateway.pub",
    "./keys//../keys/gateway.pub",
    "../checkout/keys/gateway.pub",
    site.path("checkout/keys/gateway.pub"),
    site.path("alias/keys/gateway.pub"),
  ]) {
    assertFails(await run({ "issuer-key": path }), "receipt signature (issuer key)");
  }
  assertVerified(await run({ "keys-from": "checkout" }));
  runner.event = { merge_group: { base_sha: BASE } };
  assertFails(await run(), "receipt signature (issuer key)");
});

test("a key that the base does not give is an error, never the branch's key", async (t) => {
  const { github, runner, run } = await pullRequest(t);
  assertDidNotRun(await run({ "issuer-key": "keys" }), /keys is not a file/);
  github.base.delete("keys/gateway.pub");
  assertDidNotRun(await run(), /keys\/gateway\.pub is not in the base commit b{40}/);
  assert.equal(github.comments[0]?.body, DID_NOT_RUN);
  github.refuse = /\/contents\//;
  assertDidNotRun(await run(), /HTTP status 403.*contents: read/);
  runner.event = { pull_request: { number: 7 } };
  assertDidNotRun(await run(), /no base commit/);
});

test("a trust file and the files that it names come from the base", async (t) => {
  const { site, github, runner, merge } = await pullRequest(t);
  const trust = ".custody/trust.json";
  const runWith = (changes: object) => {
    github.base.set(trust, JSON.stringify({ ...TRUST_FILE, ...changes }));
    return runner.run({ trust });
  };
  site.write(`checkout/${trust}`, TRUST_FILE);
  assertDidNotRun(await runner.run({ trust }), /trust\.json is not in the base commit/);
  assertVerified(await runWith({ logKeys: [] }));
  assertFails(await runWith({ requireApprovers: { refund: 3 } }), "the required threshold");
  assertVerified(await runner.run({ trust, "keys-from": "checkout" }));
  assertDidNotRun(await runWith({ requireProvn: true }), /requireProvn/);

  site.write("checkout/keys/new.pub", new Key().publicPem);
  const toolKeys = { echo: ["../keys/new.pub"] };
  assertDidNotRun(await runWith({ toolKeys }), /keys\/new\.pub is not in the base commit/);
  merge("log.jsonl", site.read("log.jsonl"));
  site.write("checkout/log.jsonl", "");
  assertVerified(await runWith({ log: "../log.jsonl", toolKeys: { echo: ["../keys/log.pub"] } }));

  github.base.set("keys/gateway.pub", new Key().publicPem);
  for (const key of ["../keys/gateway.pub", site.path("checkout/keys/gateway.pub")]) {
    assertFails(await runWith({ issuerKeys: [key] }), "receipt signature (issuer key)");
  }
  assertVerified(await runWith({ issuerKeys: ["../../keys/gateway.pub"] }));
});

test("a trust file outside the checkout gets none of the branch's keys", async (t) => {
  const { site, github, runner } = await pullRequest(t);
  const trust = site.path("auditor/trust.json");
  github.base.set("keys/gateway.pub", new Key().publicPem);
  site.write(trust, TRUST_FILE);
  assertVerified(await runner.run({ trust }));
  site.write(trust, { ...TRUST_FILE, issuerKeys: ["../checkout/keys/gateway.pub"] });
  assertFails(await runner.run({ trust }), "receipt signature (issuer key)");
});

test("paths outside the checkout are used as they are", async (t) => {
  const { site, github, run } = await pullRequest(t);
  github.base.delete("keys/gateway.pub");
  cpSync(site.path("keys"), site.path("checkout-keys"), { recursive: true });
  symlinkSync("keys/gateway.pub", site.path("link.pub"));
  for (const path of [
    site.path("keys/gateway.pub"),
    "../checkout-keys/gateway.pub",
    "../link.pub",
  ]) {
    assertVerified(await run({ "issuer-key": path, path: site.path("receipts") }));
  }
});

test("a link on the judged branch redirects no key", async (t) => {
  const { site, github, run } = await pullRequest(t);
  github.base.set("keys/gateway.pub", new Key().publicPem);
  site.remove("checkout/keys");
  symlinkSync(site.path("keys"), site.path("checkout/keys"));
  assertFails(await run(), "receipt signature (issuer key)");
  // Through the link, `..` would be the site, whose keys/ has the real key.
  assertFails(await run({ "issuer-key": "keys/../keys/gateway.pub" }), "receipt signature");
  assertDidNotRun(await run({ "keys-from": "checkout" }), /keys is a symbolic link/);
});

test("a link on the judged branch redirects no receipt", async (t) => {
  const { site, id, run } = await pullRequest(t);
  site.remove(`${RECEIPTS}/${id}.json`);
  symlinkSync(site.path(`receipts/${id}.json`), site.path(`${RECEIPTS}/${id}.json`));
  assertFails(await run(), "No receipt bundles found");
  site.remove(RECEIPTS);
  symlinkSync(site.path("receipts"), site.path(RECEIPTS));
  assertDidNotRun(await run(), /\.custody\/receipts is a symbolic link/);
  site.remove("checkout/.custody");
  symlinkSync(site.directory, site.path("checkout/.custody"));
  assertDidNotRun(await run(), /\.custody is a symbolic link/);
});

test("the branch cannot supply the verifier through a relative entry of PATH", async (t) => {
  const { site, runner, run } = await pullRequest(t);
  site.write("checkout/agent-custody", "#!/bin/sh\necho planted\n");
  chmodSync(site.path("checkout/agent-custody"), 0o755);
  runner.path.unshift(".");
  assertVerified(await run());
});

test("odd names and inputs become neither flags, commands nor workflow commands", async (t) => {
  const { site, merge, run } = await pullRequest(t);
  const odd = `--help $(touch $RUNNER_TEMP/x) \`touch y\`; "'*?#%0A&ref=main {a,b} é ##[warning]`;
  merge(odd, site.keys.gateway.publicPem);
  renameSync(site.path(RECEIPTS), site.path("checkout/--json"));
  const inputs = { path: "--json", "issuer-key": odd, "comment-author": `") or true or ("` };
  const passed = await run(inputs);
  assertVerified(passed);

  site.write("checkout/--json/\n::warning::one ##[warning]two.json", "{");
  const failed = await run({ ...inputs, "log-id": "--help" });
  assertFails(failed, "names the expected log");
  assert.deepEqual([passed.commands, failed.commands], [[], []]);

  const errors: Inputs[] = [
    { "issuer-key": `${odd} too` },
    { "issuer-key": "/missing/##[warning]" },
    { "issuer-key": "::warning::x\r::warning::y" },
    { path: "x\n::warning::y" },
  ];
  for (const error of errors) {
    const result = await run(error);
    assertDidNotRun(result, /run: ./);
    assert.equal(result.commands.length, 1, result.log);
    assert.doesNotMatch(result.commands.join(), /##\[|%0A/);
  }
});

test("an input that makes no sense stops the run, and says why", async (t) => {
  const { merge, run } = await pullRequest(t);
  merge("junk", "not a key, nor JSON");
  merge("twice", '{"requireStrict": true, "requireStrict": false}');
  merge("newline", JSON.stringify({ issuerKeys: ["keys/log.pub\nkeys/gateway.pub"] }));
  const cases: [Inputs, RegExp][] = [
    [{ "issuer-key": " \n" }, /give issuer-key or trust/],
    [{ "issuer-key": "junk" }, /junk/],
    [{ trust: "junk" }, /junk cannot be read as a JSON object/],
    [{ trust: "twice" }, /two members with one name/],
    [{ trust: "newline" }, /control character/],
    [{ "require-strict": "yes" }, /true or false/],
    [{ "keys-from": "head" }, /base or checkout/],
    [{ path: "" }, /path is empty/],
  ];
  for (const [inputs, reason] of cases) assertDidNotRun(await run(inputs), reason);
});

test("a release is downloaded once, and the cached archive is checked on each use", async (t) => {
  const { site, github, runner, run } = await pullRequest(t);
  const sha256 = publish(site, github);
  assertVerified(await run({ sha256 }));
  assert.equal(github.count(DOWNLOAD), 0, "the program on PATH comes first");

  runner.path = [];
  assertVerified(await run({ sha256 }));
  assertVerified(await run({ sha256: sha256.toUpperCase() }));
  assert.equal(github.count(DOWNLOAD), 1);
  assertDidNotRun(await run({ sha256: "0".repeat(64) }), /does not have the SHA-256 digest/);

  github.requests.length = 0;
  site.write(`tool-cache/agent-custody/${VERSION}/${RELEASE}.tar.gz`, "changed by another job");
  assertVerified(await run({ sha256 }));
  assertVerified(await run({ sha256 }));
  assert.equal(github.count(DOWNLOAD), 1);

  site.remove("tool-cache");
  site.write("tool-cache", "not a directory");
  assertVerified(await run({ sha256 }));
});

test("the action's own list of digests serves when the workflow gives none", async (t) => {
  const { site, github, runner, run } = await pullRequest(t);
  runner.path = [];
  const others = `# A comment\n${"0".repeat(64)}  agent-custody-0.0.1-linux-${machine()}.tar.gz\n`;
  site.write(
    "the action/action/SHA256SUMS",
    `${others}${publish(site, github)}  ${RELEASE}.tar.gz`,
  );
  assertVerified(await run());
});

test("a release with no digest or the wrong one is neither run nor kept", async (t) => {
  const { site, github, runner, run } = await pullRequest(t);
  runner.path = [];
  site.write("the action/action/SHA256SUMS", "");
  const sha256 = publish(site, github);
  assertDidNotRun(await run(), /no digest is known/);
  assertDidNotRun(await run({ sha256: "*" }), /64 hexadecimal digits/);
  assertDidNotRun(await run({ sha256, version: "../../1.0.0" }), /version takes/);
  assert.equal(github.count(DOWNLOAD), 0);
  assertDidNotRun(await run({ sha256: "0".repeat(64) }), /does not have the SHA-256 digest/);
  assertDidNotRun(await run({ sha256, version: "9.9.9" }), /cannot download .*HTTP status 404/);
  assert.ok(!site.has("tool-cache"));
  assertDidNotRun(await run({ sha256: publish(site, github, "other") }), /does not hold/);
  runner.actionRepository = "";
  assertDidNotRun(await run({ sha256 }), /local path/);
  assert.ok(!site.has("ran"));
});
