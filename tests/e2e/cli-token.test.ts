import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT } from "../../examples/lib/deployment.ts";
import { type HttpGateway, startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { MODERN } from "../../examples/lib/mcp-agent.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { sha256 } from "../../examples/lib/signing.ts";
import { until } from "../../examples/lib/wait.ts";
import { assertAnswer, assertError, TestSite } from "./support/site.ts";

const OTHER = "other-agent";

async function issue(site: TestSite, ...flags: string[]) {
  const printed = await site.cliOrThrow("token", "--config=gateway.json", ...flags);
  const [entry] = Object.values<{ type: string; url: string; headers: Record<string, string> }>(
    JSON.parse(printed).mcpServers,
  );
  const token = /^Bearer (\S{32,})$/.exec(entry?.headers.Authorization ?? "")?.[1];
  assert.ok(entry && token, printed);
  return { ...entry, token };
}

async function isServed(gateway: HttpGateway, token?: string): Promise<boolean> {
  const agent = gateway.client({ version: MODERN, ...(token && { token }) });
  return (await agent.request("tools/list")).result !== undefined;
}

test("token prints an entry that works, and the config keeps only the token's digest", async (t) => {
  const site = new TestSite(t);
  site.write("gateway.json", site.config());
  const { type, url, token } = await issue(site);
  assert.deepEqual([type, url], ["http", "http://127.0.0.1:8790/mcp"]);
  const config = JSON.parse(site.read("gateway.json"));
  const tokenSha256 = sha256(token).toString("hex");
  assert.deepEqual(
    config,
    site.config({ agents: [{ agent: AGENT, tokenSha256, grantFile: "grant.json" }] }),
  );
  const agent = await (await startHttpGateway(site, config)).connect({ token });
  assertAnswer(await agent.call("echo", {}), "executed");
});

test("a running gateway takes a new token, and drops a revoked one with its sessions", async (t) => {
  const site = new TestSite(t);
  const gateway = await startHttpGateway(site, site.config());
  site.write("grants/other.json", site.signGrant({ agent: OTHER, scopes: ["echo"] }));
  const { url, token } = await issue(site, "--grant=grants/other.json", `--url=${gateway.url}`);
  assert.equal(url, gateway.url);
  await until("the token is known", () => isServed(gateway, token));
  const agent = await gateway.connect({ token });
  assert.deepEqual(await agent.toolNames(), ["echo"]);
  assert.equal(readReceipt(site, (await agent.call("echo", {})).receiptId).agent.id, OTHER);

  await site.cliOrThrow("token", "--config=gateway.json", `--revoke=${OTHER}`);
  await until("the token is refused", async () => !(await isServed(gateway, token)));
  await agent.callTool("echo", {});
  assert.deepEqual([agent.last.status, site.forwarded().length], [403, 1]);
  assert.ok(await isServed(gateway));
});

test("a session outlives a change of other agents, and a broken config changes nothing", async (t) => {
  const site = new TestSite(t);
  const gateway = await startHttpGateway(site, site.config());
  const agent = await gateway.connect();
  const { token } = await issue(site);
  await until("the token is known", () => isServed(gateway, token));
  assertAnswer(await agent.call("echo", {}), "executed");

  const said = gateway.child.stderr.length;
  site.write("gateway.json", "{ half an edit");
  await until("the gateway complains", async () => {
    assert.ok(await isServed(gateway, token));
    return gateway.child.stderr.slice(said).includes("not valid JSON");
  });
  assert.ok(await isServed(gateway, token));
});

test("tokens that are issued at the same time are all kept", async (t) => {
  const site = new TestSite(t);
  site.write("gateway.json", site.config());
  const issued = await Promise.all(Array.from({ length: 8 }, () => issue(site)));
  const config = site.read("gateway.json");
  assert.equal(new Set(issued.map(({ token }) => token)).size, issued.length);
  for (const { token } of issued) assert.ok(config.includes(sha256(token).toString("hex")));
});

test("token leaves the config as it was when it cannot do what it is asked", async (t) => {
  const site = new TestSite(t);
  site.write("gateway.json", site.config({ grantFile: undefined }));
  site.write("untrusted.json", site.signGrant({}, site.keys.approver));
  const before = site.read("gateway.json");
  const token = (...flags: string[]) => site.cli("token", "--config=gateway.json", ...flags);
  assertError(await token(), /--grant/);
  assertError(await token("--grant=absent.json"), /absent.json/);
  assertError(await token("--grant=untrusted.json"), /untrusted.json|rejected/);
  assertError(await token("--revoke=nobody"), /nobody/);
  assert.equal(site.read("gateway.json"), before);
});
