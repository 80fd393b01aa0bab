// An MCP server of either era, on stdio or Streamable HTTP, written without the SDK so that it
// controls every byte. It is strict: a client's slip shows as an error.

import { randomUUID } from "node:crypto";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import {
  CAPABILITIES_KEY,
  joinObjects,
  type Members,
  MODERN,
  notificationText,
  SUBSCRIPTION_KEY,
  VERSION_KEY,
} from "../../../examples/lib/mcp-agent.ts";

export const LIST_CHANGED = "notifications/tools/list_changed";

export interface Message {
  id?: number | string;
  method: string;
  params?: {
    name?: string;
    arguments?: Members;
    cursor?: string;
    requestId?: number | string;
    requestState?: string;
    inputResponses?: Members;
    _meta?: Members;
  } & Members;
}

export class RpcError extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** A request under way. */
export interface Exchange {
  params: NonNullable<Message["params"]>;
  /** What a 2026-07-28 client declared. */
  capabilities: Members;
  /** Sends a notification on the request's own stream. */
  notify(method: string, params?: object): void;
  progress(step: number, total: number): void;
  toolsChanged(): void;
  /** Breaks off everything, as a crash does. */
  die(): void;
}

export interface Toolbox {
  list(exchange: Exchange): object;
  /** Text is sent as it is. */
  call(exchange: Exchange): object | string | Promise<object | string>;
}

type Send = (text: string) => void;

class McpServer {
  readonly #version: string;
  readonly #toolbox: Toolbox;
  readonly #die: () => void;
  readonly #listeners = new Set<() => void>();
  /** A change that nobody was listening for yet, kept so that no test races a subscription. */
  #untold = false;

  constructor(version: string, toolbox: Toolbox, die: () => void) {
    this.#version = version;
    this.#toolbox = toolbox;
    this.#die = die;
  }

  /** Returns what ends the subscription. */
  onToolsChanged(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (this.#untold) this.#toolsChanged();
    return () => this.#listeners.delete(listener);
  }

  #toolsChanged(): void {
    this.#untold = this.#listeners.size === 0;
    for (const listener of this.#listeners) listener();
  }

  subscribe({ id }: Message, send: Send): () => void {
    const _meta = { [SUBSCRIPTION_KEY]: id };
    const notifications = { toolsListChanged: true };
    send(notificationText("notifications/subscriptions/acknowledged", { _meta, notifications }));
    return this.onToolsChanged(() => send(notificationText(LIST_CHANGED, { _meta })));
  }

  #exchange({ params = {} }: Message, send: Send): Exchange {
    const notify = (method: string, params?: object) => send(notificationText(method, params));
    const progressToken = params._meta?.progressToken;
    return {
      params,
      capabilities: (params._meta?.[CAPABILITIES_KEY] ?? {}) as Members,
      notify,
      progress(progress, total) {
        if (progressToken === undefined) return;
        notify("notifications/progress", { progressToken, progress, total });
      },
      toolsChanged: () => this.#toolsChanged(),
      die: this.#die,
    };
  }

  async #legacyResult(method: string, exchange: Exchange): Promise<object | string> {
    if (method === "tools/call") return this.#toolbox.call(exchange);
    if (method === "tools/list") return this.#toolbox.list(exchange);
    if (method === "ping") return {};
    if (method !== "initialize") throw new RpcError(-32601, "Method not found");
    return {
      protocolVersion: this.#version,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: "fixture", version: "1.0.0" },
    };
  }

  async #modernResult(method: string, exchange: Exchange): Promise<object | string> {
    const { _meta = {} } = exchange.params;
    if (_meta[VERSION_KEY] !== MODERN || !_meta[CAPABILITIES_KEY]) {
      throw new RpcError(-32602, "_meta lacks the version or the capabilities");
    }
    const cache = { ttlMs: 60_000, cacheScope: "public" };
    if (method === "tools/call") return this.#toolbox.call(exchange);
    if (method === "tools/list") return { ...this.#toolbox.list(exchange), ...cache };
    if (method !== "server/discover") throw new RpcError(-32601, "Method not found");
    return {
      supportedVersions: [MODERN],
      capabilities: { tools: { listChanged: true } },
      ...cache,
    };
  }

  /** Returns the response, and its error code if it has one. */
  async answer(request: Message, send: Send): Promise<[text: string, code?: number]> {
    const modern = this.#version === MODERN;
    const head = `{"jsonrpc":"2.0","id":${JSON.stringify(request.id)}`;
    const exchange = this.#exchange(request, send);
    try {
      const result = await (modern
        ? this.#modernResult(request.method, exchange)
        : this.#legacyResult(request.method, exchange));
      let text = typeof result === "string" ? result : JSON.stringify(result);
      if (modern && !text.startsWith('{"resultType"')) {
        text = joinObjects('{"resultType":"complete"}', text);
      }
      return [`${head},"result":${text}}`];
    } catch (error) {
      const { code = -32603, message, data } = error as RpcError;
      return [`${head},"error":${JSON.stringify({ code, message, data })}}`, code];
    }
  }
}

