// The provider of provider.ts as an MCP server on stdio. It passes each call's `_meta` on in the
// header X-Meta, and exits when the provider drops a connection.
//
//   node provider-mcp.ts URL

import { request } from "node:http";
import { serveTools, textResult } from "../../../examples/lib/bare-server.ts";

const [url = ""] = process.argv.slice(2);

function ask(path: string, headers: Record<string, string>, body?: string): Promise<string> {
  return new Promise((resolve) => {
    request(`${url}${path}`, { method: body ? "POST" : "GET", headers }, async (response) => {
      const record = JSON.parse(Buffer.concat(await response.toArray()).toString());
      resolve(textResult(record, response.statusCode === 200 ? {} : { isError: true }));
    })
      .on("error", () => process.exit(1))
      .end(body);
  });
}

serveTools(["refund", "refund.get"], ({ name, arguments: args, _meta = {} }) => {
  const headers = { "x-meta": JSON.stringify(_meta) };
  if (name === "refund.get") return ask(`/payments/${args.key}`, headers);
  if (name !== "refund") throw new Error("no such tool");
  const { idempotencyKey } = _meta["agent-custody/operation"] as { idempotencyKey: string };
  return ask("/payments", { ...headers, "idempotency-key": idempotencyKey }, JSON.stringify(args));
});
