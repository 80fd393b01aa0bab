// Whether the RocksDB log keeps its pace and its memory as it grows a hundredfold.

import { randomBytes, randomInt } from "node:crypto";
import { appendFileSync } from "node:fs";
import { inRepository } from "../examples/lib/repository.ts";
import { temporaryDirectory, Workspace } from "../examples/lib/workspace.ts";
import { pace, startLog } from "./log-server.ts";
import { formatTable, ratio, whole } from "./table.ts";

const SMALL = 100_000;
const LARGE = 10_000_000;
const BATCH = 512;

/** Imports that many leaves, by hash. Returns some of them, from all over the tree. */
async function fill(workspace: Workspace, size: number): Promise<string[]> {
  const sample: string[] = [];
  for (let done = 0; done < size; done += SMALL) {
    const hashes =
      randomBytes(32 * SMALL)
        .toString("hex")
        .match(/.{64}/g) ?? [];
    appendFileSync(workspace.path("seed"), hashes.map((hash) => `{"hash":"${hash}"}\n`).join(""));
    sample.push(...hashes.filter((_, index) => index % (size / SMALL) === 0));
  }
  await workspace.cliOrThrow("log-admin", "--dir", "log", "import", "--file", "seed");
  workspace.remove("seed");
  return sample;
}

async function measure(size: number): Promise<Map<string, number>> {
  console.error(`Importing ${whole(size)} leaves...`);
  const workspace = new Workspace(temporaryDirectory(inRepository("out")));
  const figures = new Map<string, number>();
  const start = async (label: string) => {
    const before = performance.now();
    const log = await startLog(workspace, ["--dir", "log"]);
    figures.set(label, performance.now() - before);
    return log;
  };
  try {
    await workspace.cliOrThrow("keygen", "--dir", ".", "--name", "log");
    const sample = await fill(workspace, size);
    const log = await start("start, ms");
    const prove = () => log.get(`inclusion?leafHash=${sample[randomInt(sample.length)]}`);
    await pace(5000, 64, prove);
    figures.set("old leaves proven/s", (await pace(30_000, 64, prove)).perSecond);
    figures.set("one proof, µs", (await pace(2000, 1, prove)).medianMicros);
    const batches = await pace(400, 2, () => log.overGrpcBatch(BATCH));
    figures.set("appends/s, batched", batches.perSecond * BATCH);
    figures.set("one append, µs", (await pace(2000, 1, log.overHttp)).medianMicros);
    figures.set("peak memory, MB", log.child.peakMemoryBytes() / 1e6);
    await log.child.stop("SIGKILL");
    await start("start after kill -9, ms");
    return figures;
  } finally {
    await workspace.destroy();
  }
}

const small = await measure(SMALL);
const large = await measure(LARGE);
console.log(
  formatTable([
    ["leaves", whole(SMALL), whole(LARGE), "ratio"],
    ...[...small].map(([label, few]) => {
      const many = large.get(label);
      return [label, whole(few), whole(many), ratio(many, few)];
    }),
  ]),
);
