// A refund that needs two people, through the four services. Every outcome that it prints
// comes from them, and it fails on any that is not the promised one.
//
//   node demo.ts [EMPTY_DIRECTORY]    (default: out/demo, which it clears first)

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { relative, resolve } from "node:path";
import { styleText } from "node:util";
import { type Answer, jsonBytes } from "../lib/agent.ts";
import { AGENT, type Deployment, deploy, shutDown, TRUST_WITH_LOG } from "../lib/deployment.ts";
import { payloadOf, tamperedWith } from "../lib/envelope.ts";
import type { Check, ExecutionStatus } from "../lib/messages.ts";
import { readBundle, receiptFile, receiptIds } from "../lib/receipts.ts";
import { inRepository, programPath } from "../lib/repository.ts";
import { until } from "../lib/wait.ts";
import { Workspace } from "../lib/workspace.ts";
import { approve, countersign, LEDGER, REFUND_TOOL, setUp } from "./setup.ts";

const REFUND = { customer_id: "cust_123", amount: 2500, currency: "GBP" };
const INFLATED_AMOUNT = 250_000;
/** Long enough for the second approver to sign on a busy machine, short enough to wait out. */
const BRIEF_SECONDS = 3;

function pounds(pence: number): string {
  return (pence / 100).toLocaleString("en-GB", { style: "currency", currency: "GBP" });
}

function row(subject: string, verdict: string, good: boolean, detail: string): void {
  const label = styleText(good ? "green" : "red", verdict.padEnd(9));
  console.log(`  ${subject.padEnd(29)} ${label} ${detail}`);
}

function expectRefusal(
  subject: string,
  answer: Answer,
  status: ExecutionStatus,
  why: RegExp,
): void {
  assert.equal(answer.status, status, `${subject}: ${answer.status} ${answer.reason}`);
  assert.match(answer.reason, why);
  // Keeps the row on one line: the cause without its prefix, and ids cut short.
  const cause = answer.reason.replace(/^[^:]*: /, "").replace(/(-[0-9a-f]{4,12}){4}/, "");
  row(subject, "refused", false, cause);
}

/** Returns the running services, and the receipt of the one refund that ran. */
async function tryRefunds(workspace: Workspace): Promise<[Deployment, string]> {
  const config = await setUp(workspace);
  let services = await deploy(workspace, config);
  const refund = (approval?: string, args: object = REFUND): Promise<Answer> =>
    services.gateway.agent.call(REFUND_TOOL, args, approval);
  console.log(`Started over gRPC: ${Object.keys(services).join(", ")}; and a payments MCP server.`);
  console.log(
    `${AGENT} wants to refund ${pounds(REFUND.amount)} to ${REFUND.customer_id}.`,
    "Two people must sign that exact call.\n",
  );

  const unapproved = await refund();
  expectRefusal("No approval", unapproved, "denied", /^approval rejected/);
  const request = receiptFile(unapproved.receiptId);

  const half = await approve(workspace, request, "approval.json", 600);
  expectRefusal("One signer of two", await refund(half), "denied", /requires 2 distinct/);

  const approval = await countersign(workspace, request, "approval.json");
  const changed = await refund(approval, { ...REFUND, amount: INFLATED_AMOUNT });
  expectRefusal(`Amount changed to ${pounds(INFLATED_AMOUNT)}`, changed, "denied", /not match/);

  await approve(workspace, request, "expired.json", BRIEF_SECONDS);
  const brief = await countersign(workspace, request, "expired.json");
  const { expiresAt } = payloadOf<{ expiresAt: string }>(JSON.parse(brief));
  await until("the approval expires", () => Date.now() >= Date.parse(expiresAt));
  expectRefusal("Expired approval", await refund(brief), "denied", /has expired/);

  const exact = await refund(approval);
  assert.equal(exact.status, "executed", exact.reason);
  row("The exact call, two signers", "forwarded", true, `receipt ${exact.receiptId}`);

  expectRefusal("The same approval again", await refund(approval), "withheld", /already been used/);
  await shutDown(services);
  services = await deploy(workspace, config);
  const late = await refund(approval);
  expectRefusal("Again, all four restarted", late, "withheld", /already been used/);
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

async function verifyReceipts(
  workspace: Workspace,
  services: Deployment,
  executed: string,
): Promise<void> {
  console.log("Every call left a receipt. Checked offline by the CLI, and by custody-verifier:\n");
  const ids = receiptIds(workspace);
  assert.equal(ids.length, 7, "each of the seven calls must have one receipt");
  for (const id of ids) {
    assert.deepEqual(await failedChecks(workspace, services, receiptFile(id)), [], id);
  }
  row(`All ${ids.length} receipts`, "verified", true, "with public keys alone");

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
    `${TRUST_WITH_LOG.slice(4).join(" ")})`,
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
