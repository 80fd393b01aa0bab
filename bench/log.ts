// Synced appends a second, and the time from an append to its signed proof.

import { inRepository } from "../examples/lib/repository.ts";
import { temporaryDirectory, Workspace } from "../examples/lib/workspace.ts";
import { LEAF_BYTES, type LogServer, type Pace, pace, startLog } from "./log-server.ts";
import { formatTable, whole } from "./table.ts";

/** Two batches are under way, so that the client encodes one while the log syncs the other. */
async function inBatches(log: LogServer, count: number, inFlight: number): Promise<Pace> {
  const size = Math.ceil(inFlight / 2);
  const batches = await pace(count / size, inFlight / size, () => log.overGrpcBatch(size));
  return { ...batches, perSecond: batches.perSecond * size };
}

export async function printLog(): Promise<void> {
  console.error("Measuring the log...");
  const workspace = new Workspace(temporaryDirectory(inRepository("out")));
  try {
    await workspace.cliOrThrow("keygen", "--dir", ".", "--name", "log");
    const log = await startLog(workspace, ["--dir", "log"]);
    await pace(3000, 64, log.overGrpc);
    await pace(3000, 64, log.overHttp);
    const rows = [["in flight", "gRPC/s", "µs", "batched/s", "µs", "HTTP/s", "µs"]];
    for (const inFlight of [1, 64, 1024]) {
      const count = inFlight === 1 ? 2048 : 20_480;
      const paces = [
        await pace(count, inFlight, log.overGrpc),
        await inBatches(log, inFlight === 1 ? count : 3 * count, inFlight),
        await pace(count, inFlight, log.overHttp),
      ];
      rows.push(
        [inFlight, ...paces.flatMap((one) => [one.perSecond, one.medianMicros])].map(whole),
      );
    }
    console.log(`${formatTable(rows)}\n`);
    console.log(
      `Appends of ${whole(LEAF_BYTES)} bytes to the RocksDB log, with the median time to a synced leaf's signed proof.\n`,
    );
  } finally {
    await workspace.destroy();
  }
}

if (import.meta.main) await printLog();
