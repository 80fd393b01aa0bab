import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, Agent as Pool, request } from "node:http";
import { type AgentOptions, Agent as TlsPool } from "node:https";
import { createInterface } from "node:readline";
import {
  LEGACY,
  McpAgent,
  notificationText,
  type Reply,
  type Request,
  type RequestId,
} from "./mcp-agent.ts";

/** A member that is `undefined` removes a header that would be sent otherwise. */
export type Headers = Record<string, string | undefined>;

export interface HttpOptions {
  version?: string;
  token?: string;
  headers?: Headers;
  tls?: Pick<AgentOptions, "ca" | "cert" | "key">;
}

export interface HttpAnswer {
  status: number;
  headers: IncomingHttpHeaders;
  /** The body, or the last message of an event stream that is no notification. */
  text: string;
}

/** The header in which a request presents its grant. */
export function grantHeader(grant: object): Headers {
  return { "x-agent-custody-grant": Buffer.from(JSON.stringify(grant)).toString("base64url") };
}

/** An MCP client over Streamable HTTP. */
export class HttpAgent extends McpAgent {
  readonly url: string;
  /** Sent with every request, the session's id among them once there is one. */
  readonly headers: Headers;
  /** The status and headers of the latest answer. */
  last: Omit<HttpAnswer, "text"> = { status: 0, headers: {} };
  readonly #pool: Pool;
  readonly #hangUps = new Map<RequestId, () => void>();

  /** Sends nothing yet. */
  constructor(url: string, { version = LEGACY, token, headers, tls }: HttpOptions = {}) {
    super(version);
    this.url = url;
    this.#pool = new (url.startsWith("https:") ? TlsPool : Pool)({ keepAlive: true, ...tls });
    this.headers = {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      authorization: token && `Bearer ${token}`,
      "mcp-protocol-version": version,
      ...headers,
    };
  }

  async connect(): Promise<this> {
    await this.handshake();
    return this;
  }

  async #open(method: string, body: string, changes: Headers, id?: RequestId) {
    const headers = Object.fromEntries(
      Object.entries({ ...this.headers, ...changes }).filter(([, value]) => value !== undefined),
    );
    // The pool decides between HTTP and HTTPS.
    const outgoing = request(this.url, { method, headers, agent: this.#pool });
    if (id !== undefined) this.#hangUps.set(id, () => outgoing.destroy());
    // Failures after the head has come show in the response.
    outgoing.on("error", () => {});
    const [response] = await once(outgoing.end(body), "response");
    return response as IncomingMessage;
  }

  async #read(response: IncomingMessage): Promise<string> {
    if (!response.headers["content-type"]?.startsWith("text/event-stream")) {
      return Buffer.concat(await response.toArray()).toString();
    }
    let text = "";
    for await (const line of createInterface({ input: response })) {
      const data = line.startsWith("data:") && line.slice("data:".length).trim();
      if (!data) continue;
      const message = JSON.parse(data);
      if (message.method) this.notifications.push(message);
      else text = data;
    }
    return text;
  }

  /** Any HTTP request to the endpoint, with `changes` to the usual headers. */
  async fetch(method: string, body = "", changes: Headers = {}, id?: RequestId) {
    const response = await this.#open(method, body, changes, id);
    const head = { status: response.statusCode ?? 0, headers: response.headers };
    const answer: HttpAnswer = { ...head, text: await this.#read(response) };
    this.last = head;
    return answer;
  }

  protected async send({ id, method, tool, text }: Request): Promise<Reply> {
    const routing = this.modern ? { "mcp-method": method, "mcp-name": tool } : {};
    const answer = await this.fetch("POST", text, routing, id).finally(() =>
      this.#hangUps.delete(id),
    );
    if (!answer.text) throw new Error(`HTTP ${answer.status} came without an answer`);
    if (method === "initialize") {
      this.headers["mcp-session-id"] = answer.headers["mcp-session-id"]?.toString();
    }
    return { ...JSON.parse(answer.text), raw: answer.text };
  }

  async notify(method: string, params?: object): Promise<void> {
    const { status, text } = await this.fetch("POST", notificationText(method, params));
    if (status !== 202) throw new Error(`${method} got HTTP ${status}: ${text}`);
  }

  async listen(): Promise<void> {
    if (this.modern) return this.subscribe();
    const response = await this.#open("GET", "", {});
    if (response.statusCode !== 200) throw new Error(`GET got HTTP ${response.statusCode}`);
    // The stream is cut when either end stops.
    this.#read(response).catch(() => {});
  }

  /** Without a session, closing the connection is how a request is cancelled. */
  override async cancel(id: number | string): Promise<void> {
    if (this.modern) this.#hangUps.get(id)?.();
    else await super.cancel(id);
  }

  /** Cuts every connection, and leaves the session open. */
  disconnect(): void {
    this.#pool.destroy();
  }
}
