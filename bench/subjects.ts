// Where the benchmark's gateways run, and the calls that it gives them.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Child } from "../examples/lib/child.ts";
import type { Config } from "../examples/lib/deployment.ts";
import { type CommandLine, inRepository, script } from "../examples/lib/repository.ts";
import { REFUND, Site } from "../examples/lib/site.ts";
import type { StdioAgent } from "../examples/lib/stdio-agent.ts";
import { temporaryDirectory } from "../examples/lib/workspace.ts";
import { type Call, type Client, stdioClient } from "./clients.ts";
import { times } from "./measure.ts";
import type { Pace, Processes } from "./programs.ts";

export const LOOKUP = "lookup";
export const ALLOWED = { amount: 1, currency: "GBP" };
export const POLICY: string = `permit (principal, action in [Action::"${LOOKUP}", Action::"${REFUND}"], resource)
when { context.args.amount > 0 && context.args.currency == "GBP" };
`;

/** A fast machine would reach the default rate over HTTP or gRPC, and its calls would be refused. */
class UnthrottledSite extends Site {
  override config(changes?: Config): Config {
    return super.config({ requestsPerSecond: 10_000_000, ...changes });
  }
}

export function createSite(directory: string, moreTools: readonly string[] = []): Site {
  const tools = [...moreTools, LOOKUP, REFUND];
  const upstream: CommandLine = script("bench/upstream.ts", ...tools);
  const site = new UnthrottledSite(directory, upstream, tools);
  site.write("policy.cedar", POLICY);
  return site;
}

const openSites: Site[] = [];
const directories: string[] = [];

function removeDirectories(): void {
  execFileSync("xargs", ["-0", "-n1", "-P4", "rm", "-rf"], { input: directories.join("\0") });
}

/** Its programs run until `closeSites`. Its files stay until exit: deleting disturbs the disk. */
export function openSite(moreTools?: readonly string[]): Site {
  if (directories.length === 0) process.once("exit", removeDirectories);
  // Not the system's temporary directory, which may be in memory, where a sync is free.
  const site = createSite(temporaryDirectory(inRepository("out")), moreTools);
  openSites.push(site);
  directories.push(site.directory);
  return site;
}

export async function closeSites(): Promise<void> {
  for (const site of openSites.splice(0)) await site.close();
}

let lastCustomer = 0;

/** Arguments that the policy allows, and that no other call has had. */
export function newArguments(): Record<string, unknown> {
  return { customer_id: `cust_${++lastCustomer}`, ...ALLOWED };
}

export function plainCalls(count: number): Call[] {
  return times(count, () => ({ tool: LOOKUP, args: newArguments() }));
}

export function approvedCalls(site: Site, count: number): Call[] {
  return times(count, newArguments).map((args) => ({
    tool: REFUND,
    args,
    approval: site.approve(args),
  }));
}

/** A running gateway, however it is deployed. */
export interface Gateway {
  site: Site;
  client: Client;
  /** Those whose CPU time counts. */
  processes: () => Processes;
}

/** A refusal is cheaper than a call that runs, so one would spoil the figure. */
export async function execute(gateway: Gateway, calls: Call[], inFlight: number): Promise<Pace> {
  const load = { inFlight, watch: gateway.processes() };
  const { outcomes, ...pace } = await gateway.client(calls, load);
  for (const { status, reason, logPending } of outcomes) {
    if (status !== "executed") throw new Error(`a call was ${status}: ${reason}`);
    if (logPending) throw new Error("a receipt did not reach the log");
  }
  return pace;
}

export function pidOf(child: Child): number {
  return Number(child.process.pid);
}

export function childrenOf(parent: number): number[] {
  const isChild = (pid: string): boolean => {
    try {
      return readFileSync(`/proc/${pid}/status`, "utf8").includes(`\nPPid:\t${parent}\n`);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && isChild(name))
    .map(Number);
}

export function gatewayProcesses(child: Child): Processes {
  return { gateway: [pidOf(child)], upstream: childrenOf(pidOf(child)) };
}

export interface EmbeddedGateway extends Gateway {
  agent: StdioAgent;
}

/** One process with approvals and log embedded, over stdio. */
export async function startEmbedded(site: Site, changes?: Config): Promise<EmbeddedGateway> {
  const agent = await site.serveStdio(changes);
  const { child } = agent;
  return { site, agent, client: stdioClient(child), processes: () => gatewayProcesses(child) };
}

export function peakMebibytes(child: Child): number {
  return child.peakMemoryBytes() / 2 ** 20;
}

/** The CPU time of a program's living threads, its children apart. */
export function cpuMilliseconds(child: Child): number {
  const threads = `/proc/${pidOf(child)}/task`;
  const nanoseconds = (thread: string): number =>
    Number.parseInt(readFileSync(`${threads}/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(threads).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1e6;
}
