// The two sides of a gateway, over each transport and in each era.

import assert from "node:assert/strict";
import { createServer, type IncomingHttpHeaders, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { TestContext } from "node:test";
import type { Child, Environment } from "../../../examples/lib/child.ts";
import type { Config } from "../../../examples/lib/deployment.ts";
import { startHttpGateway } from "../../../examples/lib/http-gateway.ts";
import {
  LEGACY,
  type McpAgent,
  type Members,
  MODERN,
  type Reply,
} from "../../../examples/lib/mcp-agent.ts";
import { type Receipt, readReceipt, receiptIds } from "../../../examples/lib/receipts.ts";
import { script } from "../../../examples/lib/repository.ts";
import { REFUND } from "../../../examples/lib/site.ts";
import { until } from "../../../examples/lib/wait.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";
import { HttpEndpoint, type Message } from "./mcp-server.ts";
import { scriptedTools } from "./scripted-tools.ts";
import { TestSite } from "./site.ts";

export interface Link {
  name: string;
  transport: "stdio" | "HTTP";
  version: string;
}

export function link(transport: Link["transport"], version: string): Link {
  return { name: `${version} over ${transport}`, transport, version };
}

export const LINKS: Link[] = [LEGACY, MODERN].flatMap((version) => [
  link("stdio", version),
  link("HTTP", version),
]);

/** Starts a gateway on the site's config with `changes`, and connects to it over `link`. */
export async function connectAgent(
  site: TestSite,
  { transport, version }: Link,
  changes?: Config,
  env?: Environment,
): Promise<{ agent: McpAgent; child: Child }> {
  if (transport === "stdio") {
    const agent = await site.serveStdio(changes, env, version);
    return { agent, child: agent.child };
  }
  const { connect, child } = await startHttpGateway(site, site.config(changes), { env });
  return { agent: await connect({ version }), child };
}

/** Serves on a free loopback port, over TLS if `certificate` names one in the workspace's tls/. */
export async function listen(workspace: Workspace, handle: RequestListener, certificate?: string) {
  const read = (kind: string) => workspace.read(`tls/${certificate}.${kind}`);
  const server = certificate
    ? createTlsServer({ cert: read("pem"), key: read("key") }, handle)
    : createServer(handle);
  // Node.js would close an idle connection after 5 s, perhaps just as a call is sent on it.
  server.keepAliveTimeout = 0;
  const port = await listenOnLoopback(server, 8192);
  workspace.onClose(() => server.close().closeAllConnections());
  return { server, url: `${certificate ? "https" : "http"}://127.0.0.1:${port}/mcp` };
}

type Tool = string | (Members & { name: string });

/** A server of scripted-tools.ts, and what it has been sent. */
export class Upstream {
  /** Its entry in gateway.json, without a name. */
  config: Config = {};
  /** Only over HTTP. */
  endpoint?: HttpEndpoint;
  /** Whether its port, while it is dead, takes connections and drops them rather than refuses. */
  behindProxy = false;
  /** Those of each `tools/call` over HTTP. */
  readonly callHeaders: IncomingHttpHeaders[] = [];
  readonly #workspace: Workspace;
  readonly #name: string;
  readonly #heard: string[] = [];
  #revive = () => {};

  private constructor(workspace: Workspace, name: string) {
    this.#workspace = workspace;
    this.#name = name;
  }

  static async start(
    workspace: Workspace,
    { transport, version }: Link,
    tools: Tool[],
    { name = "upstream", certificate }: { name?: string; certificate?: string } = {},
  ): Promise<Upstream> {
    const upstream = new Upstream(workspace, name);
    upstream.offer(tools);
    upstream.config =
      transport === "stdio"
        ? { ...script("tests/e2e/support/scripted-upstream.ts", name, version) }
        : { url: await upstream.#serveHttp(version, certificate) };
    return upstream;
  }

  async #serveHttp(version: string, certificate?: string): Promise<string> {
    const tools = () => JSON.parse(this.#workspace.read(`${this.#name}.tools.json`));
    let dead = false;
    const endpoint = new HttpEndpoint(
      {
        version,
        toolbox: scriptedTools(tools),
        record: (text, request) => {
          this.#heard.push(text);
          if (request && text.includes('"tools/call"')) this.callHeaders.push(request.headers);
        },
      },
      () => {
        endpoint.sessions.clear();
        dead = this.#workspace.has(`${this.#name}.down`);
        if (dead && !this.behindProxy) server.close();
        server.closeAllConnections();
      },
    );
    const handle: RequestListener = (request, response) => {
      if (dead) request.socket.destroy();
      else endpoint.listener(request, response);
    };
    const { server, url } = await listen(this.#workspace, handle, certificate);
    this.endpoint = endpoint;
    this.#revive = () => {
      dead = false;
      if (!server.listening) server.listen(Number(new URL(url).port), "127.0.0.1");
    };
    return url;
  }

  /** Replaces its tool list, without telling anyone. */
  offer(tools: Tool[]): void {
    const definitions = tools.map((tool) => ({
      inputSchema: { type: "object" },
      ...(typeof tool === "string" ? { name: tool } : tool),
    }));
    this.#workspace.write(`${this.#name}.tools.json`, definitions);
  }

  /** From now on it cannot start, so if it dies it stays dead. */
  keepDown(): void {
    this.#workspace.write(`${this.#name}.down`, "");
  }

  letUp(): void {
    this.#workspace.remove(`${this.#name}.down`);
    this.#revive();
  }

  /** The messages of one method that have reached it, as they arrived. */
  texts(method: string): string[] {
    const all = this.endpoint ? this.#heard : this.#workspace.lines(`${this.#name}.jsonl`);
    return all.filter((text) => text.includes(`"method":"${method}"`));
  }

  messages(method: string): Message[] {
    return this.texts(method).map((text) => JSON.parse(text));
  }

  calls(): Message[] {
    return this.messages("tools/call");
  }

  async untilHeard(method: string, count = 1): Promise<Message[]> {
    await until(`${count} of ${method} arrive`, () => this.texts(method).length >= count);
    return this.messages(method);
  }
}

/** A site whose grant covers `scopes`, as well as the tool that its config protects. */
export function siteGranting(t: TestContext, ...scopes: string[]): TestSite {
  const site = new TestSite(t);
  site.write("grant.json", site.signGrant({ scopes: [...scopes, REFUND] }));
  return site;
}

/** An agent, a gateway and an upstream with the tools `work` and REFUND. */
export async function pair(t: TestContext, front: Link, back: Link, changes: Config = {}) {
  const site = siteGranting(t, "work");
  const upstream = await Upstream.start(site, back, ["work", REFUND]);
  const config = { ...changes, upstream: { ...upstream.config, ...(changes.upstream as Config) } };
  return { site, upstream, ...(await connectAgent(site, front, config)) };
}

/** Waits for the receipt of a call whose answer names none, by one of its arguments. */
export function untilReceipt(site: TestSite, tag: string): Promise<Receipt> {
  return until(`the call tagged ${tag} has a receipt`, () =>
    receiptIds(site)
      .map((id) => readReceipt(site, id))
      .find(({ request }) => request.args.tag === tag),
  );
}

/** Notes whether a request that should never be answered was. */
export function watch(request: Promise<Reply>): { answered: boolean } {
  const state = { answered: false };
  request.then(
    () => Object.assign(state, { answered: true }),
    () => {},
  );
  return state;
}

/** What a tool that answers with JSON in its first text said. */
export function said<T = Members>({ result, raw }: Reply): T {
  assert.ok(result && !result.isError, raw);
  return JSON.parse(result.content?.[0]?.text ?? "");
}

/** The id of the receipt that an error's message names. */
export function receiptNamedIn(text: string): string {
  const id = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/.exec(text)?.[0];
  assert.ok(id, `no receipt is named in ${text}`);
  return id;
}
