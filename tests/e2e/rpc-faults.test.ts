// Each RPC of each kind of call is lost, delayed or repeated in turn, between the real gateway and
// the real services: a seeded sample here, and all under `make soak`.

import assert from "node:assert/strict";
import { describe, type TestContext, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { startApprovals, startTranslog } from "../../examples/lib/deployment.ts";
import { until } from "../../examples/lib/wait.ts";
import { sample, tryEach } from "./support/faults/effort.ts";
import {
  assertPromisesKept,
  assertRequestsKept,
  assertUndamaged,
  complete,
  LOG_COPY,
  replay,
  stopCleanly,
} from "./support/faults/promises.ts";
import { FaultSite, type Gateway, KINDS, type Kind } from "./support/faults/site.ts";
import { type Meddler, silence, startMeddler } from "./support/proxies.ts";

const TIMEOUT_MS = 1000;

type Forward = () => Promise<object>;
/** `later` holds a delivery back until the agent has had its answer. */
type Fate = (forward: Forward, later: (forward: Forward) => void) => Promise<object>;

/** What a broken connection gives, and what a client may try again after. */
const reset = () => Promise.reject({ code: status.UNAVAILABLE, details: "connection reset" });

const FATES: Record<string, Fate> = {
  "request lost in silence": silence,
  "request lost with the connection": reset,
  "answer lost in silence": (forward) => forward().then(silence, silence),
  "answer lost with the connection": (forward) => forward().then(reset, reset),
  "delayed past its deadline": (forward, later) => {
    later(forward);
    return silence();
  },
  "repeated at once": (forward) => forward().then(forward, forward),
  "repeated after the call": (forward, later) => {
    later(forward);
    return forward();
  },
};

/** The network between a gateway and the services. */
class Network {
  /** The RPCs since `plan`, each with its count so far, such as `Append #2`. */
  readonly rpcs: string[] = [];
  readonly #held: Forward[] = [];
  #target: { rpc: string; fate: Fate } | undefined;

  plan(target?: { rpc: string; fate: Fate }): void {
    this.rpcs.length = 0;
    this.#target = target;
  }

  readonly meddle: Meddler = (method, forward) => {
    const name = method.replace(/^Batch/, "");
    const rpc = `${name} #${this.rpcs.filter((each) => each.startsWith(`${name} `)).length + 1}`;
    this.rpcs.push(rpc);
    const target = this.#target;
    return target?.rpc === rpc ? target.fate(forward, (held) => this.#held.push(held)) : forward();
  };

  async deliverHeld(): Promise<void> {
    await Promise.allSettled(this.#held.splice(0).map((forward) => forward()));
  }
}

async function openSite(t: TestContext, { meddle }: Network): Promise<FaultSite> {
  const site = await FaultSite.open(t);
  const approvals = await startApprovals(site, site.approvalsService());
  const translog = await startTranslog(site, { store: `--file=${LOG_COPY}` });
  const via = async (api: Parameters<typeof startMeddler>[1], service: typeof approvals) => ({
    url: await startMeddler(site, api, service, meddle),
    timeoutMs: TIMEOUT_MS,
  });
  site.services = {
    approvals: await via("ApprovalsService", approvals),
    operations: await via("OperationsService", approvals),
    log: await via("TranslogService", translog),
  };
  return site;
}

/** On a loaded machine an RPC can miss so short a deadline unaided, so this tries again. */
function start(site: FaultSite): Promise<Gateway> {
  return until("a gateway starts", () => site.overStdio().catch(() => undefined));
}

async function untilWorking(site: FaultSite, gateway: Gateway, kind: Kind, before = () => {}) {
  await until("a new call runs", async () => {
    before();
    const { status, logPending } = await complete(site, gateway, site.newCall(kind));
    return status === "executed" && !logPending;
  });
}

describe("whatever befalls one RPC, the promises hold", { concurrency: 2 }, () => {
  for (const kind of KINDS) {
    test(`${kind} call`, async (t) => {
      const network = new Network();
      const first = await openSite(t, network);
      await untilWorking(first, await start(first), kind, () => network.plan());
      const rpcs = [...network.rpcs];
      assert.ok(rpcs.length > 0, "the call made no RPC");
      await first.close();
      const all = rpcs.flatMap((rpc) =>
        Object.entries(FATES).map(([name, fate]) => ({ name: `${rpc}: ${name}`, rpc, fate })),
      );
      const chosen = sample(all, 4, kind);
      t.diagnostic(`${chosen.length} of ${all.length} faults, in ${rpcs.join(", ")}`);

      await tryEach(
        chosen,
        ({ name }) => name,
        async (target) => {
          network.plan();
          const site = await openSite(t, network);
          const gateway = await start(site);
          network.plan(target);
          await complete(site, gateway, site.newCall(kind));
          assert.ok(network.rpcs.includes(target.rpc), "the RPC was never made");
          await network.deliverHeld();
          await assertRequestsKept(site);
          await replay(site, gateway);
          await untilWorking(site, gateway, kind);
          await gateway.child.stop("SIGKILL");
          await assertUndamaged(site);

          const next = await start(site);
          await replay(site, next);
          await stopCleanly(next);
          await assertPromisesKept(site);
          await site.close();
        },
      );
    });
  }
});
