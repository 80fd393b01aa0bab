// Whether `verify --markdown` keeps its rate and its memory as a directory grows tenfold.

import { linkSync, mkdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Child } from "../examples/lib/child.ts";
import { TRUST } from "../examples/lib/deployment.ts";
import { receiptFile, receiptIds } from "../examples/lib/receipts.ts";
import { inRepository, programPath } from "../examples/lib/repository.ts";
import type { Site } from "../examples/lib/site.ts";
import { temporaryDirectory } from "../examples/lib/workspace.ts";
import { callsPerSecond, median } from "./measure.ts";
import { createSite, LOOKUP, prepare } from "./subjects.ts";
import { formatTable, ratio, whole } from "./table.ts";

const SMALL = 10_000;
const LARGE = 100_000;
const ROUNDS = 3;

interface Run {
  perSecond: number;
  peakMebibytes: number;
}

/** Fills receipts/ through a real gateway, and links the first SMALL of them into small/. */
async function issueReceipts(site: Site): Promise<void> {
  const agent = await site.serveStdio();
  await callsPerSecond(agent, prepare(site, LOOKUP, SMALL));
  mkdirSync(site.path("small"));
  for (const id of receiptIds(site))
    linkSync(site.path(receiptFile(id)), site.path(`small/${id}.json`));
  await callsPerSecond(agent, prepare(site, LOOKUP, LARGE - SMALL));
  await agent.close();
}

/** The kernel forgets a program's peak when it ends, so this reads it until then. */
async function watchPeakBytes(child: Child): Promise<number> {
  let peak = 0;
  while (child.process.exitCode === null && child.process.signalCode === null) {
    peak = child.peakMemoryBytes() || peak;
    await sleep(10);
  }
  return peak;
}

async function verify(site: Site, directory: string, count: number): Promise<Run> {
  const args = ["verify", "--markdown", directory, ...TRUST];
  const start = performance.now();
  const child = site.spawn({ command: programPath("agent-custody"), args });
  const peak = watchPeakBytes(child);
  const { stdout, stderr } = await child.finish();
  const perSecond = (count * 1000) / (performance.now() - start);
  if (!stdout.includes(`All ${count} receipts verify`)) throw new Error(stdout + stderr);
  return { perSecond, peakMebibytes: (await peak) / 2 ** 20 };
}

const site = createSite(temporaryDirectory(inRepository("out")));
try {
  console.error(`Issuing ${whole(LARGE)} receipts...`);
  await issueReceipts(site);
  const small: Run[] = [];
  const large: Run[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    small.push(await verify(site, "small", SMALL));
    large.push(await verify(site, "receipts", LARGE));
  }
  const row = (label: string, figure: keyof Run): string[] => {
    const [few, many] = [small, large].map((runs) => median(runs.map((run) => run[figure])));
    return [label, whole(few), whole(many), ratio(many, few)];
  };
  console.log(
    formatTable([
      ["receipts", whole(SMALL), whole(LARGE), "ratio"],
      row("verified/s", "perSecond"),
      row("peak memory, MiB", "peakMebibytes"),
    ]),
  );
  console.log(
    `\nMedians of ${ROUNDS} runs, on ${availableParallelism()} cores of ${cpus()[0]?.model}.`,
  );
} finally {
  await site.destroy();
}
