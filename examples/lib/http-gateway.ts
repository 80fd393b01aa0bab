import type { Child } from "./child.ts";
import { AGENT, AGENT_TOKEN, type Config, type Launch } from "./deployment.ts";
import { HttpAgent, type HttpOptions } from "./http-agent.ts";
import { programPath } from "./repository.ts";
import type { Workspace } from "./workspace.ts";

export interface HttpGateway {
  child: Child;
  /** Of the MCP endpoint. */
  url: string;
  /** A client that has sent nothing yet, with AGENT's token unless `options` has another. */
  client(options?: HttpOptions): HttpAgent;
  /** The same, after its handshake. */
  connect(options?: HttpOptions): Promise<HttpAgent>;
}

/** Waits until a gateway that is starting serves MCP over HTTP. */
export async function httpGateway(workspace: Workspace, child: Child): Promise<HttpGateway> {
  const [, url = ""] = await child.announces(/(https?:\/\/\S+\/mcp)\s/);
  const client = (options: HttpOptions = {}): HttpAgent => {
    const agent = new HttpAgent(url, { token: AGENT_TOKEN, ...options });
    workspace.onClose(() => agent.disconnect());
    return agent;
  };
  return { child, url, client, connect: (options) => client(options).connect() };
}

/** Starts `agent-custody gateway --http` on a free port, by default for AGENT under grant.json. */
export function startHttpGateway(
  workspace: Workspace,
  config: Config,
  { flags = [], env }: Launch = {},
): Promise<HttpGateway> {
  workspace.write("gateway.json", {
    agents: [{ agent: AGENT, tokenEnv: "AGENT_TOKEN", grantFile: "grant.json" }],
    ...config,
  });
  const args = ["gateway", "--config=gateway.json", "--http", "--port=0", ...flags];
  const command = { command: programPath("agent-custody"), args };
  return httpGateway(workspace, workspace.spawn(command, { AGENT_TOKEN, ...env }));
}
