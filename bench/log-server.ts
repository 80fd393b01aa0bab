// A RocksDB log with both of its fronts, ways to append to it, and a cheap way to fill it.

import { randomBytes, randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { httpUrlOf, LOG_ID, startTranslog } from "../examples/lib/deployment.ts";
import type { Service } from "../examples/lib/service.ts";
import type { Workspace } from "../examples/lib/workspace.ts";
import { driveRpc, httpPost } from "./clients.ts";
import { LEAF_BYTES } from "./floor.ts";
import { filler, times } from "./measure.ts";
import { drive, type Load, type Pace } from "./programs.ts";
import { pidOf } from "./subjects.ts";

const TOKEN = randomUUID();
const PADDING = filler(LEAF_BYTES - TOKEN.length);
const HASHES_AT_ONCE = 100_000;
const SAMPLE_SIZE = 20_000;

export const TOKEN_FLAG = "--token-env=LOG_TOKEN";

export interface LogServer extends Service {
  token: string;
  httpUrl: string;
}

export async function startLog(workspace: Workspace): Promise<LogServer> {
  workspace.variables.LOG_TOKEN = TOKEN;
  const service = await startTranslog(workspace, { flags: [TOKEN_FLAG, "--http=127.0.0.1:0"] });
  return { ...service, token: TOKEN, httpUrl: await httpUrlOf(service) };
}

export function loadOn(log: LogServer, inFlight: number): Load {
  return { inFlight, watch: { log: [pidOf(log.child)] } };
}

const newLeaf = (): string => randomUUID() + PADDING;
const newAppend = () => ({ leaves: [{ content: newLeaf() }] });

/** An append ends when its leaf is synced and its signed proof has arrived. */
type Appender = (log: LogServer, count: number, inFlight: number) => Promise<Pace>;

/** Fails unless each append added a leaf. */
function counted(append: Appender): Appender {
  return async (log, count, inFlight) => {
    const size = async () => (await log.rpc.call("TranslogService/GetHead", {}, log)).treeSize;
    const before = await size();
    const pace = await append(log, count, inFlight);
    const added = (await size()) - before;
    if (added !== count) throw new Error(`${count} appends added ${added} leaves`);
    return pace;
  };
}

export const appendEach: Appender = counted((log, count, inFlight) =>
  driveRpc(log, "TranslogService/Append", times(count, newAppend), loadOn(log, inFlight)),
);

/** Half of those in flight are in each of two RPCs, so that one travels while the other syncs. */
export const appendInBatches: Appender = counted(async (log, count, inFlight) => {
  const size = Math.ceil(inFlight / 2);
  const batches = times(count / size, () => ({ requests: times(size, newAppend) }));
  const load = loadOn(log, inFlight / size);
  const pace = await driveRpc(log, "TranslogService/BatchAppend", batches, load);
  const cpu = Object.entries(pace.cpuMicros).map(([name, micros]) => [name, micros / size]);
  return { ...pace, perSecond: pace.perSecond * size, cpuMicros: Object.fromEntries(cpu) };
});

export const appendOverHttp: Appender = counted((log, count, inFlight) => {
  const url = new URL(`${log.httpUrl}/append`);
  const headers = { authorization: `Bearer ${TOKEN}` };
  const requests = times(count, () => httpPost(url, headers, `{"leaf":"${newLeaf()}"}`));
  return drive({ front: "http", address: url.host }, requests, loadOn(log, inFlight));
});

/** Adds hash-only leaves to a log file. Returns some of the hashes, from all over. */
export function addRandomLeaves(file: string, count: number): Buffer[] {
  const sample: Buffer[] = [];
  const stride = Math.ceil(count / SAMPLE_SIZE);
  for (let done = 0; done < count; done += HASHES_AT_ONCE) {
    const bytes = randomBytes(32 * Math.min(HASHES_AT_ONCE, count - done));
    const hashes = bytes.toString("hex").match(/.{64}/g) ?? [];
    appendFileSync(file, hashes.map((hash) => `{"hash":"${hash}"}\n`).join(""));
    const picked = hashes.filter((_, index) => index % stride === 0);
    sample.push(...picked.map((hash) => Buffer.from(hash, "hex")));
  }
  return sample;
}

/** Copies a log file into the store that `startLog` opens. */
export async function importLog(workspace: Workspace, file: string): Promise<void> {
  const flags = [`--file=${file}`, `--log-id=${LOG_ID}`];
  await workspace.cliOrThrow("log-admin", "--dir=translog", "import", ...flags);
}
