// One gateway, with approvals and log embedded, behind each front.

import { startGateway } from "../examples/lib/deployment.ts";
import { startHttpGateway } from "../examples/lib/http-gateway.ts";
import { LEGACY, MODERN } from "../examples/lib/mcp-agent.ts";
import { APPROVED_RATE, measureCalls, PLAIN_LATENCY, PLAIN_RATE, warmUp } from "./calls.ts";
import { grpcClient, httpClient } from "./clients.ts";
import { type Figures, filler, inRounds, sized, times } from "./measure.ts";
import { printComparison } from "./report.ts";
import {
  ALLOWED,
  execute,
  type Gateway,
  gatewayProcesses,
  LOOKUP,
  openSite,
  startEmbedded,
} from "./subjects.ts";

const TARGETS = {
  [PLAIN_RATE]: { atLeast: 0.75 },
  [APPROVED_RATE]: { atLeast: 0.75 },
  [PLAIN_LATENCY]: { atMost: 1.25 },
};

async function overHttp(version: string): Promise<Gateway> {
  const site = openSite();
  const { connect, child } = await startHttpGateway(site, site.config());
  const client = httpClient(await connect({ version }));
  return { site, client, processes: () => gatewayProcesses(child) };
}

async function overGrpc(): Promise<Gateway> {
  const site = openSite();
  const { address, child } = await startGateway(site, site.config());
  return { site, client: grpcClient(address), processes: () => gatewayProcesses(child) };
}

async function measure(gateway: Gateway): Promise<Figures> {
  const latency = async (extra: object): Promise<number> => {
    const calls = times(sized(5), () => ({ tool: LOOKUP, args: { ...ALLOWED, ...extra } }));
    return (await execute(gateway, calls, 1)).medianMicros;
  };
  return {
    ...(await measureCalls(gateway)),
    "argument of 1 MiB, µs": await latency({ text: filler(2 ** 20) }),
    "result of 1 MiB, µs": await latency({ shape: "text", bytes: 2 ** 20 }),
  };
}

export async function printFronts(): Promise<void> {
  const gateways = {
    stdio: await startEmbedded(openSite()),
    [`HTTP ${LEGACY}`]: await overHttp(LEGACY),
    [`HTTP ${MODERN}`]: await overHttp(MODERN),
    gRPC: await overGrpc(),
  };
  for (const gateway of Object.values(gateways)) await warmUp(gateway);
  const { stdio = {}, ...others } = await inRounds<string, Gateway>(gateways, measure);
  for (const [name, figures] of Object.entries(others)) {
    printComparison(`${name} against stdio, without TLS`, { stdio, [name]: figures }, TARGETS);
  }
}
