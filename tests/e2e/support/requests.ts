// Approval requests, as an agent that knows nothing of them and an approver at a terminal see them.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import type { Answer } from "../../../examples/lib/agent.ts";
import type { Outcome } from "../../../examples/lib/child.ts";
import { approvalsConfig, type Config } from "../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../examples/lib/envelope.ts";
import { programPath } from "../../../examples/lib/repository.ts";
import { REFUND_RULE } from "../../../examples/lib/site.ts";
import { until } from "../../../examples/lib/wait.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { assertAnswer } from "./site.ts";

export const REQUESTS_DIR = "approval-requests";
export const BOTH = ["approver", "second-approver"];
export const ONE_PERSON_RULE = { ...REFUND_RULE, minApprovers: 1 };

/** An `approvals` object with requests on. */
export function requestsConfig(settings: Config = {}, rules: Config[] = [REFUND_RULE]): Config {
  return { ...approvalsConfig(rules), requests: { dir: REQUESTS_DIR, ...settings } };
}

/** The same, as changes to gateway.json. */
export function withRequests(settings?: Config, rules?: Config[]): Config {
  return { approvals: requestsConfig(settings, rules) };
}

interface Person {
  keyid: string;
  name: string;
}

interface Run {
  receiptId: string;
  status: string;
}

interface RequestView {
  requestId: string;
  status: "pending" | "approved" | "denied" | "expired" | "ran";
  principal: string;
  agent: string;
  tool: string;
  requiredApprovers: number;
  signers: Person[];
  eligible: Person[];
  expiresAt: string;
  denial?: Person & { reason: string };
  outcome?: Run;
  ranBefore: Run[];
  args?: string;
  envelope?: Envelope;
}

export function names(people: Person[]): string[] {
  return people.map(({ name }) => name).sort();
}

/** The id of the request that `text` tells the agent to wait for. */
export function requestIdIn(text: string): string {
  const id = /request ([0-9a-f]{32}) is waiting for an approver/.exec(text)?.[1];
  assert.ok(id, `no request is waiting: ${text}`);
  return id;
}

/** Asserts that the call was refused and left a request waiting, and returns that one's id. */
export function waitingId(answer: Answer): string {
  assertAnswer(answer, "denied");
  return requestIdIn(answer.reason);
}

/** The `agent-custody approvals` commands, on one config or service. */
export class Terminal {
  readonly #workspace: Workspace;
  readonly #place: string[];

  constructor(workspace: Workspace, ...place: string[]) {
    this.#workspace = workspace;
    this.#place = place.length > 0 ? place : ["--config=gateway.json"];
  }

  run(...args: string[]): Promise<Outcome> {
    return this.#workspace.cli("approvals", ...args, ...this.#place);
  }

  output(...args: string[]): Promise<string> {
    return this.#workspace.cliOrThrow("approvals", ...args, ...this.#place);
  }

  async list(...flags: string[]): Promise<RequestView[]> {
    return JSON.parse(await this.output("list", "--json", ...flags));
  }

  async openIds(): Promise<string[]> {
    return (await this.list()).map(({ requestId }) => requestId);
  }

  async show(id: string): Promise<RequestView> {
    return JSON.parse(await this.output("show", id, "--json"));
  }

  /** Waits for a request to be open, and returns its id. */
  untilAsked(): Promise<string> {
    return until("a request is open", async () => (await this.openIds())[0]);
  }

  async untilExpired(id: string): Promise<void> {
    const { expiresAt } = await this.show(id);
    await until("the request expires", () => Date.now() > Date.parse(expiresAt));
  }

  /** One signature, which may be refused. */
  sign(id: string, name: string, ...flags: string[]): Promise<Outcome> {
    return this.run("approve", id, `--key=keys/${name}.key`, "--yes", ...flags);
  }

  async approve(id: string, ...signers: string[]): Promise<void> {
    for (const name of signers) {
      const { code, stderr } = await this.sign(id, name);
      assert.equal(code, 0, stderr);
    }
  }

  deny(id: string, reason = "no", name = "approver"): Promise<string> {
    return this.output("deny", id, `--key=keys/${name}.key`, `--reason=${reason}`);
  }

  /** Starts `watch`. Its lines gather in `lines`. */
  watch(...flags: string[]) {
    const args = ["approvals", "watch", ...flags, ...this.#place];
    const child = this.#workspace.spawn({ command: programPath("agent-custody"), args });
    const lines: string[] = [];
    createInterface({ input: child.process.stdout }).on("line", (line) => lines.push(line));
    const prints = (pattern: RegExp) =>
      until(`watch prints ${pattern}`, () => lines.find((line) => pattern.test(line)));
    return { child, lines, prints };
  }
}
