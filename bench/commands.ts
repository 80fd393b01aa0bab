// The commands that read a whole store, on one input and on ten times as much.

import { TRUST } from "../examples/lib/deployment.ts";
import { receiptFile, receiptIds } from "../examples/lib/receipts.ts";
import type { Site } from "../examples/lib/site.ts";
import { noteHeadline, type Work } from "./floor.ts";
import { addRandomLeaves, importLog, startLog, TOKEN_FLAG } from "./log-server.ts";
import { IN_FLIGHT, settleDisk, sized } from "./measure.ts";
import { LINES_PER_CHECKPOINT, perathosSession } from "./perathos.ts";
import { type Cost, costOfCli } from "./programs.ts";
import { formatNumber, printComparison, printNote } from "./report.ts";
import { execute, openSite, plainCalls, startEmbedded } from "./subjects.ts";

/** Receipts that were logged together share their head, and all share their grant. */
export const PLAIN_RECEIPT: Work = { verifications: 1 };
/** Each leaf adds one node to the tree, which takes two blocks of SHA-256. */
const HASHED_LEAF: Work = { hashedBytes: 128 };

interface Scaling {
  name: string;
  unit: string;
  count: number;
  work: Work;
}

/** Prints the cost of a tenth of `count` items and of all. Bounded memory is at most twice as much. */
export function printScaling(
  { name, unit, count, work }: Scaling,
  few: Partial<Cost>,
  many: Partial<Cost>,
): void {
  const rate = `${unit}/s`;
  const figures = (items: number, { micros, cpuMicros, peakMebibytes }: Partial<Cost>) => ({
    [rate]: (items * 1e6) / Number(micros),
    "CPU µs for each": Number(cpuMicros) / items,
    "peak MiB": Number(peakMebibytes),
  });
  const large = figures(count, many);
  printComparison(
    name,
    {
      [`${formatNumber(count / 10)} ${unit}`]: figures(count / 10, few),
      [`${formatNumber(count)} ${unit}`]: large,
    },
    { [rate]: { atLeast: 0.8 }, "peak MiB": { atMost: 2 } },
  );
  noteHeadline({ label: `${name}, ${rate}`, work, perSecond: Number(large[rate]) });
}

/** Makes that many plain calls. */
export async function issueReceipts(site: Site, count: number): Promise<void> {
  const gateway = await startEmbedded(site);
  await execute(gateway, plainCalls(count), IN_FLIGHT);
  await gateway.agent.close();
}

/** Makes an input, and returns the arguments of each command that reads it. */
type Prepare = (site: Site, count: number) => Promise<Record<string, string[]>>;

const withReceipts: Prepare = async (site, count) => {
  await issueReceipts(site, count);
  return {
    verify: ["--markdown", "receipts", ...TRUST],
    fsck: ["--config=gateway.json"],
    export: ["--receipts=receipts", "--out=exported", "--allow-clear", ...TRUST],
  };
};

const withLeaves: Prepare = async (site, count) => {
  await issueReceipts(site, 1);
  const [older = ""] = receiptIds(site);
  addRandomLeaves(site.path("log.jsonl"), count - 2);
  await issueReceipts(site, 1);
  const newer = receiptIds(site).find((id) => id !== older) ?? "";
  await importLog(site, "log.jsonl");
  const { httpUrl } = await startLog(site);
  const heads = [`--older=${receiptFile(older)}`, `--newer=${receiptFile(newer)}`];
  return {
    audit: [...heads, "--log=log.jsonl", "--issuer-key=keys/gateway.pub"],
    "log-export": [`--log-url=${httpUrl}`, "--log-key=keys/log.pub", TOKEN_FLAG, "--out=exported"],
  };
};

const withSession: Prepare = async (site, count) => {
  const { text, key } = perathosSession(count);
  site.write("session.jsonl", text);
  return { "verify-perathos": ["session.jsonl", `--key=${key}`] };
};

async function costsAt(count: number, prepare: Prepare): Promise<Map<string, Cost>> {
  const site = openSite();
  const commands = await prepare(site, count);
  settleDisk();
  const costs = new Map<string, Cost>();
  for (const [name, args] of Object.entries(commands)) {
    costs.set(name, await costOfCli(site, name, ...args));
  }
  return costs;
}

async function compare(input: Omit<Scaling, "name">, prepare: Prepare): Promise<void> {
  const few = await costsAt(input.count / 10, prepare);
  for (const [name, many] of await costsAt(input.count, prepare)) {
    printScaling({ ...input, name: `\`${name}\`` }, few.get(name) ?? {}, many);
  }
}

export async function printCommands(): Promise<void> {
  const sessionLine = { verifications: 1 / LINES_PER_CHECKPOINT, hashedBytes: 400 };
  await compare({ unit: "receipts", count: sized(50_000), work: PLAIN_RECEIPT }, withReceipts);
  await compare({ unit: "leaves", count: sized(1_000_000), work: HASHED_LEAF }, withLeaves);
  await compare({ unit: "lines", count: sized(100_000), work: sessionLine }, withSession);
  printNote(`Each figure is of one whole process, with its input in the page cache. The receipts are of real
plain calls, the leaves are random hashes, and one line in ${LINES_PER_CHECKPOINT} of the session is signed.
\`log-export\` reads a RocksDB log over HTTP, whose server's time is not in its CPU figure.`);
}
