// A site for breaking things. It keeps all that the outside world has seen, which is what the
// promises are then checked against.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { TestContext } from "node:test";
import type { Answer } from "../../../../examples/lib/agent.ts";
import { jsonBytes } from "../../../../examples/lib/agent.ts";
import type { Child, Environment } from "../../../../examples/lib/child.ts";
import {
  AGENT_TOKEN,
  type Config,
  remoteLog,
  startGateway,
} from "../../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../../examples/lib/envelope.ts";
import { type Reply, toAnswer } from "../../../../examples/lib/mcp-agent.ts";
import type { CommandLine } from "../../../../examples/lib/repository.ts";
import { REFUND, Site } from "../../../../examples/lib/site.ts";
import { temporaryDirectory, Workspace } from "../../../../examples/lib/workspace.ts";
import { BUDGET, DATABASE, LOOKUP, RULE } from "../payments.ts";
import { Provider } from "../provider.ts";
import { requestsConfig } from "../requests.ts";
import { ARGS } from "../site.ts";

export const KINDS = ["plain", "approved", "private", "request", "payment"] as const;
export type Kind = (typeof KINDS)[number];

const PAY = "pay";
const TOOL: Record<Kind, string> = {
  plain: "echo",
  approved: REFUND,
  private: "confide",
  request: REFUND,
  payment: PAY,
};
const TOOLS = [...new Set(Object.values(TOOL))];
/** It only bounds how long a hang takes to show. */
const LIFETIME_MS = 120_000;

export interface Call {
  kind: Kind;
  /** `reference` tells the call from every other, at the upstream and in receipts. */
  args: typeof ARGS & { reference: string };
  approval?: Envelope;
  operationId?: string;
}

export interface Told extends Answer {
  /** For the retry of a payment, the receipt that holds the outcome. `receiptId` is its own. */
  outcomeId?: string;
  /** The request that the call waits for. */
  requestId?: string;
}

interface Facts {
  sent: { call: Call };
  told: { call: Call; told: Told };
  arrived: { reference: string };
  signed: { requestId: string; signer: string };
  reconciled: { call: Call };
  pruned: { horizon: string };
  offered: { leaves: string[] };
  appended: { leaves: string[]; lastIndex: number };
  head: { head: Envelope };
  checkpoint: { head: Envelope };
  plan: { name: string };
}

export interface Fact {
  kind: keyof Facts;
  /** What `FaultSite.now` gave. */
  at: number;
  detail: object;
}

export interface Gateway {
  child: Child;
  /** Rejects if no answer comes, or one without a receipt. */
  send(call: Call): Promise<Told>;
}

/** Where a gateway finds the services. */
type Addresses = Record<"approvals" | "operations" | "log", Config & { url: string }>;

export class FaultSite extends Site {
  /** For what outlasts the site's processes, and must stay out of its directory. */
  readonly outside = new Workspace(temporaryDirectory());
  readonly provider = new Provider();
  /** Those started since the last `close`. */
  readonly children: Child[] = [];
  facts: Fact[] = [];
  now: () => number = () => 0;
  /** For every program started from now on. */
  environment: Environment = {};
  /** Without them, everything is embedded. */
  services: Addresses | undefined;
  budgetLimit = Number.MAX_SAFE_INTEGER;
  #providerUrl = "";

  private constructor() {
    super(temporaryDirectory(), { command: "", args: [] }, TOOLS);
  }

  static async open(t: TestContext): Promise<FaultSite> {
    const site = new FaultSite();
    t.after(() => site.destroy().then(() => site.outside.destroy()));
    site.#providerUrl = await site.provider.listen(site.outside);
    site.provider.fault = ({ args }) => {
      site.note("arrived", { reference: String(args.reference) });
      return undefined;
    };
    site.write("grant.json", site.signGrant({ expiresAt: "2200-01-01T00:00:00.000Z" }));
    site.write("gateway.json", site.config());
    return site;
  }

  note<K extends keyof Facts>(kind: K, detail: Facts[K]): void {
    this.facts.push({ kind, at: this.now(), detail });
  }

  seen<K extends keyof Facts>(kind: K): Facts[K][] {
    return this.facts.filter((fact) => fact.kind === kind).map(({ detail }) => detail as Facts[K]);
  }

