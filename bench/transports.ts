// One gateway, with approvals and log embedded, behind each transport: small calls, then
// arguments and results of growing size.

import type { Agent } from "../examples/lib/agent.ts";
import type { Child } from "../examples/lib/child.ts";
import { startGateway } from "../examples/lib/deployment.ts";
import { startHttpGateway } from "../examples/lib/http-gateway.ts";
import { LEGACY, MODERN } from "../examples/lib/mcp-agent.ts";
import type { Site } from "../examples/lib/site.ts";
import { StdioAgent } from "../examples/lib/stdio-agent.ts";
import { callsPerSecond, filler, IN_FLIGHT, medianLatencyMicros } from "./measure.ts";
import { inSite, LOOKUP, prepare, UPSTREAM } from "./subjects.ts";
import { formatTable, ratio, whole } from "./table.ts";

type Start = (site: Site) => Promise<{ agent: Agent; child: Child }>;

const withChild = (agent: StdioAgent) => ({ agent, child: agent.child });

function overHttp(version: string): Start {
  return async (site) => {
    const { connect, child } = await startHttpGateway(site, site.config());
    return { agent: await connect({ version }), child };
  };
}

const SUBJECTS = {
  direct: async (site) => withChild(await StdioAgent.connect(site.spawn(UPSTREAM))),
  stdio: async (site) => withChild(await site.serveStdio()),
  "HTTP 2025": overHttp(LEGACY),
  "HTTP 2026": overHttp(MODERN),
  gRPC: (site) => startGateway(site, site.config()),
} satisfies Record<string, Start>;

const SIZES: [label: string, bytes: number, calls: number][] = [
  ["100 B", 100, 400],
  ["10 KiB", 10 * 2 ** 10, 200],
  ["100 KiB", 100 * 2 ** 10, 60],
  ["1 MiB", 2 ** 20, 15],
  ["5 MiB", 5 * 2 ** 20, 7],
];

const LEGEND = `direct  the upstream alone, over stdio
HTTP    ${LEGACY} in a session, and ${MODERN} without one; no TLS
All calls are plain ones, and the upstream is on stdio. Latencies are medians of one call at a
time. Memory is the gateway's peak, after the largest calls.`;

/** The figures of one subject, by the label of their row. */
async function measure(site: Site, start: Start): Promise<Map<string, number>> {
  const { agent, child } = await start(site);
  const latency = (calls: number, extra: object) => {
    const args = JSON.stringify({ amount: 1, currency: "GBP", ...extra });
    return medianLatencyMicros(agent, Array(calls).fill({ tool: LOOKUP, args }));
  };
  // Warms up the JavaScript at both ends.
  await callsPerSecond(agent, prepare(site, LOOKUP, 3000));
  const rate = await callsPerSecond(agent, prepare(site, LOOKUP, 6000));
  const figures = new Map([[`calls/s, ${IN_FLIGHT} in flight`, rate]]);
  for (const [label, bytes, calls] of SIZES) {
    figures.set(`argument of ${label}, µs`, await latency(calls, { text: filler(bytes) }));
  }
  for (const [label, bytes, calls] of SIZES) {
    figures.set(`result of ${label}, µs`, await latency(calls, { bytes }));
  }
  if (start !== SUBJECTS.direct) figures.set("peak memory, MiB", child.peakMemoryBytes() / 2 ** 20);
  return figures;
}

export async function printTransports(): Promise<void> {
  const columns = new Map<string, Map<string, number>>();
  for (const [name, start] of Object.entries(SUBJECTS)) {
    console.error(`Measuring sizes: ${name}...`);
    columns.set(name, await inSite((site) => measure(site, start)));
  }
  const names = [...columns.keys()];
  const ratios = names
    .slice(1)
    .map((name) => [name, name === "stdio" ? "direct" : "stdio"] as const);
  const rows = [...(columns.get("stdio")?.keys() ?? [])].map((label) => {
    const figure = (name: string) => columns.get(name)?.get(label);
    return [
      label,
      ...names.map((name) => whole(figure(name))),
      ...ratios.map(([name, base]) => ratio(figure(name), figure(base))),
    ];
  });
  const heading = ["", ...names, ...ratios.map((pair) => pair.join("/"))];
  console.log(`\n${formatTable([heading, ...rows])}\n\n${LEGEND}\n`);
}

if (import.meta.main) await printTransports();
