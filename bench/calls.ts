// The measurements that several sections take of a gateway.

import { type Figures, IN_FLIGHT, sized } from "./measure.ts";
import type { Pace } from "./programs.ts";
import { approvedCalls, execute, type Gateway, plainCalls } from "./subjects.ts";

export const PLAIN_RATE = "plain calls/s";
export const APPROVED_RATE = "approved calls/s";
export const PLAIN_LATENCY = "plain call, µs";
export const APPROVED_LATENCY = "approved call, µs";

/** Lets the upstream compile its JavaScript, and the gateway start its threads. */
export async function warmUp(gateway: Gateway): Promise<void> {
  const calls = [...plainCalls(sized(2000)), ...approvedCalls(gateway.site, sized(100))];
  await execute(gateway, calls, IN_FLIGHT);
}

function cpuFigures(kind: string, { cpuMicros }: Pace): Figures {
  return Object.fromEntries(
    Object.entries(cpuMicros).map(([name, micros]) => [`  CPU µs, ${kind}: ${name}`, micros]),
  );
}

async function measurePlain(gateway: Gateway): Promise<Figures> {
  const busy = await execute(gateway, plainCalls(sized(5000)), IN_FLIGHT);
  const alone = await execute(gateway, plainCalls(sized(200)), 1);
  return {
    [PLAIN_RATE]: busy.perSecond,
    ...cpuFigures("plain", busy),
    [PLAIN_LATENCY]: alone.medianMicros,
  };
}

async function measureApproved(gateway: Gateway): Promise<Figures> {
  const busy = await execute(gateway, approvedCalls(gateway.site, sized(1500)), IN_FLIGHT);
  const alone = await execute(gateway, approvedCalls(gateway.site, sized(100)), 1);
  return {
    [APPROVED_RATE]: busy.perSecond,
    ...cpuFigures("approved", busy),
    [APPROVED_LATENCY]: alone.medianMicros,
  };
}

export async function measureCalls(gateway: Gateway): Promise<Figures> {
  return { ...(await measurePlain(gateway)), ...(await measureApproved(gateway)) };
}
