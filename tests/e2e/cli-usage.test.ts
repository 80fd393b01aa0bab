import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT, KEY_NAMES, PRINCIPAL } from "../../examples/lib/deployment.ts";
import { receiptFile } from "../../examples/lib/receipts.ts";
import { type Program, programPath } from "../../examples/lib/repository.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { StdioAgent } from "../../examples/lib/stdio-agent.ts";
import { ARGS, assertAnswer, assertError, emptyWorkspace, TestSite } from "./support/site.ts";

const COMMANDS = [
  "init",
  "keygen",
  "grant",
  "delegate",
  "gateway",
  "token",
  "check",
  "fsck",
  "reconcile",
  "approve",
  "countersign",
  "verify",
  "reveal",
  "export",
  "audit",
  "log",
  "witness",
  "log-check",
  "log-export",
  "verify-perathos",
];

test("with no command, --help or -h, the CLI lists its commands on stderr and succeeds", async (t) => {
  const workspace = emptyWorkspace(t);
  for (const args of [[], ["--help"], ["-h"]]) {
    const { code, stdout, stderr } = await workspace.cli(...args);
    assert.deepEqual({ code, stdout }, { code: 0, stdout: "" });
    for (const command of COMMANDS) assert.match(stderr, new RegExp(`^ +${command} `, "m"));
  }
});

for (const command of COMMANDS) {
  test(`${command} has help with an example, and names a required flag that is missing`, async (t) => {
    const workspace = emptyWorkspace(t);
    const help = await workspace.cli(command, "--help");
    assert.equal(help.code, 0);
    assert.match(help.stderr, new RegExp(`Examples?:\n +agent-custody ${command} `));
    assertError(await workspace.cli(command), /is required/);
  });
}

test("approvals lists its own commands, and each says what it lacks", async (t) => {
  const workspace = emptyWorkspace(t);
  assert.match((await workspace.cli("--help")).stderr, /^ +approvals /m);
  const help = await workspace.cli("approvals", "--help");
  assert.match(help.stderr, /Examples?:\n +agent-custody approvals /);
  for (const command of ["list", "show", "approve", "deny", "watch", "serve", "page", "prune"]) {
    assert.match(help.stderr, new RegExp(`^ +${command} `, "m"));
    assertError(await workspace.cli("approvals", command), /is required/);
  }
});

test("a subcommand whose use is not obvious has an example of its own", async (t) => {
  const workspace = emptyWorkspace(t);
  for (const [start, commands] of Object.entries({
    operations: ["list", "show", "close"],
    approvals: ["approve", "deny", "page", "prune"],
    "log-admin --dir translog": [
      "tenant plan",
      "token add",
      "token revoke",
      "policy add",
      "import",
    ],
  })) {
    for (const command of commands) {
      const { stderr } = await workspace.cli(...`${start} ${command} --help`.split(" "));
      assert.match(stderr, new RegExp(`Example:\n +agent-custody ${start} ${command} `));
    }
  }
});

test("log-admin lists its own commands, and each says what it lacks", async (t) => {
  const workspace = emptyWorkspace(t);
  assert.match((await workspace.cli("--help")).stderr, /^ +log-admin /m);
  const help = await workspace.cli("log-admin", "--help");
  assert.match(help.stderr, /Examples?:\n +agent-custody log-admin /);
  for (const command of [
    ["tenant", "list"],
    ["token", "add"],
    ["policy", "add"],
    ["audit"],
    ["import"],
  ]) {
    assert.match(help.stderr, new RegExp(`^ +${command[0]} `, "m"));
    assertError(await workspace.cli("log-admin", ...command), /is required/);
  }
});

test("an unknown flag is an error, and the command does nothing", async (t) => {
  const workspace = emptyWorkspace(t);
  assertError(await workspace.cli("keygen", "--dir=keys", "--name=me", "--force"), /--force/);
  assert.equal(workspace.has("keys"), false);
});

test("a misspelt flag is named, though it leaves a required one missing", async (t) => {
  assertError(await emptyWorkspace(t).cli("gateway", "--confg", "gateway.json"), /--confg/);
});

test("an unknown command exits with 2, and suggests the nearest", async (t) => {
  const { code, stdout, stderr } = await emptyWorkspace(t).cli("verfy");
  assert.deepEqual({ code, stdout }, { code: 2, stdout: "" });
  assert.match(stderr, /^error: unknown command "verfy".*"verify"/);
});

test("all five programs have help, and report one version", async (t) => {
  const workspace = emptyWorkspace(t);
  const programs: Program[] = [
    "agent-custody",
    "custody-gateway",
    "custody-approvals",
    "custody-translog",
    "custody-verifier",
  ];
  const versions = new Set<string>();
  for (const program of programs) {
    const run = (flag: string) =>
      workspace.spawn({ command: programPath(program), args: [flag] }).finish();
    assert.match((await run("--help")).stderr, new RegExp(`^${program} \\[OPTIONS\\]`, "m"));
    const { stdout } = await run("--version");
    assert.match(stdout, new RegExp(`^${program} \\d+\\.\\d+\\.\\d+\n$`));
    versions.add(stdout.slice(program.length));
  }
  assert.equal(versions.size, 1);
});

test("files saved with a byte-order mark and CRLF line ends work throughout", async (t) => {
  const site = new TestSite(t);
  const resave = (name: string) =>
    site.write(name, `\uFEFF${site.read(name).replaceAll("\n", "\r\n")}`);
  site.write("args.json", ARGS);
  site.write("gateway.json", site.config());
  for (const name of KEY_NAMES) for (const half of ["key", "pub"]) resave(`keys/${name}.${half}`);
  for (const name of ["args.json", "gateway.json", "grant.json", "policy.cedar"]) resave(name);

  const call = ["--args-file=args.json", "--field=beneficiary=customer_id", "--yes"];
  const who = [`--principal=${PRINCIPAL}`, `--agent=${AGENT}`, `--tool=${REFUND}`];
  await site.cliOrThrow(
    "approve",
    "--key=keys/approver.key",
    ...who,
    ...call,
    "--out=approval.json",
  );
  resave("approval.json");
  await site.cliOrThrow("countersign", "approval.json", "--key=keys/second-approver.key", ...call);

  const args = ["gateway", "--config=gateway.json"];
  const agent = await StdioAgent.connect(
    site.spawn({ command: programPath("agent-custody"), args }),
  );
  const answer = await agent.call(REFUND, ARGS, JSON.parse(site.read("approval.json")));
  assertAnswer(answer, "executed");
  resave(receiptFile(answer.receiptId));
  await site.assertVerified(1);
});

test("a UTF-16 file is refused with advice", async (t) => {
  const workspace = emptyWorkspace(t);
  workspace.write("gateway.json", Buffer.from("\uFEFF{}", "utf16le"));
  assertError(await workspace.cli("gateway", "--config=gateway.json"), /UTF-16; save it as UTF-8/);
});
