// What the MCP clients of stdio-agent.ts and http-agent.ts share. They send text as given, where
// the SDK's would round numbers and merge keys.

import { type Agent, type Answer, type JsonInput, jsonText } from "./agent.ts";
import type { ExecutionStatus } from "./messages.ts";
import { until } from "./wait.ts";

/** The last revision with a handshake and sessions, and the first without. */
export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";

export const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
export const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";
export const SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId";

export type RequestId = number | string | bigint;
export type Members = Record<string, unknown>;

export interface Reply {
  id: number | string | null;
  result?: Members & {
    content?: { text: string }[];
    isError?: boolean;
    tools?: (Members & { name: string })[];
    _meta?: Members;
  };
  error?: { code: number; message: string; data?: unknown };
  /** The message as it arrived. */
  raw: string;
}

export interface Notification {
  method: string;
  params?: Members & { _meta?: Members };
}

export interface Request {
  id: RequestId;
  method: string;
  /** The tool that it calls, if any. */
  tool?: string;
  text: string;
}

export interface RequestOptions {
  /** By default the next number. */
  id?: RequestId;
  /** Added to the params as `_meta`. */
  meta?: JsonInput;
  /** Only needed when the params are text. */
  tool?: string;
}

const STATUS_BY_PREFIX: Record<string, ExecutionStatus> = {
  "Denied by policy": "denied",
  "Not executed": "withheld",
  "Upstream error": "error",
};

export function toAnswer({ result, error, raw }: Reply): Answer {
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

/** Joins the texts of two JSON objects into one, without reading either. */
export function joinObjects(first: string, second: string): string {
  if (first === "{}") return second;
  return second === "{}" ? first : `${first.slice(0, -1)},${second.slice(1)}`;
}

export function idText(id: RequestId): string {
  return typeof id === "string" ? JSON.stringify(id) : String(id);
}

export function notificationText(method: string, params?: object): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}

export abstract class McpAgent implements Agent {
  readonly version: string;
  /** Every one that the server has sent, in order. */
  readonly notifications: Notification[] = [];
  /** What it declares that it can do. */
  capabilities: object = {};
  /** Starts high, to leave the small numbers to callers that choose their own. */
  #lastId = 1000;

  protected constructor(version: string) {
    this.version = version;
  }

  get modern(): boolean {
    return this.version >= MODERN;
  }

  protected abstract send(request: Request): Promise<Reply>;
  abstract notify(method: string, params?: object): Promise<void>;
  /** Asks to hear of changes to the tool list, and returns once it would. */
  abstract listen(): Promise<void>;

  /** Gives up on a request, whose promise then fails or never settles. */
  cancel(requestId: number | string): Promise<void> {
    return this.notify("notifications/cancelled", { requestId });
  }

  received(method: string): Notification[] {
    return this.notifications.filter((notification) => notification.method === method);
  }

  /** The `_meta` of a request as JSON text, which is `{}` if it needs none. */
  #metaText(given: JsonInput = "{}"): string {
    if (!this.modern) return jsonText(given);
    const envelope = { [VERSION_KEY]: this.version, [CAPABILITIES_KEY]: this.capabilities };
    return joinObjects(JSON.stringify(envelope), jsonText(given));
  }

  request(method: string, params: JsonInput = {}, options: RequestOptions = {}): Promise<Reply> {
    const { id = ++this.#lastId, tool = (params as { name?: string }).name } = options;
    const meta = this.#metaText(options.meta);
    const body = joinObjects(jsonText(params), meta === "{}" ? meta : `{"_meta":${meta}}`);
    const text = `{"jsonrpc":"2.0","id":${idText(id)},"method":"${method}","params":${body}}`;
    return this.send({ id, method, tool, text });
  }

  /** A `tools/call` with its whole reply. */
  callTool(tool: string, args: JsonInput, options: RequestOptions = {}): Promise<Reply> {
    const params = `{"name":${JSON.stringify(tool)},"arguments":${jsonText(args)}}`;
    return this.request("tools/call", params, { ...options, tool });
  }

  async call(tool: string, args: JsonInput, approval?: JsonInput): Promise<Answer> {
    const meta = approval && `{"agent-custody/approval":${jsonText(approval)}}`;
    return toAnswer(await this.callTool(tool, args, { meta: meta || undefined }));
  }

  async toolNames(): Promise<string[]> {
    const { result, raw } = await this.request("tools/list");
    if (!result?.tools) throw new Error(`tools/list failed: ${raw}`);
    return result.tools.map(({ name }) => name);
  }

  /** Opens a session, if the revision has them. */
  protected async handshake(): Promise<void> {
    if (this.modern) return;
    const { result, raw } = await this.request("initialize", {
      protocolVersion: this.version,
      capabilities: this.capabilities,
      clientInfo: { name: "test-agent", version: "1.0.0" },
    });
    if (result?.protocolVersion !== this.version) throw new Error(`initialize failed: ${raw}`);
    await this.notify("notifications/initialized");
  }

  /** How an agent without a session listens, on either transport. */
  protected async subscribe(): Promise<void> {
    const notifications = { toolsListChanged: true };
    // It is answered only when the server stops, if then.
    this.request("subscriptions/listen", { notifications }, { id: "listen" }).catch(() => {});
    await until(
      "the subscription is acknowledged",
      () => this.received("notifications/subscriptions/acknowledged")[0],
    );
  }
}
