import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { Outcome } from "../../examples/lib/child.ts";
import { AGENT, PRINCIPAL } from "../../examples/lib/deployment.ts";
import type { Envelope } from "../../examples/lib/envelope.ts";
import { inRepository, programPath } from "../../examples/lib/repository.ts";
import type { Workspace } from "../../examples/lib/workspace.ts";
import { requestIdIn } from "./support/requests.ts";
import { assertError, emptyWorkspace, TestSite, upstream } from "./support/site.ts";

const FILESYSTEM_SERVER = inRepository(
  "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
);
const PAYMENTS_SERVER = inRepository("examples/payments/server.ts");

/** Runs `init` around a Node.js server, with the workspace's home/ as the user's home. */
function init(workspace: Workspace, flags: string[], ...server: string[]) {
  const args = ["init", ...flags, "--", process.execPath, ...server];
  const env = { HOME: workspace.path("home"), XDG_CONFIG_HOME: "" };
  return workspace.spawn({ command: programPath("agent-custody"), args }, env).finish();
}

/** Connects the official client to the entry that `init` printed, from another directory. */
async function connect(workspace: Workspace, { code, stdout, stderr }: Outcome): Promise<Client> {
  assert.equal(code, 0, stderr);
  const client = new Client({ name: "test", version: "1.0.0" });
  workspace.onClose(() => client.close());
  const entry = JSON.parse(stdout).mcpServers.custody;
  await client.connect(new StdioClientTransport({ ...entry, cwd: "/", stderr: "ignore" }));
  return client;
}

test("through init's entry, the official client's write_file waits for a person, then happens once", async (t) => {
  const workspace = emptyWorkspace(t);
  workspace.write("notes/old.txt", "already here");
  const outcome = await init(workspace, [], FILESYSTEM_SERVER, "notes");
  const client = await connect(workspace, outcome);
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "write_file"));
  const read = await client.callTool({
    name: "read_text_file",
    arguments: { path: workspace.path("notes/old.txt") },
  });
  assert.deepEqual(read.content, [{ type: "text", text: "already here" }]);

  const write = async (content: string) => {
    const path = workspace.path("notes/new.txt");
    const result = await client.callTool({ name: "write_file", arguments: { path, content } });
    return JSON.stringify(result.content);
  };
  const id = requestIdIn(await write("signed text"));
  assert.match(outcome.stderr, /agent-custody approvals list --config \S*custody\/gateway\.json/);
  await workspace.cliOrThrow(
    ...["approvals", "approve", id, "--config=custody/gateway.json", "--yes"],
    "--key=home/.config/agent-custody/keys/approver.key",
  );
  assert.notEqual(requestIdIn(await write("other text")), id);
  assert.equal(workspace.has("notes/new.txt"), false);

  await write("signed text");
  assert.equal(workspace.read("notes/new.txt"), "signed text");
  workspace.remove("notes/new.txt");
  assert.match(await write("signed text"), /already ran/);
  assert.equal(workspace.has("notes/new.txt"), false);

  assert.match(outcome.stderr, /agent-custody verify .*--trust \S*custody\/trust\.json/s);
  const report = await workspace.cliOrThrow(
    ...["verify", "--markdown", "custody/receipts", "--trust=custody/trust.json"],
    ...["--log=custody/log.jsonl", "--require-single-use"],
  );
  assert.match(report, /All 5 receipts verify/);
});

test("init protects the tools that write, and leaves no private key but the gateway's", async (t) => {
  const workspace = emptyWorkspace(t);
  assert.equal((await init(workspace, [], PAYMENTS_SERVER, "ledger")).code, 0);
  const { approvals } = JSON.parse(workspace.read("custody/gateway.json"));
  assert.deepEqual(approvals.tools, [{ tool: "stripe.refund", minApprovers: 1 }]);
  assert.deepEqual(approvals.requests, { dir: "approval-requests" });
  const secrets = readdirSync(workspace.path("custody"), { recursive: true, encoding: "utf8" })
    .map((name) => `custody/${name}`)
    .filter((name) => statSync(workspace.path(name)).isFile())
    .filter((name) => workspace.read(name).includes("PRIVATE KEY"));
  assert.deepEqual(secrets, ["custody/keys/gateway.key"]);

  assertError(await init(workspace, [], PAYMENTS_SERVER, "ledger"), /overwrites nothing/);
});

test("init takes two approvers' public keys, and then both must sign", async (t) => {
  const site = new TestSite(t);
  const flags = [
    ...[`--principal=${PRINCIPAL}`, `--agent=${AGENT}`, "--principal-key=keys/principal.key"],
    ...["--approval-key=keys/approver.pub", "--approval-key=keys/second-approver.pub"],
    ...["--min-approvers=2", "--protect=*"],
  ];
  const client = await connect(
    site,
    await init(site, flags, ...upstream("calls.jsonl", "echo").args),
  );
  const call = (approval: Envelope) =>
    client.callTool({ name: "echo", _meta: { "agent-custody/approval": approval } });
  assert.equal(
    (await call(site.approve({}, { tool: "echo" }, [site.keys.approver]))).isError,
    true,
  );
  assert.equal((await call(site.approve({}, { tool: "echo" }))).isError, undefined);
  assert.equal(site.has("home"), false, "no key needed making");
});

test("init writes nothing when it cannot finish", async (t) => {
  const workspace = emptyWorkspace(t);
  const server = upstream("calls.jsonl", "echo").args;
  const cases: [flags: string[], server: string[], message: RegExp][] = [
    [["--keys-dir=custody/people"], server, /private key inside the gateway's directory/],
    [["--protect=ecko"], server, /offers no tool "ecko".*"echo"/],
    [["--min-approvers=2"], server, /different --approval-key for each person/],
    [["--env=NO_VALUE"], server, /--env takes NAME=VALUE/],
    [[], upstream("calls.jsonl").args, /offers no tools/],
    [[], ["--eval", ""], /did not start as an MCP server/],
  ];
  for (const [flags, command, message] of cases) {
    assertError(await init(workspace, flags, ...command), message);
    assert.deepEqual(readdirSync(workspace.directory), []);
  }
});
