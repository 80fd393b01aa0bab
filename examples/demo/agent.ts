// The official MCP client as it comes. It knows nothing of approvals, and never sets `_meta`.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Answer } from "../lib/agent.ts";
import { AGENT, AGENT_TOKEN, type GatewayService } from "../lib/deployment.ts";
import { type Reply, toAnswer } from "../lib/mcp-agent.ts";

/** Connects, makes one call, and leaves. */
export async function callTool(
  { child }: GatewayService,
  name: string,
  args: Record<string, unknown>,
): Promise<Answer> {
  const [, url = ""] = await child.announces(/(http:\/\/\S+\/mcp)\s/);
  const client = new Client({ name: AGENT, version: "1.0.0" });
  const requestInit = { headers: { authorization: `Bearer ${AGENT_TOKEN}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  try {
    const result = (await client.callTool({ name, arguments: args })) as Reply["result"];
    return toAnswer({ id: null, result, raw: JSON.stringify(result) });
  } finally {
    await client.close();
  }
}
