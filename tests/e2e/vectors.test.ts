// The reference implementation's published receipts and tree heads.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import type { Environment } from "../../examples/lib/child.ts";
import type { Report } from "../../examples/lib/messages.ts";
import { startService } from "../../examples/lib/service.ts";
import { setAt } from "./support/capture.ts";
import { keyDocument, LOG_KEYS_PATH, serveDocuments } from "./support/http.ts";
import {
  assertSameReport,
  committedNames,
  failedNames,
  outcomeOf,
  verifyJson,
  verifyStream,
} from "./support/reports.ts";
import { emptyWorkspace } from "./support/site.ts";
import { OUR_CHECKS, readVector, skip, VECTORS } from "./support/vectors.ts";

const ROLES = ["issuer", "principal", "approval", "log", "upstream"] as const;

interface Vector extends Record<`${(typeof ROLES)[number]}Keys`, string[]> {
  bundle: object;
  logId?: string;
  requireStrict?: boolean;
  providerSecrets?: Record<string, string>;
  log?: unknown[];
  expected: { ok: boolean; failing: string[] };
}

interface CaptureVector {
  captureKey: string;
  receiptId: string;
  decrypted: { path: string[]; salt: string; value: unknown }[];
}

interface Extras {
  flags?: string[];
  env?: Environment;
  disclosure?: object;
}

/** The CLI's report. custody-verifier must agree, by either method. */
async function verify(t: TestContext, vector: Vector, extras: Extras = {}): Promise<Report> {
  const workspace = emptyWorkspace(t);
  const fileFlag = (flag: string, name: string, content: string | object) => {
    workspace.write(name, content);
    return `--${flag}=${name}`;
  };
  const env = { ...extras.env };
  const trust = ROLES.flatMap((role) =>
    vector[`${role}Keys`].map((pem, i) => fileFlag(`${role}-key`, `${role}-${i}.pub`, pem)),
  );
  if (vector.logId) trust.push(`--log-id=${vector.logId}`);
  if (vector.requireStrict) trust.push("--require-strict");
  for (const [provider, secret] of Object.entries(vector.providerSecrets ?? {})) {
    env[`SECRET_${provider}`] = secret;
    trust.push(`--${provider}-secret-env=SECRET_${provider}`);
  }
  trust.push(...(extras.flags ?? []));
  if (vector.log) {
    const lines = vector.log.map((line) => `${JSON.stringify(line)}\n`);
    trust.push(fileFlag("log", "log.jsonl", lines.join("")));
  }

  const flags = [...trust];
  if (extras.disclosure) flags.push(fileFlag("disclose", "disclosure.json", extras.disclosure));
  workspace.write("receipt.json", vector.bundle);
  const report = await verifyJson(workspace, "receipt.json", flags, env);

  const { rpc } = await startService(workspace, "custody-verifier", trust, { env });
  const request = { bundle: jsonBytes(vector.bundle), disclosure: jsonBytes(extras.disclosure) };
  const verdict = await rpc.call("VerifierService/Verify", request);
  assertSameReport(verdict, report);
  assert.deepEqual(
    (await verifyStream(rpc, [request])).map((answer) => answer.verdict),
    [verdict],
  );
  return report;
}

test("every published receipt gets its published verdict", { skip, concurrency: 4 }, async (t) => {
  const files = readdirSync(join(VECTORS, "receipts")).filter((name) => name.endsWith(".json"));
  assert.notDeepEqual(files, []);
  const run = (file: string) =>
    t.test(file, async (t) => {
      const vector = readVector<Vector>("receipts", file);
      const report = await verify(t, vector);
      const failing = failedNames(report).filter((name) => !OUR_CHECKS.includes(name));
      assert.equal(report.ok, vector.expected.ok);
      assert.deepEqual(failing.sort(), [...vector.expected.failing].sort());
    });
  await Promise.all(files.map(run));
});

/** Verifies the receipt that capture-key.json opens. */
function provePrivate(t: TestContext, extras: Extras): Promise<Report> {
  return verify(t, readVector("receipts", "gateway-executed-private.json"), extras);
}

/** Its checks on values that are only hashed, and whose salts are not published. */
const NEVER_OPENED = [
  "execution result digest",
  "withheld execution.upstream.envelope",
  "upstream signature not checked",
];

function withKey(key: string): Extras {
  return { flags: ["--capture-key-env=CAPTURE_KEY"], env: { CAPTURE_KEY: key } };
}

