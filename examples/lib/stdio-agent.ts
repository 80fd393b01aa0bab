import { createInterface } from "node:readline";
import { type Agent, type Answer, type JsonInput, jsonText } from "./agent.ts";
import type { Child } from "./child.ts";
import type { ExecutionStatus } from "./messages.ts";

export interface Reply {
  id: number | null;
  result?: {
    content?: { text: string }[];
    isError?: boolean;
    tools?: { name: string }[];
    _meta?: Record<string, unknown>;
  };
  error?: { code: number; message: string };
  /** The line as it arrived. */
  raw: string;
}

const STATUS_BY_PREFIX: Record<string, ExecutionStatus> = {
  "Denied by policy": "denied",
  "Not executed": "withheld",
  "Upstream error": "error",
};

function toAnswer({ result, error, raw }: Reply): Answer {
  if (!result) throw new Error(`JSON-RPC error ${error?.code}: ${error?.message}`);
  const text = result.isError ? (result.content?.[0]?.text ?? "") : "";
  const [, prefix = "", reason = ""] = /^(.+?): (.*) \(receipt \S+\)$/s.exec(text) ?? [];
  return {
    status: STATUS_BY_PREFIX[prefix] ?? (result.isError ? "failed" : "executed"),
    reason,
    receiptId: String(result._meta?.["agent-custody/receipt"] ?? ""),
    logPending: result._meta?.["agent-custody/log-pending"] === true,
    raw,
  };
}

/** An MCP client that sends text as given. The SDK's would round numbers and merge keys. */
export class StdioAgent implements Agent {
  readonly child: Child;
  readonly #waiting = new Map<number | null, PromiseWithResolvers<Reply>>();
  #lastId = 0;

  private constructor(child: Child) {
    this.child = child;
    createInterface({ input: child.process.stdout }).on("line", (raw) => {
      const reply: Reply = { ...JSON.parse(raw), raw };
      this.#waiting.get(reply.id)?.resolve(reply);
      this.#waiting.delete(reply.id);
    });
    child.ended.then(() => this.#failWaiting());
  }

  #failWaiting(): void {
    for (const { reject } of this.#waiting.values()) {
      reject(new Error(`the server ended without answering:\n${this.child.stderr}`));
    }
  }

  static async connect(child: Child): Promise<StdioAgent> {
    const agent = new StdioAgent(child);
    await agent.request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "stdio-agent", version: "1.0.0" },
    });
    child.process.stdin.write('{"jsonrpc":"2.0","method":"notifications/initialized"}\n');
    return agent;
  }

  /** Sends any line, and waits for the reply that carries `id`. */
  exchange(id: number | null, line: string): Promise<Reply> {
    const reply = Promise.withResolvers<Reply>();
    this.#waiting.set(id, reply);
    if (this.child.running) this.child.process.stdin.write(`${line}\n`);
    else this.#failWaiting();
    return reply.promise;
  }

  request(method: string, params: JsonInput = {}): Promise<Reply> {
    const id = ++this.#lastId;
    return this.exchange(
      id,
      `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${jsonText(params)}}`,
    );
  }

  async call(tool: string, args: JsonInput, approval?: JsonInput): Promise<Answer> {
    const meta = approval ? `,"_meta":{"agent-custody/approval":${jsonText(approval)}}` : "";
    const params = `{"name":${JSON.stringify(tool)},"arguments":${jsonText(args)}${meta}}`;
    return toAnswer(await this.request("tools/call", params));
  }

  /** Hangs up as an MCP client does, and returns the server's exit code. */
  close(): Promise<number | null> {
    this.child.process.stdin.end();
    return this.child.ended;
  }
}
