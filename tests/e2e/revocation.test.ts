import assert from "node:assert/strict";
import { open } from "node:fs/promises";
import { test } from "node:test";
import { grpcAgent } from "../../examples/lib/agent.ts";
import { AGENT_TOKEN, startGateway } from "../../examples/lib/deployment.ts";
import { grantDigest, Key, type Window, window } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const revokedGrants = "revoked.json";

test("a revocation applies to the next call, and deleting the list does not undo it", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({ revokedGrants });
  assertAnswer(await agent.call("echo", {}), "executed");
  site.write(revokedGrants, [grantDigest(site.grant)]);
  assertAnswer(await agent.call("echo", {}), "denied", /^delegation grant has been revoked$/);
  site.remove(revokedGrants);
  assertAnswer(await agent.call("echo", {}), "denied", /^delegation grant has been revoked$/);
  site.write(revokedGrants, []);
  assertAnswer(await agent.call("echo", {}), "executed");
  await site.assertVerified(4);
});

test("once a list has named a grant, no gateway starts without that list", async (t) => {
  const site = new TestSite(t);
  assert.equal(await (await site.serveStdio({ revokedGrants })).close(), 0);
  const agent = await site.serveStdio({ revokedGrants });
  site.write(revokedGrants, [grantDigest(site.grant)]);
  assertAnswer(await agent.call("echo", {}), "denied");
  assert.equal(await agent.close(), 0);
  site.remove(revokedGrants);
  await assert.rejects(site.serveStdio({ revokedGrants }), /error: .*revoked.json/);
  site.write(revokedGrants, []);
  assertAnswer(await (await site.serveStdio({ revokedGrants })).call("echo", {}), "executed");
});

test("a list that is written in place is not read until its writer closes it", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({ revokedGrants });
  site.write(revokedGrants, [grantDigest(site.grant)]);
  assertAnswer(await agent.call("echo", {}), "denied");
  const writer = await open(site.path(revokedGrants), "w");
  await writer.write("[]");
  assertAnswer(await agent.call("echo", {}), "denied");
  await writer.close();
  assertAnswer(await agent.call("echo", {}), "executed");
});

test("a revocation list that cannot be understood denies every call", async (t) => {
  const site = new TestSite(t);
  const agent = await site.serveStdio({ revokedGrants });
  for (const text of ["", "{}", '["a mistyped digest"]']) {
    site.write(revokedGrants, text);
    assertAnswer(
      await agent.call("echo", {}),
      "denied",
      /cannot be checked against the revocation list/,
    );
  }
});

test("revoking a grant revokes what was delegated from it", async (t) => {
  const site = new TestSite(t);
  const key = new Key();
  const parent = site.signGrant({ agentKey: key.publicPem });
  site.write("grant.json", site.signGrant({ agent: "sub-agent", parent, ...window(-1, 60) }, key));
  const agent = await site.serveStdio({ revokedGrants });
  site.write(revokedGrants, [grantDigest(parent)]);
  assertAnswer(await agent.call("echo", {}), "denied", /has been revoked/);
});

test("a grant revoked during a fact lookup withholds the call, and spares its approval", async (t) => {
  const site = new TestSite(t);
  const facts = [{ name: "slow", tool: "lookup", args: { waitFor: "go" }, forTools: [REFUND] }];
  const agent = await site.serveStdio({ revokedGrants, facts });
  const approval = site.approve(ARGS);
  const answer = agent.call(REFUND, ARGS, approval);
  await site.untilForwarded(1);
  site.write(revokedGrants, [grantDigest(site.grant)]);
  site.write("go", "");
  assertAnswer(
    await answer,
    "withheld",
    /^the delegation grant has been revoked before the call was forwarded$/,
  );
  site.write(revokedGrants, []);
  assertAnswer(await agent.call(REFUND, ARGS, approval), "executed");
});

test("a grant outside its window is denied with a receipt", async (t) => {
  const site = new TestSite(t);
  const { rpc } = await startGateway(site, site.config());
  const under = (validity: Window) =>
    grpcAgent(rpc, { token: AGENT_TOKEN, grant: site.signGrant(validity) }).call("echo", {});
  assertAnswer(await under(window(-60, -1)), "denied", /^delegation grant has expired$/);
  assertAnswer(await under(window(300, 600)), "denied", /^delegation grant is not yet valid$/);
  await site.assertVerified(2);
});
