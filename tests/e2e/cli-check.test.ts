import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { AGENT, approvalsConfig, type Config, remoteLog } from "../../examples/lib/deployment.ts";
import type { Check } from "../../examples/lib/messages.ts";
import { window } from "../../examples/lib/signing.ts";
import { REFUND_RULE } from "../../examples/lib/site.ts";
import { PaymentSite, payment, RULE } from "./support/payments.ts";
import { startRelay } from "./support/proxies.ts";
import { TestSite, TOOLS, upstream } from "./support/site.ts";

interface Findings {
  ok: boolean;
  checks: Check[];
  warnings: string[];
}

async function check(site: TestSite, changes: Config = {}): Promise<Findings> {
  site.write("gateway.json", site.config(changes));
  const { code, stdout, stderr } = await site.cli("check", "--config=gateway.json", "--json");
  assert.ok(stdout, stderr);
  const findings: Findings = JSON.parse(stdout);
  assert.equal(code, findings.ok ? 0 : 1);
  assert.equal(
    findings.ok,
    findings.checks.every(({ ok }) => ok),
  );
  return findings;
}

function problems({ checks }: Findings): string {
  return checks
    .filter(({ ok }) => !ok)
    .map(({ name, detail }) => `${name}: ${detail}`)
    .join("\n");
}

function filesIn(site: TestSite): string[] {
  return readdirSync(site.directory, { recursive: true, encoding: "utf8" }).sort();
}

test("check passes a sound config without creating a file or calling a tool", async (t) => {
  const site = new TestSite(t);
  site.write("gateway.json", site.config());
  const before = filesIn(site);
  const { code, stdout } = await site.cli("check", "--config=gateway.json");
  for (const subject of ["config", "key", "policy", "grant", "upstream", "tool"]) {
    assert.match(stdout, new RegExp(`^PASS  .*${subject}`, "m"));
  }
  assert.match(stdout, /\nRESULT: CONFIG OK\n$/);
  assert.equal(code, 0);
  assert.deepEqual(filesIn(site), before);
});

test("check leaves payments alone, before the first and beside a serving gateway", async (t) => {
  const site = await PaymentSite.open(t);
  assert.equal(problems(await check(site)), "");
  assert.deepEqual([site.has("operations"), site.has("receipts")], [false, false]);

  const gateway = await site.serve();
  await gateway.pay(payment());
  site.provider.settle("succeeded");
  assert.equal(problems(await check(site)), "");
  assert.deepEqual(site.provider.lookups, []);
  await site.assertSound(1);
});

test("check reports a config that it cannot read as a problem, not as a crash", async (t) => {
  const site = new TestSite(t);
  site.write("broken.json", "{");
  for (const name of ["absent.json", "broken.json"]) {
    const { code, stdout } = await site.cli("check", `--config=${name}`);
    assert.match(stdout, new RegExp(`^FAIL  .*${name}`, "m"));
    assert.match(stdout, /\nRESULT: CONFIG HAS PROBLEMS\n$/);
    assert.equal(code, 1);
  }
  assert.match(problems(await check(site, { precomit: [] })), /"precomit".*"precommit"/);
});

test("check goes on after a problem, and names each one", async (t) => {
  const site = new TestSite(t);
  site.write("grant.json", site.signGrant(window(-60, -30)));
  const findings = await check(site, {
    upstream: undefined,
    upstreams: [
      { name: "missing", command: "no-such-mcp-server" },
      { name: "sound", ...upstream("calls.jsonl", ...TOOLS) },
    ],
  });
  for (const problem of [/grant/, /no-such-mcp-server/]) {
    assert.match(problems(findings), problem);
  }
  assert.ok(findings.checks.some(({ name, ok }) => ok && name.includes("sound")));
});

test("check names a bad key and a bad policy together", async (t) => {
  const site = new TestSite(t);
  site.write("policy.cedar", "permit (");
  const found = problems(await check(site, { identity: { keyFile: "absent.key" } }));
  assert.match(found, /absent.key/);
  assert.match(found, /policy.cedar:1/);
});

test("check fails what would stop start-up: tool names, the schema, the store", async (t) => {
  const site = await PaymentSite.open(t);
  const misspelt = { approvals: approvalsConfig([{ ...REFUND_RULE, tool: "refnud" }]) };
  assert.match(problems(await check(site, misspelt)), /"refnud".*"refund"/);
  const unoffered = site.operations({ tools: [{ ...RULE, tool: "payout" }] });
  assert.match(problems(await check(site, unoffered)), /"payout"/);
  site.write("policy.cedarschema", "entity Agent");
  assert.match(problems(await check(site, { policySchemaFile: "policy.cedarschema" })), /schema/);

  await (await site.serve()).child.stop();
  site.remove("operations");
  assert.match(problems(await check(site)), /used before/);
  assert.equal(site.has("operations"), false);
});

test("check asks the remote services, and appends nothing to the log", async (t) => {
  const site = await PaymentSite.open(t, { shared: true });
  assert.equal(problems(await check(site)), "");
  const head = await site.services?.translog.rpc.call("TranslogService/GetHead", {});
  assert.equal(head?.treeSize, 0);

  const log = remoteLog(site.services?.translog.url ?? "");
  const mispinned = { log: { ...log, keys: ["keys/principal.pub"] } };
  assert.match(problems(await check(site, mispinned)), /log/);
  const dead = { url: (await startRelay(site)).url, timeoutMs: 200 };
  const found = problems(await check(site, { approvals: dead, log: { ...log, ...dead } }));
  for (const service of ["approvals service", "operations service", "log"]) {
    const where = new URL(dead.url).host;
    assert.match(found, new RegExp(`the ${service} at ${where}: .*make sure that it is running`));
  }
});

const entry = (agent: string, tokenDigit: string) => ({
  agent,
  tokenSha256: tokenDigit.repeat(64),
  grantFile: "grant.json",
});

test("check has one line for a grant that several entries share, and holds each to it", async (t) => {
  const site = new TestSite(t);
  const grantLines = async (second: string) => {
    const { checks } = await check(site, { agents: [entry(AGENT, "a"), entry(second, "b")] });
    return checks.filter(({ name }) => name === "grant grant.json").map(({ ok }) => ok);
  };
  assert.deepEqual(await grantLines(AGENT), [true]);
  assert.deepEqual(await grantLines("stranger"), [false]);
});

test("check fails two entries with one token or certificate, as start-up does", async (t) => {
  const site = new TestSite(t);
  for (const twice of [entry(AGENT, "a"), { agent: AGENT, certificateName: "agent.example" }]) {
    assert.match(problems(await check(site, { agents: [twice, twice] })), /earlier entry/);
  }
});

test("check warns of what is doubtful, and still passes", async (t) => {
  const site = new TestSite(t);
  site.write("policy.cedar", 'forbid (principal, action == Action::"refnud", resource);');
  const findings = await check(site, { mode: "observe", revokedGrants: "absent.json" });
  assert.equal(problems(findings), "");
  for (const doubt of [/observe/, /absent.json/, /permit/, /"refnud"/]) {
    assert.match(findings.warnings.join("\n"), doubt);
  }
  const { stdout } = await site.cli("check", "--config=gateway.json");
  assert.equal(stdout.match(/^WARN /gm)?.length, findings.warnings.length);
});
