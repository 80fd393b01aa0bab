import assert from "node:assert/strict";
import { test } from "node:test";
import { status } from "@grpc/grpc-js";
import { startGateway } from "../../examples/lib/deployment.ts";
import { receiptIds } from "../../examples/lib/receipts.ts";
import { REFUND } from "../../examples/lib/site.ts";
import type { Reply } from "../../examples/lib/stdio-agent.ts";
import { assertAnswer, FORMS, TestSite } from "./support/site.ts";

const MESSAGE_LIMIT = 16 * 2 ** 20;

function nested(depth: number): string {
  return `{"a":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
}

for (const form of FORMS) {
  test(`${form.name}: large and deep calls within the limits run, and their receipts verify`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site);
    // Larger than a log leaf may be, and as deep as the JSON-RPC wrapping leaves room for.
    for (const args of [{ text: "x".repeat(2 * 2 ** 20) }, JSON.parse(nested(126))]) {
      const answer = await agent.call(REFUND, args, site.approve(args));
      assertAnswer(answer, "executed");
      assert.equal(answer.logPending, false);
    }
    await site.assertVerified(2, form.trust);
  });
}

test("on stdio, an over-long or over-deep request gets an error, and the session goes on", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  await assert.rejects(
    agent.call("echo", { text: "x".repeat(MESSAGE_LIMIT) }),
    /over the limit of 16 MiB/,
  );
  for (const depth of [127, 100_000])
    await assert.rejects(agent.call("echo", nested(depth)), /limit of 128 levels/);
  assertAnswer(await agent.call("echo", {}), "executed");
  assert.equal(site.forwarded().length, 1);
});

test("over gRPC, an over-long, over-deep or malformed request fails, and the gateway goes on", async (t) => {
  const site = new TestSite(t);
  const { agent } = await startGateway(site, site.config());
  await assert.rejects(agent.call("echo", { text: "x".repeat(MESSAGE_LIMIT) }), {
    code: status.RESOURCE_EXHAUSTED,
  });
  for (const args of [nested(129), nested(100_000), "[]", "{", "{} {}"]) {
    await assert.rejects(agent.call("echo", args), { code: status.INVALID_ARGUMENT });
  }
  await assert.rejects(agent.call("", {}), { code: status.INVALID_ARGUMENT });
  assertAnswer(await agent.call("echo", {}), "executed");
  assert.equal(site.forwarded().length, 1);
});

test("an over-long or over-deep answer is an error with a receipt, and the upstream stays usable", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  assertAnswer(
    await agent.call("inflate", { bytes: MESSAGE_LIMIT }),
    "error",
    /over the limit of 16 MiB/,
  );
  assertAnswer(
    await agent.call("verbatim", { result: nested(1000) }),
    "error",
    /limit of 128 levels/,
  );
  assertAnswer(await agent.call("echo", {}), "executed");
  await site.assertVerified(3);
});

test("what is not a well-formed MCP request gets JSON-RPC's error for it, and no receipt", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  const code = async (reply: Promise<Reply>) => (await reply).error?.code;
  assert.equal(await code(agent.exchange(null, "not JSON")), -32700);
  assert.equal(await code(agent.exchange(null, "[]")), -32600);
  assert.equal(await code(agent.request("resources/list")), -32601);
  assert.equal(await code(agent.request("tools/call", {})), -32602);
  assert.equal(await code(agent.request("tools/call", { name: "echo", arguments: [] })), -32602);
  assert.deepEqual((await agent.request("ping")).result, {});
  assert.deepEqual(receiptIds(site), []);
});
