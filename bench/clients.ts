// Calls over each front. They are encoded before the clock starts, and checked after it stops.

import type { MethodDefinition } from "@grpc/proto-loader";
import { type Answer, jsonBytes } from "../examples/lib/agent.ts";
import type { Child } from "../examples/lib/child.ts";
import { AGENT_TOKEN } from "../examples/lib/deployment.ts";
import type { Headers, HttpAgent } from "../examples/lib/http-agent.ts";
import { CAPABILITIES_KEY, toAnswer, VERSION_KEY } from "../examples/lib/mcp-agent.ts";
import type { Methods } from "../examples/lib/messages.ts";
import { serviceDefinition } from "../examples/lib/rpc.ts";
import { drive, type Load, type Pace } from "./programs.ts";

export interface Call {
  tool: string;
  args: object;
  approval?: object;
}

type Outcome = Pick<Answer, "status" | "reason" | "logPending">;
export type Client = (calls: Call[], load: Load) => Promise<Pace & { outcomes: Outcome[] }>;

export async function driveRpc<Name extends keyof Methods>(
  { address, token }: { address: string; token?: string },
  name: Name,
  requests: Partial<Methods[Name][0]>[],
  load: Load,
): Promise<Pace & { responses: Methods[Name][1][] }> {
  const [service = "", method = ""] = name.split("/");
  const rpc = serviceDefinition(service)[method] as MethodDefinition<object, Methods[Name][1]>;
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  const { answers, ...pace } = await drive(
    { front: "grpc", address, method: rpc.path, headers },
    requests.map((request) => rpc.requestSerialize(request)),
    load,
  );
  return { ...pace, responses: answers.map((answer) => rpc.responseDeserialize(answer)) };
}

export function httpPost({ host, pathname }: URL, headers: Headers, body: string): Buffer {
  const lines = Object.entries({ host, ...headers, "content-length": Buffer.byteLength(body) })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}: ${value}\r\n`);
  return Buffer.from(`POST ${pathname} HTTP/1.1\r\n${lines.join("")}\r\n${body}`);
}

function mcpRequest({ tool, args, approval }: Call, id: number, envelope?: object): string {
  const _meta = (approval || envelope) && { ...envelope, "agent-custody/approval": approval };
  const params = { name: tool, arguments: args, _meta };
  return JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params });
}

function withMcpOutcomes({ answers, ...pace }: Pace & { answers: Buffer[] }) {
  return { ...pace, outcomes: answers.map((answer) => toAnswer(JSON.parse(answer.toString()))) };
}

/** For a server that has had its handshake. */
export function stdioClient(server: Child): Client {
  return async (calls, load) => {
    const requests = calls.map((call, id) => Buffer.from(`${mcpRequest(call, id)}\n`));
    return withMcpOutcomes(await drive({ front: "stdio", server }, requests, load));
  };
}

/** Calls as `agent` would, in its session if it has one. */
export function httpClient(agent: HttpAgent): Client {
  const url = new URL(agent.url);
  const envelope = { [VERSION_KEY]: agent.version, [CAPABILITIES_KEY]: {} };
  const encode = (call: Call, id: number): Buffer => {
    if (!agent.modern) return httpPost(url, agent.headers, mcpRequest(call, id));
    const headers = { ...agent.headers, "mcp-method": "tools/call", "mcp-name": call.tool };
    return httpPost(url, headers, mcpRequest(call, id, envelope));
  };
  return async (calls, load) =>
    withMcpOutcomes(await drive({ front: "http", address: url.host }, calls.map(encode), load));
}

export function grpcClient(address: string): Client {
  return async (calls, load) => {
    const requests = calls.map(({ tool, args, approval }) => ({
      tool,
      arguments: jsonBytes(args),
      approval: jsonBytes(approval),
    }));
    const gateway = { address, token: AGENT_TOKEN };
    const { responses, ...pace } = await driveRpc(
      gateway,
      "GatewayService/CallTool",
      requests,
      load,
    );
    const outcomes = responses.map((response) => ({
      ...response,
      status: response.status.replace("EXECUTION_STATUS_", "").toLowerCase() as Outcome["status"],
    }));
    return { ...pace, outcomes };
  };
}