  override spawn(command: CommandLine, env?: Environment): Child {
    const child = super.spawn(command, { ...this.environment, ...env });
    this.children.push(child);
    return child;
  }

  /** Runs `work`, and fails if it hangs. */
  async promptly<T>(work: () => Promise<T>): Promise<T> {
    const hang = Promise.withResolvers<never>();
    const timer = setTimeout(() => hang.reject(new Error("it hangs")), LIFETIME_MS);
    return Promise.race([work(), hang.promise]).finally(() => clearTimeout(timer));
  }

  /** Also asserts that no program crashed. */
  override async close(): Promise<void> {
    await super.close();
    for (const { process, stderr } of this.children.splice(0)) {
      assert.match(process.signalCode ?? "SIGKILL", /SIGKILL|SIGTERM/, stderr);
    }
  }

  #store(): Config {
    return { database: DATABASE, budgets: [{ ...BUDGET, limit: this.budgetLimit }] };
  }

  /** For custody-approvals. */
  approvalsService(): Config {
    return { ...requestsConfig(), operations: this.#store() };
  }

  override config(changes: Config = {}): Config {
    const tools = [
      ...TOOLS.map((name) => ({ name, method: "POST", path: "/payments" })),
      { name: LOOKUP, path: "/payments/{key}" },
    ];
    const { services } = this;
    return super.config({
      upstream: { rest: { baseUrl: this.#providerUrl, tools } },
      precommit: [REFUND, TOOL.private],
      capture: { [TOOL.private]: { args: { mode: "digest", clear: ["reference"] } } },
      approvals: services?.approvals ?? requestsConfig(),
      operations: {
        ...(services?.operations ?? this.#store()),
        tools: [{ ...RULE, tool: PAY }],
        reconcileEverySeconds: 0,
      },
      ...(services && {
        logFile: undefined,
        log: { ...remoteLog(services.log.url), ...services.log },
      }),
      ...changes,
    });
  }

  newCall(kind: Kind): Call {
    const args = { ...ARGS, reference: randomUUID() };
    return {
      kind,
      args,
      approval: kind === "approved" ? this.approve(args) : undefined,
      operationId: kind === "payment" ? randomUUID() : undefined,
    };
  }

  /** Starts `agent-custody gateway`. */
  async overStdio(changes?: Config): Promise<Gateway> {
    const agent = await this.serveStdio(changes);
    return this.#noting(agent.child, ({ kind, args, approval, operationId }) => {
      const meta = { "agent-custody/approval": approval, "agent-custody/operation": operationId };
      return agent.callTool(TOOL[kind], args, { meta });
    });
  }

  /** Starts custody-gateway. */
  async overGrpc(changes?: Config): Promise<Gateway> {
    const { child, rpc } = await startGateway(this, this.config(changes));
    return this.#noting(child, async ({ kind, args, approval, operationId }) => {
      const { result } = await rpc.call(
        "GatewayService/CallTool",
        {
          tool: TOOL[kind],
          arguments: jsonBytes(args),
          approval: jsonBytes(approval),
          operationId,
        },
        { token: AGENT_TOKEN },
      );
      return { id: null, result: JSON.parse(result.toString()), raw: result.toString() };
    });
  }

  #noting(child: Child, ask: (call: Call) => Promise<Reply>): Gateway {
    const send = async (call: Call): Promise<Told> => {
      this.note("sent", { call });
      const reply = await ask(call);
      const meta = <T>(key: string) =>
        reply.result?._meta?.[`agent-custody/${key}`] as T | undefined;
      const told: Told = toAnswer(reply);
      const request = meta<{ status: string; requestId: string }>("approval-request");
      if (request?.status === "pending") told.requestId = request.requestId;
      const retryId = meta<string>("retry-receipt");
      if (retryId) {
        Object.assign(told, { status: "withheld", receiptId: retryId, outcomeId: told.receiptId });
      }
      this.note("told", { call, told });
      return told;
    };
    return { child, send };
  }

  /** Signs a request through the config that has its store. */
  async sign(requestId: string, signer: string): Promise<void> {
    const key = `--key=keys/${signer}.key`;
    await this.cliOrThrow("approvals", "approve", requestId, key, "--yes", this.approvalsFlag());
    this.note("signed", { requestId, signer });
  }

  approvalsFlag(): string {
    return `--config=${this.services ? "approvals.json" : "gateway.json"}`;
  }
}
