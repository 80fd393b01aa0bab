// The official SDKs on both sides of the gateway.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { McpServer as LegacyServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { AGENT_TOKEN, approvalsConfig, type Config } from "../../examples/lib/deployment.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { LEGACY, type Members, MODERN, type Reply } from "../../examples/lib/mcp-agent.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import {
  type CommandLine,
  inRepository,
  programPath,
  script,
} from "../../examples/lib/repository.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { type Link, link, listen, said, siteGranting, Upstream } from "./support/mcp.ts";
import { ARGS, assertAnswer, type TestSite } from "./support/site.ts";

const EVERYTHING = script(
  "node_modules/@modelcontextprotocol/server-everything/dist/index.js",
  "stdio",
);
const LONG = "trigger-long-running-operation";
const GRANTED = ["echo", "get-structured-content", "get-sum", "get-tiny-image", LONG];
const INFO = { name: "test", version: "1.0.0" };

/** An entry of `mcpServers`. */
type Entry = CommandLine | { url: string; headers: Record<string, string> };

interface Call {
  name: string;
  arguments: Members;
  _meta?: Members;
}

interface Seen {
  version?: string;
  tools: string[];
  results: Members[];
  progress: number[];
}

type Driver = (site: TestSite, entry: Entry, calls: Call[]) => Promise<Seen>;

async function entryFor(site: TestSite, over: Link["transport"], config: Config): Promise<Entry> {
  if (over === "HTTP") {
    const { url } = await startHttpGateway(site, config);
    return { url, headers: { Authorization: `Bearer ${AGENT_TOKEN}` } };
  }
  site.write("gateway.json", config);
  const args = ["gateway", "--config", site.path("gateway.json")];
  return { command: programPath("agent-custody"), args };
}

const driveVersion1: Driver = async (site, entry, calls) => {
  const client = new Client(INFO);
  site.onClose(() => client.close());
  await client.connect(
    "url" in entry
      ? new StreamableHTTPClientTransport(new URL(entry.url), { requestInit: entry })
      : new StdioClientTransport({ ...entry, stderr: "ignore" }),
  );
  const { tools } = await client.listTools();
  const seen: Seen = { tools: tools.map(({ name }) => name), results: [], progress: [] };
  const onprogress = ({ progress }: { progress: number }) => seen.progress.push(progress);
  for (const call of calls) {
    seen.results.push(await client.callTool(call, undefined, { onprogress }));
  }
  await client.close();
  return seen;
};

async function connectVersion2(site: TestSite, client: v2.Client, entry: Entry): Promise<void> {
  site.onClose(() => client.close());
  await client.connect(
    "url" in entry
      ? new v2.StreamableHTTPClientTransport(new URL(entry.url), { requestInit: entry })
      : new v2Stdio.StdioClientTransport({ ...entry, cwd: site.directory, stderr: "ignore" }),
  );
}

function driveVersion2(mode: "legacy" | "auto"): Driver {
  return async (site, entry, calls) => {
    const client = new v2.Client(INFO, { versionNegotiation: { mode } });
    await connectVersion2(site, client, entry);
    const { tools } = await client.listTools();
    const version = client.getNegotiatedProtocolVersion();
    const seen: Seen = { version, tools: tools.map(({ name }) => name), results: [], progress: [] };
    const onprogress = ({ progress }: { progress: number }) => seen.progress.push(progress);
    for (const call of calls) seen.results.push(await client.callTool(call, { onprogress }));
    await client.close();
    return seen;
  };
}

function drivePython(mode: "legacy" | "auto"): Driver {
  return async (site, entry, calls) => {
    const program = inRepository("tests/e2e/support/python_client.py");
    const args = [program, mode, JSON.stringify(entry), JSON.stringify(calls)];
    const python = site.spawn({ command: inRepository("tools/python.sh"), args });
    const { code, stdout, stderr } = await python.finish();
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  };
}

const CLIENTS: [name: string, drive: Driver, version?: string][] = [
  ["TypeScript 1.x", driveVersion1],
  ["TypeScript 2.x, with a handshake", driveVersion2("legacy"), LEGACY],
  ["TypeScript 2.x, negotiating", driveVersion2("auto"), MODERN],
  ["Python, with a handshake", drivePython("legacy"), LEGACY],
  ["Python, negotiating", drivePython("auto"), MODERN],
];

