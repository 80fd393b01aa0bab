// Clients and upstreams that stop half-way, and the gateway that has to bear them.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type ClientRequest, type IncomingMessage, request } from "node:http";
import { type ClientHttp2Stream, connect as connectHttp2 } from "node:http2";
import { connect, type Socket } from "node:net";
import { grpcAgent } from "../../../examples/lib/agent.ts";
import { AGENT, AGENT_TOKEN, type Config, startGateway } from "../../../examples/lib/deployment.ts";
import { type HttpGateway, httpGateway } from "../../../examples/lib/http-gateway.ts";
import { MODERN } from "../../../examples/lib/mcp-agent.ts";
import { programPath } from "../../../examples/lib/repository.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { type TestSite, upstream } from "./site.ts";

/** upstream.ts, which neither reads nor answers between `freeze` and `thaw`. */
export class FreezableUpstream {
  /** Its entry in gateway.json. */
  readonly config: Config;
  readonly #workspace: Workspace;
  #frozen: number | undefined;

  constructor(workspace: Workspace, ...tools: string[]) {
    const { command, args } = upstream("calls.jsonl", ...tools);
    const notePid = 'echo $$ >upstream.pid; exec "$@"';
    this.config = { command: "sh", args: ["-c", notePid, "sh", command, ...args] };
    this.#workspace = workspace;
  }

  freeze(): void {
    this.#frozen = Number(this.#workspace.read("upstream.pid"));
    process.kill(this.#frozen, "SIGSTOP");
    this.#workspace.onClose(() => this.thaw());
  }

  thaw(): void {
    const pid = this.#frozen;
    this.#frozen = undefined;
    if (pid && this.#workspace.has(`/proc/${pid}`)) process.kill(pid, "SIGCONT");
  }
}

/** custody-gateway on gRPC and HTTP, with AGENT and a bystander that has its own token. */
export async function startSharedGateway(site: TestSite, changes: Config = {}) {
  const token = randomBytes(32).toString("hex");
  site.write("bystander.json", site.signGrant({ agent: "bystander" }));
  const agents = [
    { agent: AGENT, tokenEnv: "AGENT_TOKEN", grantFile: "grant.json" },
    { agent: "bystander", tokenEnv: "BYSTANDER_TOKEN", grantFile: "bystander.json" },
  ];
  const service = await startGateway(site, site.config({ agents, ...changes }), {
    flags: ["--http-listen=127.0.0.1:0"],
    env: { BYSTANDER_TOKEN: token },
  });
  const { url, client } = await httpGateway(site, service.child);
  const agentsOf = (token: string) => ({
    token,
    gRPC: grpcAgent(service.rpc, { token }),
    HTTP: client({ token, version: MODERN }),
  });
  return { ...service, mcpUrl: url, main: agentsOf(AGENT_TOKEN), bystander: agentsOf(token) };
}

/** An HTTP gateway for AGENT that may have only 256 files open. */
export function gatewayWith256Files(site: TestSite): Promise<HttpGateway> {
  const agents = [{ agent: AGENT, tokenEnv: "AGENT_TOKEN", grantFile: "grant.json" }];
  site.write("gateway.json", site.config({ agents }));
  const command = [programPath("agent-custody"), "gateway", "--config=gateway.json", "--http"];
  const args = ["-c", 'ulimit -n 256; exec "$@"', "sh", ...command, "--port=0"];
  return httpGateway(site, site.spawn({ command: "sh", args }, { AGENT_TOKEN }));
}

/** Connects, and says nothing. */
export async function silentConnection(workspace: Workspace, url: string): Promise<Socket> {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  workspace.onClose(() => socket.destroy());
  await once(socket, "connect");
  return socket;
}

/** Begins a POST on a connection of its own. Nothing reads the answer's body. */
export function beginPost(
  workspace: Workspace,
  url: string,
  headers: Record<string, string | undefined>,
): { outgoing: ClientRequest; head: Promise<IncomingMessage | undefined> } {
  const outgoing = request(url, { method: "POST", headers, agent: false }).on("error", () => {});
  workspace.onClose(() => outgoing.destroy());
  const head = new Promise<IncomingMessage | undefined>((resolve) => {
    outgoing.on("response", (response) => resolve(response.on("error", () => {})));
    outgoing.on("close", () => resolve(undefined));
  });
  return { outgoing, head };
}

/** Opens gRPC calls by hand, so that a request can stop short, or an answer go unread. */
export function rawGrpc(workspace: Workspace, address: string, token?: string) {
  const settings = { initialWindowSize: 0 };
  const session = connectHttp2(`http://${address}`, { maxSessionMemory: 4096, settings });
  session.on("error", () => {});
  workspace.onClose(() => session.destroy());
  return (method: string, declaredBytes: number): ClientHttp2Stream => {
    const stream = session.request({
      ":method": "POST",
      ":path": `/agent_custody.v1.${method}`,
      "content-type": "application/grpc",
      te: "trailers",
      ...(token && { authorization: `Bearer ${token}` }),
    });
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(declaredBytes, 1);
    stream.on("error", () => {}).write(prefix);
    return stream;
  };
}
