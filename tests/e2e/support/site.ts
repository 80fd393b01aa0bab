import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import type { Agent, Answer } from "../../../examples/lib/agent.ts";
import type { ToolCall } from "../../../examples/lib/bare-server.ts";
import type { Outcome } from "../../../examples/lib/child.ts";
import {
  type Config,
  deploy,
  shutDown,
  TRUST,
  TRUST_WITH_LOG,
} from "../../../examples/lib/deployment.ts";
import type { ExecutionStatus } from "../../../examples/lib/messages.ts";
import { receiptIds } from "../../../examples/lib/receipts.ts";
import { script } from "../../../examples/lib/repository.ts";
import { Site } from "../../../examples/lib/site.ts";
import { until } from "../../../examples/lib/wait.ts";
import { temporaryDirectory, Workspace } from "../../../examples/lib/workspace.ts";

export const TOOLS = [
  "echo",
  "refund",
  "lookup",
  "verbatim",
  "inflate",
  "environment",
  "throw",
  "exit",
];
export const ARGS = { customer_id: "cust_123", amount: 2500, currency: "GBP" };

/** For verifying a site's receipts when the log is embedded, against the log itself. */
export const TRUST_WITH_LOG_FILE = [...TRUST, "--log=log.jsonl"];

export function upstream(callsFile: string, ...tools: string[]) {
  return script("tests/e2e/support/upstream.ts", callsFile, ...tools);
}

/** Also ends the processes of a test that hangs, so that it fails rather than waits for ever. */
function destroyAfter(t: TestContext, workspace: Workspace): void {
  const watchdog = setTimeout(() => workspace.close(), 120_000);
  t.after(() => {
    clearTimeout(watchdog);
    return workspace.destroy();
  });
}

export function emptyWorkspace(t: TestContext): Workspace {
  const workspace = new Workspace(temporaryDirectory());
  destroyAfter(t, workspace);
  return workspace;
}

/** A site in front of upstream.ts, removed along with its processes when the test ends. */
export class TestSite extends Site {
  constructor(t: TestContext) {
    super(temporaryDirectory(), upstream("calls.jsonl", ...TOOLS), TOOLS);
    destroyAfter(t, this);
  }

  /** The calls that reached the upstream, in order. */
  forwarded(): ToolCall[] {
    return this.lines("calls.jsonl").map((line) => JSON.parse(line).params);
  }

  async untilForwarded(count: number): Promise<void> {
    await until(`${count} calls are forwarded`, () => this.lines("calls.jsonl").length >= count);
  }

  /** Asserts that there are exactly `count` receipts, and that the CLI verifies them all. */
  async assertVerified(count: number, trust: readonly string[] = TRUST_WITH_LOG_FILE) {
    assert.equal(receiptIds(this).length, count);
    const report = await this.cliOrThrow("verify", "--markdown", "receipts", ...trust);
    assert.match(
      report,
      RegExp(count === 1 ? "The receipt verifies" : `All ${count} receipts verify`),
    );
  }
}

interface Running {
  agent: Agent;
  stop(): Promise<void>;
}

export interface Form {
  name: string;
  trust: readonly string[];
  start(site: TestSite, changes?: Config): Promise<Running>;
}

/** The two ways to run the product, for promises that must hold in both. */
export const FORMS: Form[] = [
  {
    name: "embedded over stdio",
    trust: TRUST_WITH_LOG_FILE,
    async start(site, changes) {
      const agent = await site.serveStdio(changes);
      return { agent, stop: async () => assert.equal(await agent.close(), 0) };
    },
  },
  {
    name: "four services over gRPC",
    trust: TRUST_WITH_LOG,
    async start(site, changes) {
      const services = await deploy(site, site.config(changes));
      return { agent: services.gateway.agent, stop: () => shutDown(services) };
    },
  },
];

export function assertAnswer(answer: Answer, status: ExecutionStatus, reason?: RegExp): void {
  assert.equal(answer.status, status, `expected ${status}, got ${answer.status}: ${answer.reason}`);
  if (reason) assert.match(answer.reason, reason);
}

/** Asserts that a program failed as they all must: exit 1, no result, and a message. */
export function assertError({ code, stdout, stderr }: Outcome, message: RegExp): void {
  assert.match(stderr, message);
  assert.match(stderr, /^error: /m);
  assert.deepEqual({ code, stdout }, { code: 1, stdout: "" });
}
