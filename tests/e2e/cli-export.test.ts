import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { basename } from "node:path";
import { type TestContext, test } from "node:test";
import { TRUST, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import { tamperedWith } from "../../examples/lib/envelope.ts";
import { readBundle, receiptFile } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { CAPTURE_ENV, capturing } from "./support/capture.ts";
import { LOG_ENV, startHttpLog } from "./support/http.ts";
import { type Draft, Issuer, textOf } from "./support/issuer.ts";
import { failedNames, verifyJson } from "./support/reports.ts";
import { ARGS, assertError, TestSite } from "./support/site.ts";

const PATHS = ["export", "--receipts=receipts", "--out=public"];
const PRIVATE = capturing({ "*": { args: { mode: "digest", clear: ["amount"] } } });
const IN_CLEAR = "in clear: a capture rule must withhold it (or give --allow-clear)";

function setUp(t: TestContext) {
  const site = new TestSite(t);
  const issuer = new Issuer(site);
  return {
    site,
    issuer,
    /** Files a receipt, and returns its name within the directory. */
    issue: (draft: Draft) => basename(issuer.issue(draft)),
    published: () => (site.has("public") ? readdirSync(site.path("public")).sort() : undefined),
    async run(...flags: string[]) {
      const { code, stdout, stderr } = await site.cli(...PATHS, ...TRUST, ...flags);
      return { code, lines: stdout.split("\n").slice(0, -1), stderr };
    },
  };
}

test("export copies a gateway's private receipts byte for byte, and nothing else", async (t) => {
  const { site, issuer, run, published } = setUp(t);
  const agent = await site.serveStdio(PRIVATE, CAPTURE_ENV);
  const names = [
    await agent.call(REFUND, ARGS, site.approve(ARGS)),
    await agent.call(REFUND, ARGS),
    await agent.call("throw", {}),
  ]
    .map(({ receiptId }) => `${receiptId}.json`)
    .sort();
  const linked = issuer.issue(issuer.draft().conceal());
  site.write("elsewhere.json", site.read(linked));
  site.write(`receipts/nested.json/${basename(linked)}`, site.read(linked));
  site.write("receipts/notes.txt", "not a receipt");
  site.remove(linked);
  symlinkSync("../elsewhere.json", site.path(linked));

  const lines = [...names.map((name) => `copied  ${name}`), "3 copied, 0 refused, 0 skipped"];
  for (const _ of ["first", "again"]) assert.deepEqual(await run(), { code: 0, lines, stderr: "" });
  assert.deepEqual(published(), names);
  for (const name of names)
    assert.equal(site.read(`public/${name}`), site.read(`receipts/${name}`));
});

test("export gives its lines in order of name, however many files there are", async (t) => {
  const { site, issuer, issue, run } = setUp(t);
  const good = issue(issuer.draft().conceal());
  const junk = Array.from({ length: 2100 }, (_, i) => `z${1000 + i}.json`);
  for (const name of junk) site.write(`receipts/${name}`, "{}");
  const { code, lines } = await run();
  assert.deepEqual([code, lines.pop()], [1, "1 copied, 2100 refused, 0 skipped"]);
  assert.deepEqual(
    lines.map((line) => /[\w-]+\.json/.exec(line)?.[0]),
    [good, ...junk],
  );
});

test("export refuses what does not verify or is misnamed, and still copies the rest", async (t) => {
  const { site, issuer, issue, run, published } = setUp(t);
  const draft = issuer.draft().conceal();
  const good = issue(draft);
  const bundle = readBundle(site, draft.id);
  site.write("receipts/w.json", "not JSON");
  site.write("receipts/x.json", bundle);
  site.write("receipts/y.json", {
    ...bundle,
    envelope: tamperedWith(bundle.envelope, "echo", "exit"),
  });
  site.write("receipts/z.json", {
    ...bundle,
    inclusion: { ...bundle.inclusion, hashes: ["0".repeat(64)] },
  });

  const { code, lines } = await run();
  assert.match(lines.splice(1, 1).join(), /^refused w\.json: not a receipt bundle: ./);
  assert.deepEqual(lines, [
    `copied  ${good}`,
    "refused x.json: file name matches receipt id",
    "refused y.json: receipt signature (issuer key)",
    "refused z.json: log inclusion proof; file name matches receipt id",
    "1 copied, 4 refused, 0 skipped",
  ]);
  assert.deepEqual([code, published()], [1, [good]]);
});

test("export names every check that failed", async (t) => {
  const { site, issuer, issue, run } = setUp(t);
  const draft = issuer.draft().set("issuer.keyid", "another").set("agent.id", "another");
  for (const path of ["request.argsDigest", "execution.resultDigest"]) draft.set(path, "0");
  const name = issue(draft.set("policy.errors", ["an error"]));
  const failed = failedNames(await verifyJson(site, receiptFile(draft.id), TRUST));
  assert.ok(failed.length > 3);
  assert.equal((await run()).lines[0], `refused ${name}: ${failed.join("; ")}`);
});

test("export, verify --markdown and audit say when a key holds two roles", async (t) => {
  const { site, issuer } = setUp(t);
  const file = issuer.issue(issuer.draft().conceal());
  site.write("log.jsonl", `${JSON.stringify({ hash: issuer.leaves[0]?.toString("hex") })}\n`);
  for (const command of [
    [...PATHS, ...TRUST],
    ["verify", "--markdown", file, ...TRUST],
    [
      "audit",
      `--older=${file}`,
      `--newer=${file}`,
      "--log=log.jsonl",
      "--issuer-key=keys/gateway.pub",
    ],
  ]) {
    const { code, stderr } = await site.cli(...command, "--log-key=keys/gateway.pub");
    assert.match(stderr, /^note: key \S+ counts as issuer and log\n$/);
    assert.equal(code, 0);
  }
});

const refusal = (draft: Draft) =>
  draft.set("execution", { status: "withheld", reason: "why", provenance: "observed" });

const SIDES: [what: string, make: (issuer: Issuer) => Draft, sides: string[]][] = [
  ["nothing withheld", (i) => i.draft().withFact({}, 1), ["args", "result", "facts"]],
  ["an open result", (i) => i.draft().split("request.args"), ["result"]],
  [
    "an open result whose _meta is withheld",
    (i) =>
      i
        .draft()
        .split("request.args")
        .set("execution.result._meta", { served: 1 })
        .withhold("execution.result._meta"),
    ["result"],
  ],
  ["open arguments", (i) => i.draft().split("execution.result"), ["args"]],
  [
    "one field of each side withheld",
    (i) => i.draft().split("request.args", ["amount", "currency"]).split("execution.result"),
    [],
  ],
  [
    "only nulls and empty containers",
    (i) =>
      i
        .draft()
        .set("request.args", { a: null, b: [{}] })
        .set("execution.result", { content: [] }),
    [],
  ],
  ...["", 0, false].map((a): (typeof SIDES)[number] => [
    `the argument ${JSON.stringify(a)}`,
    (i) => i.draft().set("request.args", { a }).split("execution.result"),
    ["args"],
  ]),
  ["an open reason", (i) => refusal(i.draft()).split("request.args"), ["result"]],
  [
    "a withheld reason",
    (i) => refusal(i.draft()).split("request.args").withhold("execution.reason"),
    [],
  ],
  [
    "an open error",
    (i) =>
      i
        .draft()
        .split("request.args")
        .set("execution", { status: "error", error: "why", provenance: "observed" }),
    ["result"],
  ],
  [
    "a commitment that the note does not name",
    (i) =>
      i
        .draft()
        .set("request.args", { $rest: { $custody: "withheld", sha256: "0".repeat(64) } })
        .split("execution.result"),
    ["args"],
  ],
  [
    "an open delivery",
    (i) => i.draft().delivered("github-delivery", { id: "done" }, "id").conceal(),
    ["result"],
  ],
  [
    "a withheld delivery",
    (i) =>
      i
        .draft()
        .delivered("github-delivery", { id: "done" }, "id")
        .conceal()
        .withhold("execution.upstream.rawBody"),
    [],
  ],
  [
    "a lookup that repeats a withheld argument",
    (i) => i.draft().conceal().withFact({ id: "cust_123" }, null),
    ["facts"],
  ],
  [
    "a lookup that repeats an open argument",
    (i) =>
      i
        .draft()
        .split("request.args", ["customer_id"])
        .split("execution.result")
        .withFact({ id: "cust_123" }, null),
    [],
  ],
  [
    "a lookup with a constant beside a withheld argument",
    (i) =>
      i
        .draft()
        .conceal()
        .withFact({ id: "cust_123", region: "eu" }, null)
        .withhold("facts.record.args.id"),
    [],
  ],
  [
    "a lookup with a constant, for a call with no arguments",
    (i) =>
      i.draft().set("request.args", {}).split("execution.result").withFact({ region: "eu" }, null),
    [],
  ],
  ["a reconciliation of an open payment", (i) => i.reconciliation("paid").conceal(), ["args"]],
  [
    "a reconciliation of a private payment",
    (i) => i.reconciliation("paid", (original) => original.split("request.args")).conceal(),
    [],
  ],
];

for (const [what, make, sides] of SIDES) {
  test(`export finds ${sides.join(" and ") || "nothing"} in clear given ${what}`, async (t) => {
    const { issuer, issue, run, published } = setUp(t);
    const name = issue(make(issuer));
    const copied = "1 copied, 0 refused, 0 skipped";
    if (sides.length === 0) {
      for (const flags of [[], ["--allow-clear"]]) {
        assert.deepEqual(await run(...flags), {
          code: 0,
          lines: [`copied  ${name}`, copied],
          stderr: "",
        });
      }
      return;
    }
    assert.deepEqual(await run(), {
      code: 1,
      lines: [
        `refused ${name}: ${sides.join(" and ")} ${IN_CLEAR}`,
        "0 copied, 1 refused, 0 skipped",
      ],
      stderr: "agent-custody export: No receipt was copied.\n",
    });
    assert.equal(published(), undefined);
    const { code, lines, stderr } = await run("--allow-clear");
    assert.deepEqual(
      [code, lines],
      [0, [`copied  ${name} (plain values: ${sides.join(", ")})`, copied]],
    );
    assert.match(stderr, /^warning: --allow-clear is on\. /);
  });
}

test("--since keeps its own instant, and an older receipt cannot fail the run", async (t) => {
  const { site, issuer, issue, run, published } = setUp(t);
  const at = (timestamp: string) => issuer.draft("sdk").set("timestamp", timestamp);
  const before = "2026-03-01T23:59:59.999Z";
  const kept = issue(at("2026-03-02T00:00:00.000Z").conceal());
  const unsigned = at(before);
  const old = [
    issue(at(before)),
    issue(at(before).set("request.argsDigest", "0".repeat(64))),
    basename(new Issuer(site, site.keys.log).issue(unsigned)),
  ];
  for (const since of ["2026-03-02", "2026-03-02T01:00:00+01:00"]) {
    const { code, lines } = await run(`--since=${since}`);
    assert.deepEqual([code, lines.pop()], [0, "1 copied, 0 refused, 3 skipped"]);
    const skipped = old.map((name) => `skipped ${name}: issued ${before}, before --since`);
    assert.deepEqual(lines.sort(), [`copied  ${kept}`, ...skipped.sort()]);
  }
  assert.deepEqual(published(), [kept]);
  const none = await run("--since=2026-03-03");
  assert.deepEqual([none.code, none.stderr], [1, "agent-custody export: No receipt was copied.\n"]);
});

test("export never writes through a link in --out", async (t) => {
  const { site, issuer, issue, run } = setUp(t);
  site.write("target.txt", "untouched");
  mkdirSync(site.path("public"));
  for (const target of ["../target.txt", "../absent.txt"]) {
    symlinkSync(target, site.path(`public/${issue(issuer.draft().conceal())}`));
  }
  await run();
  assert.deepEqual([site.read("target.txt"), site.has("absent.txt")], ["untouched", false]);
});

test("a file's name cannot forge a line of the report", async (t) => {
  const { site, run } = setUp(t);
  site.write("receipts/x\ncopied  y\u001b[2J.json", textOf(""));
  const { lines } = await run();
  assert.equal(lines.length, 2);
  assert.match(lines.join(), /^[ -~]+$/);
});

test("export fails on an empty directory, and refuses senseless arguments", async (t) => {
  const { site, run, published } = setUp(t);
  assertError(await site.cli(...PATHS, ...TRUST), /receipts/);
  mkdirSync(site.path("receipts"));
  assert.deepEqual(await run(), {
    code: 1,
    lines: ["0 copied, 0 refused, 0 skipped"],
    stderr: "agent-custody export: The receipts directory holds no receipt bundle.\n",
  });
  symlinkSync("receipts", site.path("alias"));
  for (const out of ["receipts", "./receipts/", "alias"]) {
    assertError(await site.cli("export", "--receipts=receipts", `--out=${out}`, ...TRUST), /--out/);
  }
  assertError(
    await site.cli("export", "--receipts=grant.json", "--out=public", ...TRUST),
    /directory/,
  );
  for (const since of ["yesterday", "03/02/2026", "2026-02-30"]) {
    assertError(await site.cli(...PATHS, ...TRUST, `--since=${since}`), /--since/);
  }
  assertError(await site.cli(...PATHS), /--issuer-key/);
  assert.equal(published(), undefined);
});

test("export takes a log's key from a file or its URL, and the auditor's demands", async (t) => {
  const { site, run } = setUp(t);
  const log = await startHttpLog(site);
  const agent = await site.serveStdio(
    { ...PRIVATE, ...log.config() },
    { ...CAPTURE_ENV, ...LOG_ENV },
  );
  const { receiptId } = await agent.call("echo", ARGS);
  const refused = `refused ${basename(receiptFile(receiptId))}: `;
  assert.equal((await run()).lines[0], `${refused}tree head signature`);
  assert.equal((await site.cli(...PATHS, ...TRUST_WITH_LOG)).code, 0);
  assert.equal((await run(`--log-url=${log.url}`)).code, 0);
  assert.equal(
    (await run(`--log-url=${log.url}`, "--require-approvers=echo=1")).lines[0],
    `${refused}approval meets the required threshold`,
  );
});
