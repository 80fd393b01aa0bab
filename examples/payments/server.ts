// A small payments MCP server, which knows nothing of agent-custody. It moves no money: each
// refund becomes a line in a ledger file, so that one can see which calls really ran.
//
//   node server.ts LEDGER_FILE

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const ledgerFile = process.argv[2];
if (ledgerFile === undefined) {
  console.error("usage: node server.ts LEDGER_FILE");
  process.exit(1);
}

const customers = new Map([
  ["cust_123", { verified: true }],
  ["cust_789", { verified: false }],
]);

function answer(value: object): CallToolResult {
  return { content: [{ type: "text", text: JSON.stringify(value) }] };
}

function unknownCustomer(id: string): CallToolResult {
  return { ...answer({ error: `no customer has the id ${id}` }), isError: true };
}

const server = new McpServer({ name: "example-payments", version: "1.0.0" });

server.registerTool(
  "customer.lookup",
  {
    description: "Says whether a customer's identity has been verified.",
    inputSchema: { customer_id: z.string() },
    annotations: { readOnlyHint: true },
  },
  ({ customer_id }) => {
    const customer = customers.get(customer_id);
    return customer ? answer({ id: customer_id, ...customer }) : unknownCustomer(customer_id);
  },
);

server.registerTool(
  "stripe.refund",
  {
    description: "Refunds a customer.",
    inputSchema: {
      customer_id: z.string(),
      amount: z.number().int().positive().describe("In minor units, such as pence"),
      currency: z.string().length(3),
    },
    annotations: { destructiveHint: true, idempotentHint: false },
  },
  (args) => {
    if (!customers.has(args.customer_id)) return unknownCustomer(args.customer_id);
    const refund = { id: `re_${randomUUID().slice(0, 8)}`, ...args };
    appendFileSync(ledgerFile, `${JSON.stringify(refund)}\n`);
    return answer(refund);
  },
);

await server.connect(new StdioServerTransport());
