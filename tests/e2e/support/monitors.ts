// The three monitors as a user runs them, and a log that can be told to lie to them.

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import type { Outcome } from "../../../examples/lib/child.ts";
import { LOG_ID } from "../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../examples/lib/envelope.ts";
import type { Check } from "../../../examples/lib/messages.ts";
import { digest, Key } from "../../../examples/lib/signing.ts";
import { keyDocument, LOG_ENV, LOG_KEYS_PATH, type Reply, startStub } from "./http.ts";
import { signHead } from "./issuer.ts";
import { consistencyProof, leafHash, rootOf } from "./merkle.ts";
import { failedNames } from "./reports.ts";
import { TestSite } from "./site.ts";

export const hex = (hash: Buffer) => hash.toString("hex");

/** One leaf for each letter. */
export function leavesOf(letters: string): Buffer[] {
  return [...letters].map(leafHash);
}

export function hoursAgo(hours: number): string {
  return new Date(Date.now() - hours * 3_600_000).toISOString();
}

interface Health {
  checks: (Check & { tenant: string | null })[];
  failed: string[];
}

interface ExportSummary {
  outDir: string;
  logId: string | null;
  treeSize: number;
  checkpoints: number;
  audit: number;
  policies: number;
  usage: { month: string; appends: number }[];
  problems: string[];
}

/** Runs the monitors against one log. The witness writes to witness/, the export to export/. */
export class Monitors {
  readonly site: TestSite;
  readonly witnessKey = new Key();
  logUrl = "";
  checkpointsUrl: string | undefined;
  witnessUrl = "";
  token = LOG_ENV.LOG_TOKEN;

  constructor(site: TestSite) {
    this.site = site;
    site.writeKey("witness", this.witnessKey);
  }

  /** Serves a directory as a static host would. */
  async host(directory: string): Promise<string> {
    const { url } = await startStub(this.site, ({ url }) =>
      this.site.has(`${directory}${url}`)
        ? { body: this.site.read(`${directory}${url}`) }
        : undefined,
    );
    return url;
  }

  json(name: string) {
    return JSON.parse(this.site.read(name));
  }

