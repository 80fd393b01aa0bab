// The time of day steps under the running programs. Going back revives no approval and
// spoils no receipt, and going forward and returning leaves nothing locked.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startApprovals, startTranslog } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import type { Service } from "../../examples/lib/service.ts";
import { window } from "../../examples/lib/signing.ts";
import { until } from "../../examples/lib/wait.ts";
import { Preload } from "./support/faults/preload.ts";
import {
  assertPromisesKept,
  assertWorks,
  complete,
  LOG_COPY,
  stopCleanly,
} from "./support/faults/promises.ts";
import { type Call, FaultSite, type Gateway, KINDS } from "./support/faults/site.ts";
import { admin, checkpointsOf, type Head } from "./support/log-server.ts";
import { avoidMidnight } from "./support/payments.ts";
import { type Meddler, startMeddler } from "./support/proxies.ts";
import { BOTH, Terminal, waitingId, withRequests } from "./support/requests.ts";
import { ARGS, assertAnswer } from "./support/site.ts";

const HOUR = 3600;
const DAY = 24 * HOUR;
const FAR_AHEAD = 400 * DAY;

async function openSite(t: TestContext) {
  const site = await FaultSite.open(t);
  const preload = new Preload(site.outside);
  site.environment = preload.clocked();
  return { site, setClock: (seconds: number) => preload.setClock(seconds) };
}

/** With an approval that is valid between those times, in seconds from the true present. */
function approvedCall(site: FaultSite, from: number, to: number): Call {
  const call = site.newCall("approved");
  return { ...call, approval: site.approve(call.args, window(from, to)) };
}

async function finish(site: FaultSite, gateway: Gateway): Promise<void> {
  await stopCleanly(gateway);
  await assertPromisesKept(site);
}

test("the programs do follow the stepped clock", async (t) => {
  const { site, setClock } = await openSite(t);
  const gateway = await site.overStdio();
  setClock(FAR_AHEAD);
  const { receiptId } = await gateway.send(site.newCall("plain"));
  const ahead = (Date.parse(readReceipt(site, receiptId).timestamp) - Date.now()) / 1000;
  assert.equal(Math.round(ahead / DAY), FAR_AHEAD / DAY);
});

test("a step back revives no spent approval, before or after a prune and a restart", async (t) => {
  const { site, setClock } = await openSite(t);
  const call = approvedCall(site, -1, 600);
  setClock(300);
  const first = await site.overStdio();
  assertAnswer(await first.send(call), "executed");
  setClock(0);
  assertAnswer(await first.send(call), "withheld", /already been used/);

  setClock(HOUR);
  assert.match(await new Terminal(site).output("prune"), /^removed 1 marker/);
  setClock(0);
  assertAnswer(await first.send(call), "withheld", /pruned/);
  await new Terminal(site).output("prune");
  await stopCleanly(first);
  const second = await site.overStdio();
  assertAnswer(await second.send(call), "withheld", /pruned/);
  await finish(site, second);
});

test("a step back revives no approval that expired unspent", async (t) => {
  const { site, setClock } = await openSite(t);
  const gateway = await site.overStdio();
  const lapsed = approvedCall(site, -60, 2);
  const lasting = approvedCall(site, -60, 600);
  await sleep(2100);
  setClock(-30);
  assertAnswer(await gateway.send(lapsed), "denied", /approval has expired/);
  assertAnswer(await gateway.send(lasting), "executed");
  await finish(site, gateway);
});

test("a clock that was ahead at the start, and is corrected, voids no later approval", async (t) => {
  const { site, setClock } = await openSite(t);
  setClock(30);
  const gateway = await site.overStdio();
  setClock(0);
  await sleep(5000);
  // It ends within the 30 s that a step noticed only now would seem to repeat.
  assertAnswer(await gateway.send(approvedCall(site, -1, 29)), "executed");
});

for (const [name, step] of [
  ["back a few seconds", -5],
  ["back to before the grant", -DAY],
  ["forward", FAR_AHEAD],
] as const) {
  test(`a step ${name} at any stage of a call spoils no receipt`, async (t) => {
    const { site, setClock } = await openSite(t);
    let stagesLeft = Number.POSITIVE_INFINITY;
    const stage = () => {
      if (stagesLeft-- === 0) setClock(step);
    };
    const meddle: Meddler = (_method, forward) => {
      stage();
      return forward().finally(stage);
    };
    const noteArrival = site.provider.fault;
    site.provider.fault = (arrival) => {
      stage();
      return noteArrival(arrival);
    };
    const approvals = await startApprovals(site, site.approvalsService());
    const translog = await startTranslog(site, { store: `--file=${LOG_COPY}` });
    site.services = {
      approvals: { url: await startMeddler(site, "ApprovalsService", approvals, meddle) },
      operations: { url: await startMeddler(site, "OperationsService", approvals, meddle) },
      log: { url: await startMeddler(site, "TranslogService", translog, meddle) },
    };
    const gateway = await site.overStdio();
    for (const kind of KINDS.filter((each) => each !== "request")) {
      for (let at = 0, stepped = true; stepped; at++) {
        stagesLeft = at;
        await gateway.send(site.newCall(kind));
        stepped = stagesLeft < 0;
        stagesLeft = Number.POSITIVE_INFINITY;
        setClock(0);
      }
      await assertWorks(site, gateway, kind);
    }
    await finish(site, gateway);
  });
}

