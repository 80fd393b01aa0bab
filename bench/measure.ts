import { randomBytes } from "node:crypto";
import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import type { Agent } from "../examples/lib/agent.ts";
import { inParallel } from "../examples/lib/wait.ts";

export const IN_FLIGHT = 64;

/** A call with its JSON made beforehand, so that signing is no part of the measurement. */
export interface PreparedCall {
  tool: string;
  args: string;
  approval?: string;
}

/** ASCII text of that length, which does not repeat itself. */
export function filler(bytes: number): string {
  return randomBytes(bytes).toString("base64url").slice(0, bytes);
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

export async function millisecondsFor(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A refusal is cheaper than a call that runs, so one would spoil the figure. */
async function execute(agent: Agent, { tool, args, approval }: PreparedCall): Promise<void> {
  const { status, reason, logPending } = await agent.call(tool, args, approval);
  if (status !== "executed") throw new Error(`a call was ${status}: ${reason}`);
  if (logPending) throw new Error("a receipt did not reach the log");
}

export async function callsPerSecond(agent: Agent, calls: PreparedCall[]): Promise<number> {
  const elapsed = await millisecondsFor(() =>
    inParallel(calls, IN_FLIGHT, (call) => execute(agent, call)),
  );
  return (calls.length * 1000) / elapsed;
}

export async function medianLatencyMicros(agent: Agent, calls: PreparedCall[]): Promise<number> {
  const latencies = await inParallel(calls, 1, (call) =>
    millisecondsFor(() => execute(agent, call)),
  );
  return median(latencies) * 1000;
}

/** What it costs to sync a receipt-sized append to `file`: the floor under every latency. */
export function medianSyncMicros(file: string): number {
  const descriptor = openSync(file, "a");
  const record = Buffer.alloc(4096, "x");
  const samples = Array.from({ length: 200 }, () => {
    writeSync(descriptor, record);
    const start = performance.now();
    fdatasyncSync(descriptor);
    return performance.now() - start;
  });
  closeSync(descriptor);
  return median(samples) * 1000;
}