interface ServerOptions {
  version: string;
  toolbox: Toolbox;
  /** Hears each message before it is acted on. Closing a modern request counts as a cancel. */
  record?: (text: string, request?: IncomingMessage) => void;
}

/** Never answers the method `deafTo`. */
export function serveStdio({ version, toolbox, record }: ServerOptions, deafTo?: string): void {
  const send = (text: string) => process.stdout.write(`${text}\n`);
  const server = new McpServer(version, toolbox, () => process.exit(1));
  if (version !== MODERN) server.onToolsChanged(() => send(notificationText(LIST_CHANGED)));
  createInterface({ input: process.stdin })
    .on("line", async (line) => {
      record?.(line);
      const message: Message = JSON.parse(line);
      if (message.method === deafTo) return;
      if (message.method === "subscriptions/listen") server.subscribe(message, send);
      else if (message.id !== undefined) send((await server.answer(message, send))[0]);
    })
    .on("close", () => process.exit(0));
}

function eventSender(response: ServerResponse): Send {
  return (text) => {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`event: message\ndata: ${text}\n\n`);
  };
}

function sendJson(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { "content-type": "application/json" }).end(text);
}

function refuse(response: ServerResponse, status: number, code: number, message: string): void {
  sendJson(response, status, JSON.stringify({ jsonrpc: "2.0", error: { code, message } }));
}

const MODERN_STATUS: Record<number, number> = { [-32601]: 404, [-32021]: 400 };

export class HttpEndpoint {
  readonly sessions = new Set<string>();
  /** What a request in an unknown session gets. The specification says 404; some servers 400. */
  forgottenStatus = 404;
  /** What a request outside any session gets, such as `server/discover`. */
  sessionlessStatus = 400;
  /** The status of a JSON-RPC error in the first era. */
  errorStatus = 200;
  /** Whether it offers the stream on GET, whose end would show a client that it has gone. */
  streams = true;
  readonly #options: ServerOptions;
  readonly #server: McpServer;

  constructor(options: ServerOptions, die: () => void) {
    this.#options = options;
    this.#server = new McpServer(options.version, options.toolbox, die);
  }

  readonly listener: RequestListener = (request, response) => {
    const serve = async () => {
      const text = Buffer.concat(await request.toArray()).toString();
      if (this.#options.version === MODERN) await this.#serveModern(request, text, response);
      else await this.#serveLegacy(request, text, response);
    };
    serve().catch(() => response.destroy());
  };

  async #serveLegacy(request: IncomingMessage, text: string, response: ServerResponse) {
    const session = request.headers["mcp-session-id"]?.toString();
    const message: Message | undefined = text ? JSON.parse(text) : undefined;
    if (message?.method === "initialize") {
      const id = randomUUID();
      this.sessions.add(id);
      response.setHeader("mcp-session-id", id);
    } else if (session === undefined || !this.sessions.has(session)) {
      const status = session === undefined ? this.sessionlessStatus : this.forgottenStatus;
      return refuse(response, status, -32000, "Bad Request: No valid session ID provided");
    }
    if (message) {
      this.#options.record?.(text, request);
      return this.#respond(message, response);
    }
    if (request.method === "DELETE") {
      this.sessions.delete(session ?? "");
      return void response.end();
    }
    if (!this.streams) return void response.writeHead(405).end();
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    const tell = () => eventSender(response)(notificationText(LIST_CHANGED));
    response.on("close", this.#server.onToolsChanged(tell));
  }

  async #serveModern(request: IncomingMessage, text: string, response: ServerResponse) {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const message: Message = JSON.parse(text);
    const { headers } = request;
    if (
      headers["mcp-protocol-version"] !== MODERN ||
      headers["mcp-method"] !== message.method ||
      headers["mcp-name"] !== message.params?.name
    ) {
      return refuse(response, 400, -32020, "the headers do not match the body");
    }
    this.#options.record?.(text, request);
    if (message.method === "subscriptions/listen") {
      return void response.on("close", this.#server.subscribe(message, eventSender(response)));
    }
    response.on("close", () => {
      if (response.writableEnded) return;
      const cancel = notificationText("notifications/cancelled", { requestId: message.id });
      this.#options.record?.(cancel);
    });
    return this.#respond(message, response);
  }

  /** Answers as JSON, unless a notification has begun an event stream. */
  async #respond(message: Message, response: ServerResponse): Promise<void> {
    if (message.id === undefined) return void response.writeHead(202).end();
    const send = eventSender(response);
    const [text, code = 0] = await this.#server.answer(message, send);
    if (response.headersSent) {
      send(text);
      response.end();
    } else if (this.#options.version === MODERN) {
      sendJson(response, MODERN_STATUS[code] ?? 200, text);
    } else {
      sendJson(response, code === 0 ? 200 : this.errorStatus, text);
    }
  }
}
