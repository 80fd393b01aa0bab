import type { ExecutionStatus } from "./messages.ts";
import type { CallOptions, RpcClient } from "./rpc.ts";

/** A JSON object, or its exact text where the spelling matters. */
export type JsonInput = object | string;

export function jsonText(value: JsonInput): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function jsonBytes(value: JsonInput | undefined): Buffer {
  return Buffer.from(jsonText(value ?? ""));
}

/** What the gateway told the agent, in the same terms for either transport. */
export interface Answer {
  status: ExecutionStatus;
  /** Why the call was refused or broke off; empty if the tool answered. */
  reason: string;
  receiptId: string;
  logPending: boolean;
  /** JSON text that holds the MCP tool result, as it arrived. */
  raw: string;
}

export interface Agent {
  call(tool: string, args: JsonInput, approval?: JsonInput): Promise<Answer>;
}

export interface Credentials extends CallOptions {
  /** Without one, the gateway uses the agent's `grantFile`. */
  grant?: JsonInput;
}

export function grpcAgent(rpc: RpcClient, { grant, ...options }: Credentials): Agent {
  return {
    async call(tool, args, approval) {
      const { status, reason, receiptId, logPending, result } = await rpc.call(
        "GatewayService/CallTool",
        {
          grant: jsonBytes(grant),
          tool,
          arguments: jsonBytes(args),
          approval: jsonBytes(approval),
        },
        options,
      );
      return {
        status: status.replace("EXECUTION_STATUS_", "").toLowerCase() as ExecutionStatus,
        reason,
        receiptId,
        logPending,
        raw: result.toString(),
      };
    },
  };
}