function disclosureOf({ receiptId, decrypted }: CaptureVector): object {
  const root: Record<string, unknown> = { receiptId };
  for (const { path, salt, value } of decrypted) {
    setAt(root, path.join("."), { $custody: "disclosed", salt, value });
  }
  return root;
}

function argumentsOutcome(report: Report): string | undefined {
  return outcomeOf(report, "request args digest");
}

test("a private receipt on its own is committed, not proven", { skip }, async (t) => {
  const report = await provePrivate(t, { flags: ["--require-proven"] });
  assert.equal(argumentsOutcome(report), "committed");
  assert.deepEqual(failedNames(report), ["every check is proven"]);
  assert.match(report.notes.join("\n"), /^not proven: /m);
});

test("the capture key proves what is encrypted, and another key fails", { skip }, async (t) => {
  const { captureKey } = readVector<CaptureVector>("capture-key.json");
  const report = await provePrivate(t, withKey(captureKey));
  assert.deepEqual(failedNames(report), []);
  assert.deepEqual(committedNames(report), NEVER_OPENED);
  assert.equal(argumentsOutcome(report), "proven");
  assert.doesNotMatch(JSON.stringify(report), /alex@example/);
  assert.equal(argumentsOutcome(await provePrivate(t, withKey("0".repeat(64)))), "failed");
});

test("a disclosure proves what it opens, unless altered or misnamed", { skip }, async (t) => {
  const capture = readVector<CaptureVector>("capture-key.json");
  const disclose = (changes: Partial<CaptureVector>) =>
    provePrivate(t, { disclosure: disclosureOf({ ...capture, ...changes }) });

  const report = await disclose({});
  assert.deepEqual(failedNames(report), []);
  assert.deepEqual(committedNames(report), NEVER_OPENED);
  assert.equal(argumentsOutcome(report), "proven");

  const args = capture.decrypted.filter(({ path }) => path[0] === "request");
  const partial = await disclose({ decrypted: args });
  assert.equal(argumentsOutcome(partial), "proven");
  assert.deepEqual(failedNames(partial), []);
  assert.ok(committedNames(partial).includes("fact customer value"));

  const altered = args.map((entry) => ({ ...entry, value: { reason: "another" } }));
  assert.equal(argumentsOutcome(await disclose({ decrypted: altered })), "failed");
  assert.deepEqual(failedNames(await disclose({ receiptId: "another" })), [
    "disclosure names this receipt",
  ]);
});

interface AuditVector {
  name: string;
  older: object;
  newer: object;
  proof: string[];
  keys: string[];
  expected: Vector["expected"];
}

test("every published pair of tree heads gets its published verdict", { skip }, async (t) => {
  const { cases } = readVector<{ cases: AuditVector[] }>("audit.json");
  const { keys } = readVector<{ keys: Record<string, { keyid: string; publicKeyPem: string }> }>(
    "audit.keys.json",
  );
  assert.notDeepEqual(cases, []);
  for (const vector of cases) {
    const workspace = emptyWorkspace(t);
    const trusted = Object.entries(keys)
      .filter(([name]) => vector.keys.includes(name))
      .map(([, key]) => ({ id: key.keyid, publicPem: key.publicKeyPem }));
    const { url } = await serveDocuments(workspace, {
      [LOG_KEYS_PATH]: keyDocument(...trusted),
      "/consistency": { hashes: vector.proof },
    });
    workspace.write("older.json", { treeHead: vector.older });
    workspace.write("newer.json", { envelope: vector.newer });
    const { code, stdout } = await workspace.cli(
      "audit",
      "--older=older.json",
      "--newer=newer.json",
      `--log-url=${url}`,
      "--json",
    );
    const report = JSON.parse(stdout);
    assert.deepEqual({ ok: report.ok, failing: failedNames(report) }, vector.expected, vector.name);
    assert.equal(code, report.ok ? 0 : 1);

    const flags = trusted.map(({ id, publicPem }) => {
      workspace.write(`${id}.pub`, publicPem);
      return `--issuer-key=${id}.pub`;
    });
    const { rpc } = await startService(workspace, "custody-verifier", flags);
    const online = await rpc.call("VerifierService/Audit", {
      older: jsonBytes(vector.older),
      newer: jsonBytes(vector.newer),
      proof: vector.proof.map((hash) => Buffer.from(hash, "hex")),
    });
    assert.deepEqual({ ok: online.ok, failing: failedNames(online) }, vector.expected, vector.name);
  }
});