test("a recovery after a step back signs receipts that verify", async (t) => {
  const { site, setClock } = await openSite(t);
  const doomed = await site.overStdio();
  const noteArrival = site.provider.fault;
  site.provider.fault = (arrival) => noteArrival(arrival) ?? "hold answer";
  const calls = [site.newCall("approved"), site.newCall("payment"), site.newCall("private")];
  const cutOff = Promise.allSettled(calls.map(doomed.send));
  await site.provider.untilPayments(calls.length);
  await doomed.child.stop("SIGKILL");
  await cutOff;
  setClock(-30);
  await finish(site, await site.overStdio());
});

test("after a step forward and its return, a prune made meanwhile voids no new approval", async (t) => {
  const { site, setClock } = await openSite(t);
  const gateway = await site.overStdio();
  const spent = site.newCall("approved");
  assertAnswer(await gateway.send(spent), "executed");
  setClock(FAR_AHEAD);
  await new Terminal(site).output("prune");
  setClock(10);
  assertAnswer(await gateway.send(spent), "withheld");
  assertAnswer(await gateway.send(approvedCall(site, 5, 600)), "executed");
  await finish(site, gateway);
});

const LEFT_AHEAD: Record<string, (site: FaultSite, id: string) => Promise<unknown>> = {
  opened: async () => {},
  "half signed": (site, id) => site.sign(id, "approver"),
  approved: (site, id) => new Terminal(site).approve(id, ...BOTH),
  denied: (site, id) => new Terminal(site).deny(id),
};

for (const [name, leave] of Object.entries(LEFT_AHEAD)) {
  test(`a request ${name} while the clock was ahead holds nothing up beyond its usual life`, async (t) => {
    const { site, setClock } = await openSite(t);
    const gateway = await site.overStdio(withRequests({ maxPendingPerAgent: 1 }));
    const call = site.newCall("request");
    setClock(FAR_AHEAD);
    await leave(site, waitingId(await gateway.send(call)));
    setClock(0);
    await gateway.send(call);
    setClock(2 * HOUR);
    await assertWorks(site, gateway, "request");
    assertAnswer(await complete(site, gateway, call), "executed");
    await finish(site, gateway);
  });
}

test("a call that ran while the clock was ahead can be asked for again after the usual window", async (t) => {
  const { site, setClock } = await openSite(t);
  const gateway = await site.overStdio();
  const call = site.newCall("request");
  setClock(FAR_AHEAD);
  assertAnswer(await complete(site, gateway, call), "executed");
  setClock(0);
  await gateway.send(call);
  setClock(2 * HOUR);
  waitingId(await gateway.send(call));
});

test("a step forward and its return neither use up nor refill the day's budget", async (t) => {
  await avoidMidnight();
  const { site, setClock } = await openSite(t);
  site.budgetLimit = 2 * ARGS.amount;
  const gateway = await site.overStdio();
  const pay = () => gateway.send(site.newCall("payment"));
  assertAnswer(await pay(), "executed");
  setClock(FAR_AHEAD);
  for (const status of ["executed", "executed", "withheld"] as const)
    assertAnswer(await pay(), status);
  setClock(0);
  assertAnswer(await pay(), "executed");
  assertAnswer(await pay(), "withheld", /budget \S+ exceeded/);
  await finish(site, gateway);
});

function append({ rpc }: Service) {
  return rpc.call("TranslogService/Append", { leaves: [{ content: crypto.randomUUID() }] });
}

test("a step forward and its return cost no month its quota", async (t) => {
  await avoidMidnight();
  const { site, setClock } = await openSite(t);
  await stopCleanly(await startTranslog(site));
  await admin(site, "tenant", "plan", "default", "3");
  const log = await startTranslog(site);
  // The server notes a new month in its registry within about a second.
  const stepTo = (seconds: number) => sleep(1200, setClock(seconds));
  const assertLeft = async (count: number) => {
    for (let used = 0; used < count; used++) await append(log);
    await assert.rejects(async () => {
      for (let more = 0; more < 4; more++) await append(log);
    }, /quota/);
  };
  await append(log);
  await stepTo(FAR_AHEAD);
  await append(log);
  await stepTo(0);
  await assertLeft(1);
  await stepTo(32 * DAY);
  await assertLeft(3);
  // The month that the clock had strayed into now really comes.
  await stepTo(FAR_AHEAD);
  await assertLeft(3);
});

test("checkpoints and a rate limit go on after a step forward and its return", async (t) => {
  const { site, setClock } = await openSite(t);
  const log = await startTranslog(site, {
    flags: ["--checkpoint-every=1", "--appends-per-second=1"],
  });
  for (const offset of [FAR_AHEAD, 0]) {
    setClock(offset);
    const { inclusion } = await until("an append is taken", () =>
      append(log).catch(() => undefined),
    );
    await until("a checkpoint covers it", async () => {
      const sizes = (await checkpointsOf(log)).map((head) => payloadOf<Head>(head).treeSize);
      return sizes.includes(inclusion.treeSize);
    });
  }
  await stopCleanly(log);
});

test("an MCP session outlasts a step forward and its return, and a new policy still takes hold", async (t) => {
  const { site, setClock } = await openSite(t);
  const gateway = await startHttpGateway(site, site.config());
  const agent = await gateway.connect();
  const call = () => agent.call("echo", site.newCall("plain").args);
  for (const offset of [FAR_AHEAD, 0]) {
    setClock(offset);
    assertAnswer(await call(), "executed");
  }
  await gateway.connect();
  site.write("policy.cedar", "forbid (principal, action, resource);\n");
  await until("the policy denies", async () => (await call()).status === "denied");
  await stopCleanly(gateway);
});
