// Two replicas of each service on one database, in front of upstream.ts and a payment provider.

import { setTimeout as sleep } from "node:timers/promises";
import {
  DB_ENV,
  type GatewayService,
  ON_DATABASE,
  startApprovals,
  startTranslog,
  startVerifier,
} from "../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../examples/lib/envelope.ts";
import type { Service } from "../../../examples/lib/service.ts";
import { until } from "../../../examples/lib/wait.ts";
import { checkpointsOf } from "./log-server.ts";
import { LOOKUP, RULE } from "./payments.ts";
import { approvalsOnDatabase, replica, startGatewayOnDatabase } from "./postgres.ts";
import { metric } from "./probes.ts";
import { Provider } from "./provider.ts";
import { type Relay, startRelay } from "./proxies.ts";
import { type TestSite, TOOLS, upstream } from "./site.ts";

export const SERVICES = ["gateway", "approvals", "translog", "verifier"] as const;
type Kind = (typeof SERVICES)[number];

export const PAY = "pay";
export const BUDGET = { id: RULE.budget, currency: "GBP", limit: 20_000 };

export class Cluster {
  readonly provider = new Provider();
  readonly #site: TestSite;
  readonly #replicas: Record<Kind, Service[]> = {
    gateway: [],
    approvals: [],
    translog: [],
    verifier: [],
  };
  /** They keep a replica's address for it while it restarts. */
  readonly #relays: Partial<Record<Kind, Relay[]>> = {};
  #providerUrl = "";

  private constructor(site: TestSite) {
    this.#site = site;
  }

  /** Starts both replicas of a service at once, on the site's empty database. */
  static async start(site: TestSite): Promise<Cluster> {
    const cluster = new Cluster(site);
    site.write("grant.json", site.signGrant({ scopes: [...TOOLS, PAY] }));
    cluster.#providerUrl = await cluster.provider.listen(site);
    for (const kind of ["approvals", "translog"] as const) {
      cluster.#relays[kind] = [await startRelay(site), await startRelay(site)];
    }
    for (const kind of SERVICES.toReversed()) {
      await Promise.all([0, 1].map((index) => cluster.restart(kind, index)));
    }
    return cluster;
  }

  /** The latest process in that place, which may be dead. */
  at(kind: Kind, index: number): Service {
    return this.#replicas[kind][index % 2] as Service;
  }

  gateway(index: number): GatewayService {
    return this.at("gateway", index) as GatewayService;
  }

  running(...kinds: Kind[]): Service[] {
    return kinds.flatMap((kind) => this.#replicas[kind]).filter(({ child }) => child.running);
  }

  async kill(kind: Kind, index: number): Promise<void> {
    await this.at(kind, index).child.stop("SIGKILL");
    this.#relays[kind]?.[index]?.pointAt(undefined);
  }

  async restart(kind: Kind, index: number): Promise<void> {
    const service = await this.#launch(kind, index);
    this.#replicas[kind][index] = service;
    this.#relays[kind]?.[index]?.pointAt(service);
  }

  /** Waits until only the live gateways have journals, and their outboxes are empty. */
  async untilRecovered(sql: (text: string) => Promise<string>): Promise<void> {
    const gateways = this.running("gateway");
    await until("the dead gateways' journals are settled", async () => {
      const journals = await sql("SELECT count(*) FROM custody_evidence.journals");
      return Number(journals) === gateways.length || sleep(500, false);
    });
    for (const gateway of gateways) {
      const waiting = () => metric(gateway, "custody_gateway_outbox_receipts");
      await until("the outbox is empty", async () => (await waiting()) === 0);
    }
  }

  checkpoints(): Promise<Envelope[]> {
    return checkpointsOf(this.at("translog", 0));
  }

  #address(kind: Kind): { url: string } {
    return { url: `grpc://${this.#relays[kind]?.map(({ port }) => `127.0.0.1:${port}`).join()}` };
  }

  #launch(kind: Kind, index: number): Promise<Service> {
    const site = this.#site;
    const launch = replica(site, `${kind}-${index}`);
    switch (kind) {
      case "verifier":
        return startVerifier(site);
      case "translog":
        return startTranslog(site, {
          ...ON_DATABASE.log,
          ...launch,
          flags: ["--checkpoint-every=1"],
        });
      case "approvals": {
        const stores = {
          requests: { dbEnv: DB_ENV },
          operations: { dbEnv: DB_ENV, budgets: [BUDGET] },
        };
        return startApprovals(site, approvalsOnDatabase(stores), launch);
      }
      case "gateway": {
        const tools = [
          { name: PAY, method: "POST", path: "/payments" },
          { name: LOOKUP, path: "/payments/{key}" },
        ];
        const changes = {
          upstream: undefined,
          upstreams: [
            { name: "tools", ...upstream("calls.jsonl", ...TOOLS) },
            { name: "provider", rest: { baseUrl: this.#providerUrl, tools } },
          ],
          operations: { tools: [{ ...RULE, tool: PAY }] },
        };
        const backEnd = {
          approvals: this.#address("approvals"),
          translog: this.#address("translog"),
        };
        return startGatewayOnDatabase(site, backEnd, changes, launch);
      }
    }
  }
}