for (const [name, drive, version] of CLIENTS) {
  for (const transport of ["stdio", "HTTP"] as const) {
    test(`${name}: the client uses server-everything through the gateway over ${transport}`, async (t) => {
      const site = siteGranting(t, ...GRANTED);
      site.write(
        "policy.cedar",
        `permit (principal, action, resource);
        forbid (principal, action, resource)
        when { context.args has location && context.args.location == "Chicago" };`,
      );
      const config = site.config({
        upstream: EVERYTHING,
        approvals: approvalsConfig([{ tool: "get-sum" }]),
        precommit: ["get-sum"],
      });
      const sum = { name: "get-sum", arguments: { a: 2, b: 3 } };
      const approval = site.approve(sum.arguments, { tool: sum.name, fields: {} });
      const approved = { ...sum, _meta: { "agent-custody/approval": approval } };
      const steps: [call: Call, status: string, text: RegExp][] = [
        [{ name: "echo", arguments: { message: "héllo 😀" } }, "executed", /héllo 😀/],
        [{ name: "get-tiny-image", arguments: {} }, "executed", /"mimeType":"image\/png"/],
        [
          { name: "get-structured-content", arguments: { location: "New York" } },
          "executed",
          /"structuredContent":\{/,
        ],
        // A client throws on a result without structuredContent, unless it is an error.
        [
          { name: "get-structured-content", arguments: { location: "Chicago" } },
          "denied",
          /Denied by policy: policy1 \(receipt/,
        ],
        [{ name: LONG, arguments: { duration: 0.1, steps: 3 } }, "executed", /completed/],
        [{ name: "get-env", arguments: {} }, "denied", /not in the delegation scopes/],
        [sum, "denied", /approval rejected/],
        [approved, "executed", /is 5/],
        [approved, "withheld", /already been used/],
      ];
      const calls = steps.map(([call]) => call);

      const seen = await drive(site, await entryFor(site, transport, config), calls);
      assert.equal(seen.version, version);
      assert.deepEqual(seen.tools.toSorted(), GRANTED);
      // A client drops the last step if it reads it together with the result.
      assert.deepEqual(seen.progress.slice(0, 1), [1]);
      for (const [index, [, status, text]] of steps.entries()) {
        const result = seen.results[index] as Reply["result"];
        assert.match(JSON.stringify(result), text);
        const receiptId = String(result?._meta?.["agent-custody/receipt"]);
        assert.equal(readReceipt(site, receiptId).execution.status, status);
      }
      await site.assertVerified(steps.length);
    });
  }
}

for (const transport of ["stdio", "HTTP"] as const) {
  test(`TypeScript 2.x: the client answers a tool's question through the gateway over ${transport}`, async (t) => {
    const site = siteGranting(t, "work");
    const upstream = await Upstream.start(site, link("HTTP", MODERN), ["work", REFUND]);
    const config = site.config({ upstream: upstream.config, continuations: ["work"] });
    const client = new v2.Client(INFO, {
      capabilities: { elicitation: {} },
      versionNegotiation: { mode: { pin: MODERN } },
    });
    const answer = { action: "accept", content: { name: "Ada" } } as const;
    client.setRequestHandler("elicitation/create", () => answer);
    await connectVersion2(site, client, await entryFor(site, transport, config));
    const { content } = await client.callTool({ name: "work", arguments: { ask: true } });
    assert.match(JSON.stringify(content), /Ada/);
    await site.assertVerified(2);
  });
}

const echoArguments = (args: object) => ({
  content: [{ type: "text" as const, text: JSON.stringify(args) }],
});
const REFUND_SHAPE = { customer_id: z.string(), amount: z.number(), currency: z.string() };

test("a TypeScript 1.x server is an upstream over HTTP", async (t) => {
  const site = siteGranting(t);
  const server = new LegacyServer(INFO);
  server.registerTool(REFUND, { inputSchema: REFUND_SHAPE }, echoArguments);
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  site.onClose(() => server.close());
  const { url } = await listen(site, (request, response) =>
    transport.handleRequest(request, response),
  );
  const agent = await site.serveStdio({ upstream: { url } });
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  await site.assertVerified(1);
});

test("a TypeScript 2.x server is an upstream over HTTP, and accepts the gateway's headers", async (t) => {
  const site = siteGranting(t, "route");
  const handler = createMcpHandler(
    () => {
      const server = new McpServer(INFO);
      server.registerTool(REFUND, { inputSchema: z.object(REFUND_SHAPE) }, echoArguments);
      const region = z.string().meta({ "x-mcp-header": "Region" });
      server.registerTool("route", { inputSchema: z.object({ region }) }, echoArguments);
      return server;
    },
    { legacy: "reject" },
  );
  site.onClose(() => handler.close());
  const { url } = await listen(site, toNodeHandler(handler));
  const agent = await site.serveStdio({ upstream: { url } });
  assertAnswer(await agent.call(REFUND, ARGS, site.approve(ARGS)), "executed");
  for (const region of ["eu", " Zürich\r\nx-added: 1", "=?base64?ZXU=?="]) {
    assert.deepEqual(said(await agent.callTool("route", { region })), { region });
  }
  await site.assertVerified(4);
});
