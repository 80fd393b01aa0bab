// A site whose `refund` is a financial operation, in front of provider.ts.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { jsonBytes } from "../../../examples/lib/agent.ts";
import type { Child, Environment, Outcome } from "../../../examples/lib/child.ts";
import {
  AGENT_TOKEN,
  approvalsConfig,
  type Config,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../../examples/lib/deployment.ts";
import {
  type OperationEvidence,
  type Receipt,
  readReceipt,
  receiptIds,
} from "../../../examples/lib/receipts.ts";
import { script } from "../../../examples/lib/repository.ts";
import type { Service } from "../../../examples/lib/service.ts";
import { REFUND } from "../../../examples/lib/site.ts";
import { CAPTURE_ENV } from "./capture.ts";
import { Provider } from "./provider.ts";
import { ARGS, TestSite, TRUST_WITH_LOG_FILE } from "./site.ts";

export const LOOKUP = "refund.get";
export const DATABASE = "operations/store.db";
export const BUDGET = { id: "refunds", currency: "GBP", limit: 10_000 };
export const RECONCILE = {
  tool: LOOKUP,
  args: { key: "$operation.idempotencyKey" },
  statusPath: "status",
  confirmed: ["succeeded"],
  failed: ["declined"],
  pending: ["processing"],
};
export const RULE = { tool: REFUND, budget: BUDGET.id, reconcile: RECONCILE };
export const REST_TOOLS = [
  { name: REFUND, method: "POST", path: "/payments" },
  { name: LOOKUP, path: "/payments/{key}" },
];

export interface Payment {
  /** The operation id. */
  id: string;
  args: Record<string, unknown>;
  approval?: object;
}

/** A new payment. Its `reference` lets the provider's log show a repeat under any key. */
export function payment(amount = 2500, changes: Config = {}): Payment {
  return { id: randomUUID(), args: { ...ARGS, amount, reference: randomUUID(), ...changes } };
}

/** The tool result that a payer gets. */
interface Paid {
  text: string;
  isError: boolean;
  /** The receipt that holds the outcome. */
  receiptId: string;
  /** Only for a retry: the receipt of the retry itself. */
  retryReceiptId?: string;
  operation?: OperationEvidence;
  authorization?: object;
  logPending: boolean;
}

interface ToolResult {
  content?: { text: string }[];
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

function toPaid({ content, isError = false, _meta = {} }: ToolResult): Paid {
  const meta = <T>(key: string) => _meta[`agent-custody/${key}`] as T;
  return {
    text: content?.[0]?.text ?? "",
    isError,
    receiptId: meta("receipt"),
    retryReceiptId: meta("retry-receipt"),
    operation: meta("operation"),
    authorization: meta("authorization"),
    logPending: meta("log-pending") === true,
  };
}

interface Payer {
  child: Child;
  pay(payment: Partial<Payment>, tool?: string): Promise<Paid>;
}

/** What `reconcile` and `operations close` print. */
interface Settlement {
  operation: string;
  status: string;
  receipt: string;
}

export interface Listed {
  id: string;
  status: string;
  amount: number;
}

export interface Setup {
  /** How the gateway reaches the provider. */
  via?: "REST" | "MCP";
  /** Puts the store in custody-approvals and the log in custody-translog, and pays over gRPC. */
  shared?: boolean;
}

export const STORES: [name: string, setup: Setup][] = [
  ["embedded", {}],
  ["shared", { shared: true }],
];

/** Budgets start afresh at midnight UTC, which must not fall within a test. */
export async function avoidMidnight(testMs = 30_000): Promise<void> {
  const day = 86_400_000;
  const left = day - (Date.now() % day);
  if (left < testMs) await sleep(left + 100);
}

export class PaymentSite extends TestSite {
  readonly provider = new Provider();
  providerUrl = "";
  services: { approvals: Service; translog: Service } | undefined;
  readonly env: Environment = { ...CAPTURE_ENV, AGENT_TOKEN };
  #via: Setup["via"];

  static async open(t: TestContext, { via = "REST", shared }: Setup = {}): Promise<PaymentSite> {
    await avoidMidnight();
    const site = new PaymentSite(t);
    site.#via = via;
    site.providerUrl = await site.provider.listen(site);
    if (shared) {
      const [approvals, translog] = await Promise.all([site.startStore(), startTranslog(site)]);
      site.services = { approvals, translog };
    }
    return site;
  }

  /** Starts custody-approvals with the store, and no approval rule for `refund`. */
  startStore(): Promise<Service> {
    return startApprovals(this, {
      ...approvalsConfig([{ tool: "unrelated" }]),
      operations: { database: DATABASE, budgets: [BUDGET] },
    });
  }

  /** Changes that set `upstream`, with `changes` laid over the keys of its transport. */
  upstream(changes: Config = {}): Config {
    return {
      upstream:
        this.#via === "MCP"
          ? { ...script("tests/e2e/support/provider-mcp.ts", this.providerUrl), ...changes }
          : { rest: { baseUrl: this.providerUrl, tools: REST_TOOLS, ...changes } },
    };
  }

  /** Changes that set `operations`. Nothing is reconciled unasked, unless `changes` says so. */
  operations(changes: Config = {}): Config {
    const store = this.services ? {} : { database: DATABASE, budgets: [BUDGET] };
    return { operations: { ...store, tools: [RULE], reconcileEverySeconds: 0, ...changes } };
  }

  override config(changes: Config = {}): Config {
    const remote = this.services && {
      approvals: { url: this.services.approvals.url },
      logFile: undefined,
      log: remoteLog(this.services.translog.url),
    };
    return super.config({
      precommit: undefined,
      approvals: undefined,
      ...this.upstream(),
      ...this.operations(),
      ...remote,
      ...changes,
    });
  }

  /** Starts a gateway on `config(changes)`, which the commands below then read too. */
  serve(changes: Config = {}): Promise<Payer> {
    return this.services ? this.#serveGrpc(changes) : this.#serveMcp(changes);
  }

  async #serveMcp(changes: Config): Promise<Payer> {
    const agent = await this.serveStdio(changes, this.env);
    return {
      child: agent.child,
      async pay({ id, args, approval }, name = REFUND) {
        const _meta = { "agent-custody/operation": id, "agent-custody/approval": approval };
        const { result, raw } = await agent.request("tools/call", { name, arguments: args, _meta });
        assert.ok(result, raw);
        return toPaid(result);
      },
    };
  }

  async #serveGrpc(changes: Config): Promise<Payer> {
    const { child, rpc } = await startGateway(this, this.config(changes), { env: this.env });
    return {
      child,
      async pay({ id, args, approval }, tool = REFUND) {
        const { result } = await rpc.call(
          "GatewayService/CallTool",
          { tool, arguments: jsonBytes(args), approval: jsonBytes(approval), operationId: id },
          { token: AGENT_TOKEN },
        );
        return toPaid(JSON.parse(result.toString()));
      },
    };
  }

  /** Runs a command on gateway.json. */
  run(...args: string[]): Promise<Outcome> {
    return this.cliWith(this.env, ...args, "--config=gateway.json");
  }

  async #json<T>(...args: string[]): Promise<T> {
    const { code, stdout, stderr } = await this.run(...args);
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }

  reconcile({ id }: Payment, ...flags: string[]): Promise<Settlement> {
    return this.#json("reconcile", `--operation=${id}`, ...flags);
  }

  closeOperation({ id }: Payment, reason: string, ...flags: string[]): Promise<Settlement> {
    return this.#json("operations", "close", id, `--reason=${reason}`, ...flags);
  }

  list(...flags: string[]): Promise<Listed[]> {
    return this.#json("operations", "list", "--json", ...flags);
  }

  show({ id }: Payment): Promise<Listed> {
    return this.#json("operations", "show", id, "--json");
  }

  receipt(id: string | undefined): Receipt {
    assert.ok(id, "the answer names no such receipt");
    return readReceipt(this, id);
  }

  receiptOf({ receipt }: Settlement): Receipt {
    assert.ok(this.has(receipt), `${receipt} does not exist`);
    return this.receipt(/([0-9a-f-]{36})\.json$/.exec(receipt)?.[1]);
  }

  receipts(): Receipt[] {
    return receiptIds(this).map((id) => readReceipt(this, id));
  }

  /** Asserts that the provider was asked to pay `count` times, and never twice for one thing. */
  assertSent(count: number): void {
    const { payments } = this.provider;
    const distinct = (values: unknown[]) => new Set(values).size;
    assert.deepEqual(
      {
        requests: payments.length,
        keys: distinct(payments.map(({ key }) => key)),
        references: distinct(payments.map(({ args }) => args.reference)),
      },
      { requests: count, keys: count, references: count },
    );
  }

  /** Asserts what must hold after any test: nothing was sent twice, and all receipts verify. */
  async assertSound(sent: number, trust?: readonly string[]): Promise<void> {
    this.assertSent(sent);
    const usual = this.services ? TRUST_WITH_LOG : TRUST_WITH_LOG_FILE;
    await this.assertVerified(receiptIds(this).length, trust ?? usual);
  }
}

export function assertWithheld({ isError, text }: Paid, reason: RegExp): void {
  assert.match(text, /^Not executed: /);
  assert.match(text, reason);
  assert.equal(isError, true);
}

/** Asserts that the budget has exactly `amount` left, by spending it. That is one more payment. */
export async function assertLeft(payer: Payer, amount: number): Promise<void> {
  assertWithheld(await payer.pay(payment(amount + 1)), /budget refunds exceeded/);
  const last = await payer.pay(payment(amount));
  assert.equal(last.operation?.status, "pending", last.text);
}
