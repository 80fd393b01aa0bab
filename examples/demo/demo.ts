// A refund that needs two people, through the four services. Every outcome that it prints
// comes from them, and it fails on any that is not the promised one.
//
//   node demo.ts [EMPTY_DIRECTORY]    (default: out/demo, which it clears first)

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { relative, resolve } from "node:path";
import { styleText } from "node:util";
import { type Answer, type JsonInput, jsonBytes } from "../lib/agent.ts";
import { type Deployment, deploy, httpUrlOf, shutDown, TRUST_WITH_LOG } from "../lib/deployment.ts";
import { payloadOf, tamperedWith } from "../lib/envelope.ts";
import type { Check, ExecutionStatus, Report } from "../lib/messages.ts";
import { readBundle, readReceipt, receiptFile, receiptIds } from "../lib/receipts.ts";
import { inRepository, programPath } from "../lib/repository.ts";
import { until } from "../lib/wait.ts";
import { Workspace } from "../lib/workspace.ts";
import { callTool } from "./agent.ts";
import { approve, countersign, decide, LEDGER, REFUND_TOOL, setUp } from "./setup.ts";

const REFUND = { customer_id: "cust_123", amount: 2500, currency: "GBP" };
const INFLATED_AMOUNT = 250_000;
/** Long enough for the second approver to sign on a busy machine, short enough to wait out. */
const BRIEF_SECONDS = 3;
const LOG_ENV = { LOG_TOKEN: randomBytes(32).toString("hex") };
const WITH_MCP = { flags: ["--http-listen=127.0.0.1:0"], env: LOG_ENV };
const LOG_WITH_HTTP = { flags: ["--http=127.0.0.1:0", "--token-env=LOG_TOKEN"], env: LOG_ENV };
const LOG_EXPORT = "log-export";
const SINGLE_USE = [`--log=${LOG_EXPORT}/log.jsonl`, "--require-single-use"];

function pounds(pence: number): string {
  return (pence / 100).toLocaleString("en-GB", { style: "currency", currency: "GBP" });
}

function row(subject: string, verdict: string, good: boolean, detail: string): void {
  const label = styleText(good ? "green" : "red", verdict.padEnd(9));
  console.log(`  ${subject.padEnd(29)} ${label} ${detail}`);
}

/** Prints the part of the gateway's reason that `why` matches, with ids cut short. */
function expectRefusal(
  subject: string,
  answer: Answer,
  status: ExecutionStatus,
  why: RegExp,
): void {
  const [cause] = why.exec(answer.reason) ?? [];
  assert.ok(answer.status === status && cause, `${subject}: ${answer.status} ${answer.reason}`);
  row(subject, "refused", false, cause.replace(/\b([0-9a-f]{8})[0-9a-f-]{24,}/, "$1"));
}

/** Returns the id of the request that the call waits for. */
function expectWait(subject: string, answer: Answer): string {
  const [, id = "", count] = /request (\w+) is waiting .*\((.* signed)\)/.exec(answer.reason) ?? [];
  assert.ok(answer.status === "denied" && id, `${subject}: ${answer.status} ${answer.reason}`);
  row(subject, "asks", false, `request ${id.slice(0, 8)} is waiting: ${count}`);
  return id;
}

/** Returns the running services, and the receipt of the one refund that ran. */
async function tryRefunds(workspace: Workspace): Promise<[Deployment, string]> {
  const config = await setUp(workspace);
  let services = await deploy(workspace, config, WITH_MCP, LOG_WITH_HTTP);
  const refund = (args = REFUND): Promise<Answer> => callTool(services.gateway, REFUND_TOOL, args);
  console.log(`Started over gRPC: ${Object.keys(services).join(", ")}; and a payments MCP server.`);
  console.log(
    `An unmodified MCP client wants to refund ${pounds(REFUND.amount)} to ${REFUND.customer_id}.`,
    "Two people must sign that call.\n",
  );

  const first = await refund();
  const request = expectWait("The first call", first);
  await decide(workspace, "approver", "approve", request, "--yes");
  assert.equal(expectWait("One person approves; retry", await refund()), request);
  await decide(workspace, "second-approver", "approve", request, "--yes");
  row("The second person approves", "approved", true, "nothing runs until the agent calls again");

  const inflated = { ...REFUND, amount: INFLATED_AMOUNT };
  const other = expectWait(`Amount changed to ${pounds(INFLATED_AMOUNT)}`, await refund(inflated));
  await decide(workspace, "approver", "deny", other, "--reason=Far more than the order");
  expectRefusal(
    "A person denies that; retry",
    await refund(inflated),
    "denied",
    /^.*denied \w+ \w+/,
  );

  const exact = await refund();
  assert.equal(exact.status, "executed", exact.reason);
  row("The approved call, retried", "forwarded", true, `receipt ${exact.receiptId}`);
  expectRefusal("The same call again", await refund(), "denied", /already ran.*receipt [\w-]+/);

  console.log("\nAn agent can also bring an approval with its call:\n");
  const bring = (approval?: JsonInput) =>
    services.gateway.agent.call(REFUND_TOOL, REFUND, approval);
  await approve(workspace, receiptFile(first.receiptId), "expired.json", BRIEF_SECONDS);
  const brief = await countersign(workspace, receiptFile(first.receiptId), "expired.json");
  await shutDown(services);
  services = await deploy(workspace, config, WITH_MCP, LOG_WITH_HTTP);
  const used = readReceipt(workspace, exact.receiptId).approval?.envelope;
  expectRefusal(
    "The used one, after a restart",
    await bring(used),
    "withheld",
    /\w+ \S+ has .* used/,
  );
  const { expiresAt } = payloadOf<{ expiresAt: string }>(JSON.parse(brief));
  await until("the approval expires", () => Date.now() >= Date.parse(expiresAt));
  expectRefusal("An expired one", await bring(brief), "denied", /approval has expired/);
  return [services, exact.receiptId];
}