  #urls(): string[] {
    const checkpoints = this.checkpointsUrl ? [`--checkpoints-url=${this.checkpointsUrl}`] : [];
    return [`--log-url=${this.logUrl}`, ...checkpoints];
  }

  witnessArgs(...flags: string[]): string[] {
    return ["witness", "--key=keys/witness.key", "--out=witness", ...this.#urls(), ...flags];
  }

  witness(...flags: string[]): Promise<Outcome> {
    return this.site.cli(...this.witnessArgs("--once", ...flags));
  }

  /** Asserts what one cycle says of the default tenant, and its exit code. */
  async assertWitness(code: number, says: RegExp, ...flags: string[]): Promise<void> {
    const outcome = await this.witness(...flags);
    assert.match(outcome.stdout.replace(/^default {14}(.*)\n$/, "$1") || outcome.stderr, says);
    assert.equal(outcome.code, code, outcome.stdout);
  }

  checkText(...flags: string[]): Promise<Outcome> {
    return this.site.cli("log-check", ...this.#urls(), ...flags);
  }

  /** Runs `log-check --json`, and asserts that the exit code is its verdict. */
  async check(...flags: string[]): Promise<Health> {
    const { code, stdout, stderr } = await this.checkText("--json", ...flags);
    const health = JSON.parse(stdout);
    assert.ok(health.checks, stderr);
    const failed = failedNames(health);
    assert.deepEqual([code, health.ok], failed.length > 0 ? [1, false] : [0, true]);
    return { checks: health.checks, failed };
  }

  async failedChecks(...flags: string[]): Promise<string[]> {
    return (await this.check(...flags)).failed;
  }

  get withWitness(): string {
    return `--witness-url=${this.witnessUrl}`;
  }

  exportText(...flags: string[]): Promise<Outcome> {
    const out = flags.some((flag) => flag.startsWith("--out=")) ? [] : ["--out=export"];
    return this.site.cliWith(
      { LOG_TOKEN: this.token },
      ...["log-export", `--log-url=${this.logUrl}`, "--token-env=LOG_TOKEN", ...out, ...flags],
    );
  }

  /** Runs `log-export --json`, and asserts that the exit code is its verdict. */
  async export(...flags: string[]): Promise<ExportSummary> {
    const { code, stdout, stderr } = await this.exportText("--json", ...flags);
    const summary = JSON.parse(stdout || "{}");
    assert.ok(summary.problems, stderr);
    assert.equal(code, summary.problems.length > 0 ? 1 : 0);
    return summary;
  }

  /** Runs `audit --json`, and returns the names of the checks that failed. */
  async failedAudit(older: string, newer: string, ...flags: string[]): Promise<string[]> {
    const args = ["audit", `--older=${older}`, `--newer=${newer}`, "--json", ...flags];
    const { code, stdout, stderr } = await this.site.cli(...args);
    const report = JSON.parse(stdout || "{}");
    assert.ok(report.checks, stderr);
    assert.equal(code, report.ok ? 0 : 1);
    return failedNames(report);
  }
}

interface Checkpoint {
  treeSize: number;
  rootHash: string;
  signedAt: string;
  envelope: Envelope;
}

interface AuditEntry {
  id: number;
  action: string;
  previous: string;
  hash: string;
}

/** A hash-chained audit trail, oldest first. */
export function auditTrail(actions: string[]): AuditEntry[] {
  let previous = "";
  return actions.map((action, index) => {
    const entry = { id: index + 1, action, previous };
    previous = digest(entry);
    return { ...entry, hash: previous };
  });
}

/** The default tenant of a log that is honest until a test changes one of its members. */
class PuppetLog {
  leaves: Buffer[] = [];
  logId = LOG_ID;
  /** The first one signs. */
  keys: [Key, ...Key[]];
  checkpoints: Checkpoint[] = [];
  /** Oldest first. */
  audit = auditTrail(["tenant.add", "token.add"]);
  /** Answers that replace the honest ones, by path. */
  readonly lies = new Map<string, Reply>();
  /** The paths that were sent a token. */
  readonly sawToken = new Set<string>();

  constructor(key: Key) {
    this.keys = [key];
  }

  sign(leaves = this.leaves, changes: object = {}, key = this.keys[0]): Checkpoint {
    const signedAt = new Date().toISOString();
    const envelope = signHead(leaves, key, { log: this.logId, timestamp: signedAt, ...changes });
    return { treeSize: leaves.length, rootHash: hex(rootOf(leaves)), signedAt, envelope };
  }

  /** Makes these the leaves, and publishes a checkpoint of them. */
  publish(letters: string, changes: object = {}): Checkpoint {
    this.leaves = leavesOf(letters);
    const checkpoint = this.sign(this.leaves, changes);
    this.checkpoints.push(checkpoint);
    return checkpoint;
  }

  answer(url: URL, authorization: string | undefined): Reply | undefined {
    if (authorization) this.sawToken.add(url.pathname);
    const lie = this.lies.get(url.pathname);
    if (lie) return lie;
    const number = (name: string, absent = 0) => Number(url.searchParams.get(name) ?? absent);
    switch (url.pathname) {
      case LOG_KEYS_PATH:
        return { body: keyDocument(...this.keys) };
      case "/head":
        return { body: { treeHead: this.sign().envelope } };
      case "/consistency": {
        if (number("new") > this.leaves.length) return { status: 400 };
        const leaves = this.leaves.slice(0, number("new"));
        const proof = number("old") > 0 ? consistencyProof(number("old"), leaves) : [];
        return { body: { hashes: proof.map(hex) } };
      }
      case "/checkpoints/default/latest.json":
        return this.checkpoints.length > 0 ? { body: this.checkpoints.at(-1) } : undefined;
      case "/checkpoints": {
        const later = this.checkpoints.filter(({ treeSize }) => treeSize > number("since", -1));
        const page = later.slice(0, 2).map(({ envelope, ...rest }) => ({
          ...rest,
          treeHead: envelope,
        }));
        return { body: { checkpoints: page, more: later.length > page.length } };
      }
      case "/leaves":
        return { body: { leaves: this.leaves.slice(number("since")).slice(0, 3).map(hex) } };
      case "/usage":
        return { body: { month: url.searchParams.get("month"), appends: 0 } };
      case "/audit": {
        const older = this.audit.filter(({ id }) => id < number("before", Infinity));
        return { body: { entries: older.reverse().slice(0, number("limit")) } };
      }
      case "/policies":
        return { body: { policies: [] } };
      default:
        return undefined;
    }
  }
}

/** A puppet log, a static host for witness/, and the monitors pointed at both. */
export async function watchPuppet(t: TestContext) {
  const site = new TestSite(t);
  const log = new PuppetLog(site.keys.log);
  const { url } = await startStub(site, ({ url = "", headers }) =>
    log.answer(new URL(url, "http://127.0.0.1"), headers.authorization),
  );
  const monitors = new Monitors(site);
  monitors.logUrl = url;
  monitors.checkpointsUrl = `${url}/checkpoints/`;
  monitors.witnessUrl = await monitors.host("witness");
  return { site, log, monitors };
}
