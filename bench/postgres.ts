// The four services with every store in PostgreSQL, beside the same on local volumes, and what a
// call adds to the database.

import { approvalsConfig, DB_ENV, deploy, ON_DATABASE } from "../examples/lib/deployment.ts";
import { type Database, Postgres } from "../examples/lib/postgres.ts";
import { REFUND_RULE } from "../examples/lib/site.ts";
import { measureCalls, warmUp } from "./calls.ts";
import type { Call } from "./clients.ts";
import { IN_FLIGHT, inRounds, sized } from "./measure.ts";
import { formatNumber, printComparison, printNote } from "./report.ts";
import { gatewayOf, HALF_THE_THROUGHPUT, peaksOf } from "./services.ts";
import {
  approvedCalls,
  childrenOf,
  execute,
  type Gateway,
  openSite,
  plainCalls,
} from "./subjects.ts";

async function deployOnDatabase() {
  const site = openSite();
  const database = await (await Postgres.create(site)).createDatabase();
  site.variables[DB_ENV] = database.url;
  const approvals = { ...approvalsConfig([REFUND_RULE]), ...ON_DATABASE.approvals };
  const config = site.config({ ...ON_DATABASE.gateway, approvals });
  const services = await deploy(site, config, {}, ON_DATABASE.log);
  const gateway = gatewayOf(site, services);
  const server = Number(site.lines(`${database.server.directory}/postmaster.pid`)[0]);
  const processes = () => ({ ...gateway.processes(), PostgreSQL: childrenOf(server) });
  return { database, services, gateway: { ...gateway, processes } };
}

/** With indexes, and without the dead rows that autovacuum would reuse. */
async function storedBytes(database: Database): Promise<number> {
  await database.sql("VACUUM FULL");
  return Number(await database.sql("SELECT pg_database_size(current_database())"));
}

async function bytesPerCall(database: Database, gateway: Gateway, calls: Call[]): Promise<string> {
  const before = await storedBytes(database);
  await execute(gateway, calls, IN_FLIGHT);
  return formatNumber(((await storedBytes(database)) - before) / calls.length);
}

export async function printPostgres(): Promise<void> {
  const site = openSite();
  const local = await deploy(site, site.config());
  const { database, services, gateway } = await deployOnDatabase();
  const gateways = { volumes: gatewayOf(site, local), PostgreSQL: gateway };
  for (const each of Object.values(gateways)) await warmUp(each);
  const figures = await inRounds(gateways, measureCalls);
  Object.assign(figures.volumes, peaksOf(local));
  Object.assign(figures.PostgreSQL, peaksOf(services));
  printComparison("The four services on PostgreSQL", figures, HALF_THE_THROUGHPUT);
  const plain = await bytesPerCall(database, gateway, plainCalls(sized(2000)));
  const approved = await bytesPerCall(database, gateway, approvedCalls(gateway.site, sized(1000)));
  printNote(`The database grows by ${plain} bytes for a plain call, and ${approved} for an approved one.
It has its default settings, and shares the cores.`);
}