function showLedger(workspace: Workspace): void {
  const [entry = "{}", ...others] = workspace.lines(LEDGER);
  const { id: _, ...refunded } = JSON.parse(entry);
  assert.deepEqual([refunded, ...others], [REFUND], "the ledger must hold the one approved refund");
  console.log(`\nThe payments server's own ledger has one refund:\n  ${entry}\n`);
}

/** The names of the failed checks, on which the CLI and custody-verifier must agree. */
async function failedChecks(
  workspace: Workspace,
  { verifier }: Deployment,
  file: string,
): Promise<string[]> {
  const failed = (checks: Check[]): string[] => checks.filter((c) => !c.ok).map((c) => c.name);
  const offline = await workspace.cli("verify", file, "--json", ...TRUST_WITH_LOG);
  const online = await verifier.rpc.call("VerifierService/Verify", {
    bundle: jsonBytes(workspace.read(file)),
  });
  const names = failed(JSON.parse(offline.stdout).checks);
  assert.deepEqual(failed(online.checks), names);
  assert.deepEqual([offline.code, online.ok], names.length === 0 ? [0, true] : [1, false]);
  return names;
}

/** Fetches the log's leaf hashes, which `log-export` checks against the signed head. */
async function exportLog(workspace: Workspace, { translog }: Deployment): Promise<void> {
  const { code, stdout, stderr } = await workspace.cliWith(
    LOG_ENV,
    "log-export",
    `--log-url=${await httpUrlOf(translog)}`,
    "--log-key=keys/log.pub",
    "--token-env=LOG_TOKEN",
    `--out=${LOG_EXPORT}`,
  );
  assert.equal(code, 0, stdout + stderr);
}

async function verifyReceipts(
  workspace: Workspace,
  services: Deployment,
  executed: string,
): Promise<void> {
  console.log("Every call left a receipt. Checked offline by the CLI, and by custody-verifier:\n");
  const ids = receiptIds(workspace);
  assert.equal(ids.length, 8, "each of the eight calls must have one receipt");
  for (const id of ids) {
    assert.deepEqual(await failedChecks(workspace, services, receiptFile(id)), [], id);
  }
  row(`All ${ids.length} receipts`, "verified", true, "with public keys alone");

  await exportLog(workspace, services);
  const flags = ["--json", ...TRUST_WITH_LOG, ...SINGLE_USE];
  const report: Report = JSON.parse(
    await workspace.cliOrThrow("verify", receiptFile(executed), ...flags),
  );
  const once = report.checks.find(({ name }) => name === "approval used once in the log");
  assert.equal(once?.outcome, "proven");
  row("--require-single-use", "verified", true, `the approval was ${once.detail}`);

  const bundle = readBundle(workspace, executed);
  const envelope = tamperedWith(bundle.envelope, `"amount":${REFUND.amount}`, '"amount":1');
  workspace.write("tampered.json", { ...bundle, envelope });
  const failures = await failedChecks(workspace, services, "tampered.json");
  assert.notDeepEqual(failures, [], "the tampered receipt must not verify");
  row(`One edited to say ${pounds(1)}`, "rejected", false, `fails: ${failures.join("; ")}`);
}

function printVerifyCommand(workspace: Workspace, id: string): void {
  const quote = (word: string): string =>
    /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  const directory = quote(relative(".", workspace.directory));
  const program = quote(relative(workspace.directory, programPath("agent-custody")));
  const lines = [
    `(cd ${directory} && ${program} verify`,
    receiptFile(id),
    TRUST_WITH_LOG.slice(0, 2).join(" "),
    TRUST_WITH_LOG.slice(2, 4).join(" "),
    `${[...TRUST_WITH_LOG.slice(4), ...SINGLE_USE].join(" ")})`,
  ];
  console.log(`\nThe files are in ${directory}. Verify the refund's receipt yourself:\n`);
  console.log(`  ${lines.join(" \\\n    ")}`);
}

const chosen = process.argv[2];
if (chosen === undefined) rmSync(inRepository("out/demo"), { recursive: true, force: true });
const workspace = new Workspace(resolve(chosen ?? inRepository("out/demo")));
try {
  const [services, executed] = await tryRefunds(workspace);
  showLedger(workspace);
  await verifyReceipts(workspace, services, executed);
  await shutDown(services);
  printVerifyCommand(workspace, executed);
} finally {
  await workspace.close();
}
