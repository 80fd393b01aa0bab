import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { type TestContext, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { grpcAgent, jsonBytes } from "../../examples/lib/agent.ts";
import { AGENT, AGENT_TOKEN, startGateway } from "../../examples/lib/deployment.ts";
import { type Envelope, tamperedWith } from "../../examples/lib/envelope.ts";
import { readBundle, readReceipt } from "../../examples/lib/receipts.ts";
import { RpcClient } from "../../examples/lib/rpc.ts";
import { Key, window } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { clientCredentials, issueCertificates, serverFlags } from "./support/certificates.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const OTHER = "other-agent";
const OTHER_TOKEN = "the-other-agents-own-token";

async function gatewayForTwo(t: TestContext) {
  const site = new TestSite(t);
  const agents = [
    { agent: AGENT, tokenEnv: "AGENT_TOKEN", grantFile: "grant.json" },
    { agent: OTHER, tokenEnv: "OTHER_TOKEN" },
  ];
  const gateway = await startGateway(site, site.config({ agents }), { env: { OTHER_TOKEN } });
  const asOther = (grant?: Envelope) => grpcAgent(gateway.rpc, { token: OTHER_TOKEN, grant });
  return { site, ...gateway, asOther };
}

test("without a known token, every method is refused and nothing is forwarded", async (t) => {
  const { site, rpc } = await gatewayForTwo(t);
  const grant = jsonBytes(site.grant);
  const refused = { code: status.UNAUTHENTICATED };
  for (const token of [
    undefined,
    "",
    "wrong",
    AGENT_TOKEN.slice(0, -1),
    grant.toString("base64url"),
  ]) {
    await assert.rejects(
      rpc.call("GatewayService/CallTool", { grant, tool: "echo" }, { token }),
      refused,
    );
    await assert.rejects(rpc.call("GatewayService/ListTools", { grant }, { token }), refused);
    await assert.rejects(
      rpc.call("GatewayService/GetReceipt", { receiptId: randomUUID() }, { token }),
      refused,
    );
  }
  assert.deepEqual(site.forwarded(), []);
});

test("a grant copied from a receipt gets another agent nowhere", async (t) => {
  const { site, agent, asOther } = await gatewayForTwo(t);
  const { receiptId } = await agent.call("echo", {});
  const copied = readReceipt(site, receiptId).delegation.envelope;
  const refused = { code: status.PERMISSION_DENIED };
  await assert.rejects(asOther(copied).call("echo", {}), refused);
  await assert.rejects(asOther(tamperedWith(copied, AGENT, OTHER)).call("echo", {}), refused);
  await assert.rejects(asOther().call("echo", {}), { ...refused, details: /a grant is required/ });
  assert.equal(site.forwarded().length, 1);
});

test("a sub-agent can use its own link of a chain, and neither its parent nor a wider link", async (t) => {
  const { site, rpc, asOther } = await gatewayForTwo(t);
  const key = new Key();
  const parent = site.signGrant({ scopes: ["echo", "lookup"], agentKey: key.publicPem });
  const terms = { agent: OTHER, scopes: ["echo"], parent, ...window(-1, 60) };
  const link = site.signGrant(terms, key);
  assertAnswer(await asOther(link).call("echo", {}), "executed");
  assertAnswer(await asOther(link).call("lookup", {}), "denied", /not in the delegation scopes/);
  const { tools } = await rpc.call(
    "GatewayService/ListTools",
    { grant: jsonBytes(link) },
    { token: OTHER_TOKEN },
  );
  assert.deepEqual(
    tools.map((tool) => tool.name),
    ["echo"],
  );

  for (const grant of [
    parent,
    site.signGrant(terms, new Key()),
    site.signGrant({ ...terms, scopes: ["echo", REFUND] }, key),
    site.signGrant({ ...terms, principal: "another" }, key),
    site.signGrant({ ...terms, ...window(-1, 7200) }, key),
  ]) {
    await assert.rejects(asOther(grant).call("echo", {}), { code: status.PERMISSION_DENIED });
  }
  assert.equal(site.forwarded().length, 1);
});

test("an approval for one agent is of no use to another", async (t) => {
  const { site, agent, asOther } = await gatewayForTwo(t);
  const approval = site.approve(ARGS);
  const stolen = await asOther(site.signGrant({ agent: OTHER })).call(REFUND, ARGS, approval);
  assertAnswer(stolen, "denied", /approval agent does not match/);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
});

test("an agent can fetch its own receipts, and no other file", async (t) => {
  const { site, rpc, agent } = await gatewayForTwo(t);
  const { receiptId } = await agent.call(REFUND, ARGS, site.approve(ARGS));
  const fetchAs = (token: string, id: string) =>
    rpc.call("GatewayService/GetReceipt", { receiptId: id }, { token });
  const { bundle } = await fetchAs(AGENT_TOKEN, receiptId);
  assert.deepEqual(JSON.parse(bundle.toString()), readBundle(site, receiptId));
  await assert.rejects(fetchAs(OTHER_TOKEN, receiptId), { code: status.NOT_FOUND });
  for (const id of [
    randomUUID(),
    "",
    "../grant",
    `../receipts/${receiptId}`,
    `${receiptId}.authorization`,
  ]) {
    await assert.rejects(fetchAs(AGENT_TOKEN, id), { code: status.NOT_FOUND }, id);
  }
});

test("a client certificate proves the agent that the config maps it to, and no other", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "gateway", "support", "other", "unmapped");
  const agents = [
    { agent: AGENT, certificateName: "support" },
    { agent: OTHER, certificateName: "other" },
  ];
  const { address } = await startGateway(site, site.config({ agents }), {
    flags: serverFlags("gateway"),
  });
  const callAs = (name: string) => {
    const rpc = new RpcClient(address, clientCredentials(site, name));
    site.onClose(() => rpc.channel.close());
    return grpcAgent(rpc, { grant: site.grant }).call("echo", {});
  };
  assertAnswer(await callAs("support"), "executed");
  await assert.rejects(callAs("other"), { code: status.PERMISSION_DENIED });
  await assert.rejects(callAs("unmapped"), { code: status.UNAUTHENTICATED });
});
