// Writes the browser verifier's samples, from calls through the demo's four services. The
// private keys and the capture key are made for one run, and deleted with it.
//
//   node verifier-samples.ts

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { approve, countersign, REFUND_TOOL, setUp } from "./demo/setup.ts";
import { type Config, deploy, shutDown } from "./lib/deployment.ts";
import { tamperedWith } from "./lib/envelope.ts";
import { readBundle, receiptFile } from "./lib/receipts.ts";
import { inRepository } from "./lib/repository.ts";
import { temporaryDirectory, Workspace } from "./lib/workspace.ts";

const DIRECTORY = "web/verifier/samples";
const REFUND = { customer_id: "cust_123", amount: 2500, currency: "GBP" };
const KEYS = {
  issuerKeys: ["keys/gateway.pub"],
  principalKeys: ["keys/principal.pub"],
  approvalKeys: ["keys/approver.pub", "keys/second-approver.pub"],
  logKeys: ["keys/log.pub"],
};

process.env.CAPTURE_KEY = randomBytes(32).toString("hex");
const workspace = new Workspace(temporaryDirectory());

/** A sample is the text of some files, by the page's input and then by name. */
function writeSample(name: string, files: Record<string, string[]>): void {
  const sample = Object.entries({ ...KEYS, ...files }).map(([input, paths]) => [
    input,
    Object.fromEntries(paths.map((path) => [basename(path), workspace.read(path)])),
  ]);
  const text = JSON.stringify(Object.fromEntries(sample), null, 2);
  writeFileSync(inRepository(DIRECTORY, `${name}.json`), `${text}\n`);
}

/** Runs the refund on `approval`, after trying it on a larger amount. Returns both receipts. */
async function refund(config: Config, approval: string): Promise<[string, string]> {
  const services = await deploy(workspace, config);
  const { agent } = services.gateway;
  const refused = await agent.call(REFUND_TOOL, { ...REFUND, amount: 250_000 }, approval);
  const executed = await agent.call(REFUND_TOOL, REFUND, approval);
  assert.deepEqual([refused.status, executed.status], ["denied", "executed"]);
  await shutDown(services);
  return [refused.receiptId, executed.receiptId];
}

async function signTwice(request: string, file: string): Promise<string> {
  await approve(workspace, request, file, 600);
  return countersign(workspace, request, file);
}

try {
  mkdirSync(inRepository(DIRECTORY), { recursive: true });
  const config = await setUp(workspace);
  const services = await deploy(workspace, config);
  const request = receiptFile((await services.gateway.agent.call(REFUND_TOOL, REFUND)).receiptId);
  await shutDown(services);

  const [refused, approved] = await refund(config, await signTwice(request, "first.json"));
  writeSample("approved", { receipts: [receiptFile(approved)] });
  writeSample("refused", { receipts: [receiptFile(refused)] });

  const bundle = readBundle(workspace, approved);
  const envelope = tamperedWith(bundle.envelope, `"amount":${REFUND.amount}`, '"amount":1');
  workspace.write("tampered.json", { ...bundle, envelope });
  writeSample("tampered", { receipts: ["tampered.json"] });

  const capture = { [REFUND_TOOL]: { args: { mode: "encrypted", clear: ["currency"] } } };
  const [, hidden] = await refund(
    { ...config, capture, captureKeyEnv: "CAPTURE_KEY" },
    await signTwice(request, "second.json"),
  );
  const receipts = [receiptFile(hidden)];
  writeSample("private", { receipts });
  await workspace.cliOrThrow(
    "reveal",
    ...receipts,
    "--issuer-key=keys/gateway.pub",
    "--capture-key-env=CAPTURE_KEY",
    "--out=disclosure.json",
  );
  writeSample("disclosed", { receipts, disclosures: ["disclosure.json"] });
} finally {
  await workspace.destroy();
}
