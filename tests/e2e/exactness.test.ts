import assert from "node:assert/strict";
import { test } from "node:test";
import type { Answer } from "../../examples/lib/agent.ts";
import { AGENT_TOKEN, startGateway } from "../../examples/lib/deployment.ts";
import { payloadText } from "../../examples/lib/envelope.ts";
import { readBundle, readReceipt } from "../../examples/lib/receipts.ts";
import { digest } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { assertAnswer, FORMS, TestSite } from "./support/site.ts";

/** Values that a round trip through an ordinary JSON library would change. */
const FRAGILE = [
  '"id":9007199254740993',
  '"wide":-123456789012345678901234567890',
  '"price":1.10',
  '"scaled":1E+2',
  '"lone":"\\ud83d and \\udc00"',
  '"__proto__":{"admin":true}',
];

for (const form of FORMS) {
  test(`${form.name}: numbers and strings are relayed and recorded as written, both ways`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site);
    const object = `{${FRAGILE.join(",")}}`;
    const outbound = await agent.call("echo", object);
    const inbound = await agent.call("verbatim", {
      result: `{"content":[],"structuredContent":${object}}`,
    });
    const signed = ({ receiptId }: Answer) => payloadText(readBundle(site, receiptId).envelope);
    for (const text of [
      site.lines("calls.jsonl")[0],
      signed(outbound),
      inbound.raw,
      signed(inbound),
    ]) {
      assert.deepEqual(
        FRAGILE.filter((member) => !text?.includes(member)),
        [],
      );
    }
    assert.equal(
      readReceipt(site, outbound.receiptId).request.argsDigest,
      digest(JSON.parse(object)),
    );
    await site.assertVerified(2, form.trust);
  });

  test(`${form.name}: an approval covers the value, however it is spelt, and no value near it`, async (t) => {
    const site = new TestSite(t);
    const { agent } = await form.start(site);
    const call = (text: string) => agent.call(REFUND, text, site.approve(JSON.parse(text)));
    assertAnswer(
      await call('{"b": 1.50, "10":"\\u00e9\\ud800", "9":null, "😀":0, "～":1e2}'),
      "executed",
    );
    assertAnswer(
      await call('{"account":9007199254740993}'),
      "denied",
      /more precision than the digest covers/,
    );
    assertAnswer(
      await call('{"rate":0.10000000000000000001}'),
      "denied",
      /more precision than the digest covers/,
    );
    assert.equal(site.forwarded().length, 1);
    await site.assertVerified(3, form.trust);
  });

  test(`${form.name}: a call that parsers could read in two ways is denied, even in observe mode`, async (t) => {
    const site = new TestSite(t);
    site.write(
      "policy.cedar",
      `permit (principal, action, resource);
      forbid (principal, action == Action::"echo", resource) when { context.args has risk && context.args.risk > 5 };`,
    );
    const { agent } = await form.start(site, { mode: "observe" });
    const cases: [tool: string, args: string, reason: RegExp][] = [
      ["echo", '{"a":1,"a":2}', /duplicate/],
      ["echo", '{"list":[{"a":1,"\\u0061":2}]}', /duplicate/],
      ["echo", '{"a":1e400}', /too large/],
      ["echo", '{"Risk":9}', /differs only by case/],
      ["echo", '{"ri\u017f\u212a":9}', /differs only by case/],
      [REFUND, '{"Amount":9}', /differs only by case/],
      [REFUND, '{"extra":{"note":1,"NOTE":2}}', /differs only by case/],
    ];
    for (const [tool, args, reason] of cases) {
      assertAnswer(await agent.call(tool, args, site.approve(JSON.parse(args))), "denied", reason);
    }
    assert.deepEqual(site.forwarded(), []);
    assertAnswer(await agent.call("echo", { note: 1, NOTE: 2 }), "executed");
    await site.assertVerified(cases.length + 1, form.trust);
  });
}

test("a request that names two tools, or two sets of arguments, is not forwarded", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio();
  for (const params of [
    '{"name":"refund","name":"echo"}',
    '{"name":"echo","arguments":{},"Arguments":{"a":1}}',
  ]) {
    const { result } = await agent.request("tools/call", params);
    assert.match(result?.content?.[0]?.text ?? "", /^Denied by policy: the request is ambiguous/);
  }
  assert.deepEqual(site.forwarded(), []);
});

test("arguments that are not UTF-8 are not forwarded", async (t) => {
  const site = new TestSite(t);
  const { rpc } = await startGateway(site, site.config());
  const request = { tool: "echo", arguments: Buffer.from('{"a":"\xff"}', "latin1") };
  const outcome = await rpc.call("GatewayService/CallTool", request, { token: AGENT_TOKEN }).then(
    (response) => response.reason,
    (error) => error.details,
  );
  assert.match(outcome, /UTF-8|not valid JSON/);
  assert.deepEqual(site.forwarded(), []);
});
