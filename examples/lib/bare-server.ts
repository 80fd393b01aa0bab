import { createInterface } from "node:readline";

export interface ToolCall {
  name: string;
  arguments: Record<string, unknown>;
  _meta?: Record<string, unknown>;
}

/** Returns the result as JSON text. What it throws becomes a JSON-RPC error. */
export type ToolHandler = (call: ToolCall, line: string) => string | Promise<string>;

/**
 * Serves MCP on stdio without the SDK, for upstreams that must cost next to nothing or control
 * every byte. Exits when its input ends.
 */
export function serveTools(names: readonly string[], handle: ToolHandler): void {
  const fixedResults: Record<string, object> = {
    initialize: {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "bare-server", version: "1.0.0" },
    },
    "tools/list": { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) },
  };
  const answer = async (line: string): Promise<void> => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    let outcome: string;
    try {
      const fixed = fixedResults[method];
      if (fixed) outcome = `"result":${JSON.stringify(fixed)}`;
      else if (method === "tools/call") outcome = `"result":${await handle(params, line)}`;
      else outcome = '"error":{"code":-32601,"message":"Method not found"}';
    } catch (error) {
      outcome = `"error":${JSON.stringify({ code: -32000, message: (error as Error).message })}`;
    }
    process.stdout.write(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}\n`);
  };
  createInterface({ input: process.stdin })
    .on("line", answer)
    .on("close", () => process.exit(0));
}

export function textResult(value: unknown, rest: object = {}): string {
  return JSON.stringify({ content: [{ type: "text", text: JSON.stringify(value) }], ...rest });
}
