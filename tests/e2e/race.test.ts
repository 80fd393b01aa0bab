import assert from "node:assert/strict";
import { test } from "node:test";
import type { Agent } from "../../examples/lib/agent.ts";
import {
  approvalsConfig,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { inParallel } from "../../examples/lib/wait.ts";
import { ARGS, assertAnswer, TestSite } from "./support/site.ts";

const APPROVALS = 300;
const GATEWAYS = 4;

/** Offers each approval to all the gateways at once. Exactly one must forward it. */
async function race(site: TestSite, agents: Agent[]): Promise<void> {
  const amounts = Array.from({ length: APPROVALS }, (_, index) => index + 1);
  await inParallel(amounts, 16, async (amount) => {
    const args = { ...ARGS, amount };
    const approval = site.approve(args);
    // Rotated, so that no gateway always has the head start.
    const order = [...agents.slice(amount % GATEWAYS), ...agents.slice(0, amount % GATEWAYS)];
    const answers = await Promise.all(order.map((agent) => agent.call(REFUND, args, approval)));
    const losers = answers.filter((answer) => answer.status !== "executed");
    assert.equal(losers.length, GATEWAYS - 1);
    for (const loser of losers) assertAnswer(loser, "withheld", /already been used/);
  });
  const refunded = site.forwarded().map((call) => Number(call.arguments.amount));
  assert.deepEqual(
    refunded.sort((a, b) => a - b),
    amounts,
  );
}

test("300 approvals raced by four embedded gateways that share their files run once each", async (t) => {
  const site = new TestSite(t);
  const agents = await Promise.all(Array.from({ length: GATEWAYS }, () => site.serveStdio()));
  await race(site, agents);
  for (const agent of agents) assert.equal(await agent.close(), 0);
  await site.assertVerified(APPROVALS * GATEWAYS);
});

test("300 approvals raced by four gateways through two approvals services run once each", async (t) => {
  const site = new TestSite(t);
  const rules = approvalsConfig([REFUND_RULE]);
  const [translog, ...replicas] = await Promise.all([
    startTranslog(site),
    startApprovals(site, rules),
    startApprovals(site, rules),
  ]);
  const agents: Agent[] = [];
  for (const { url } of [...replicas, ...replicas]) {
    const remote = { approvals: { url }, logFile: undefined, log: remoteLog(translog.url) };
    agents.push((await startGateway(site, site.config(remote))).agent);
  }
  await race(site, agents);
  await site.assertVerified(APPROVALS * GATEWAYS, TRUST_WITH_LOG);
});
