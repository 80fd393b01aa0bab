// The Go programs in bench/go, which do the timing wherever Node.js would distort it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import type { Child } from "../examples/lib/child.ts";
import { type CommandLine, inRepository, programPath } from "../examples/lib/repository.ts";
import type { Workspace } from "../examples/lib/workspace.ts";

const DIRECTORY = inRepository("out", "bench");
const LENGTH_BYTES = 4;

export function buildPrograms(): void {
  const args = ["-C", inRepository("bench", "go"), "build", "-o", `${DIRECTORY}/`, "./..."];
  execFileSync(inRepository("tools", "go.sh"), args, { stdio: "inherit" });
}

/** Runs one, and returns the figures on its last line with the output before them. */
export async function runProgram<T>(
  workspace: Workspace,
  name: "primitives" | "tessera" | "timed",
  ...args: string[]
): Promise<T & { output: string }> {
  const child = workspace.spawn({ command: `${DIRECTORY}/${name}`, args });
  const { code, stdout, stderr } = await child.finish();
  if (code !== 0) throw new Error(`${name} ${args.join(" ")}:\n${stdout.slice(-2000)}${stderr}`);
  const last = stdout.trimEnd().lastIndexOf("\n") + 1;
  return { ...JSON.parse(stdout.slice(last)), output: stdout.slice(0, last) };
}

export interface Cost {
  micros: number;
  cpuMicros: number;
  peakMebibytes: number;
  output: string;
}

/** What a whole process costs. It must succeed. */
export function costOf(workspace: Workspace, { command, args }: CommandLine): Promise<Cost> {
  return runProgram(workspace, "timed", command, ...args);
}

export function costOfCli(workspace: Workspace, ...args: string[]): Promise<Cost> {
  return costOf(workspace, { command: programPath("agent-custody"), args });
}

/** Process ids, by a name for each group. */
export type Processes = Record<string, number[]>;

type Destination =
  | { front: "stdio"; server: Child }
  | { front: "http"; address: string }
  | { front: "grpc"; address: string; method: string; headers: Record<string, string> };

export interface Pace {
  perSecond: number;
  medianMicros: number;
  /** For each request, by the name of a watched group. The driver itself is `client`. */
  cpuMicros: Record<string, number>;
}

export interface Load {
  inFlight: number;
  watch: Processes;
}

function withLength(request: Buffer): Buffer[] {
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(request.length);
  return [length, request];
}

function splitAnswers(bytes: Buffer): Buffer[] {
  const answers: Buffer[] = [];
  for (let end = 0; end < bytes.length; ) {
    const start = end + LENGTH_BYTES;
    end = start + bytes.readUInt32BE(end);
    answers.push(bytes.subarray(start, end));
  }
  return answers;
}

/** Sends the requests, which go/drive describes, and returns their answers in the same order. */
export async function drive(
  destination: Destination,
  requests: Buffer[],
  load: Load,
): Promise<Pace & { answers: Buffer[] }> {
  const server = destination.front === "stdio" ? destination.server.process : undefined;
  const job = JSON.stringify({ ...destination, ...load, server: undefined });
  const lent = server ? [server.stdin, server.stdout] : [];
  // A read that Node.js has already scheduled would take a lent stream back.
  await setImmediate();
  const driver = spawn(`${DIRECTORY}/drive`, [job], { stdio: ["pipe", "pipe", "pipe", ...lent] });
  const { stdin, stdout, stderr } = driver;
  if (!stdin || !stdout || !stderr) throw new Error("the driver did not start");
  // If it ends before it has read them all, its exit code tells that story.
  stdin.on("error", () => {}).end(Buffer.concat(requests.flatMap(withLength)));
  const [output, problem, [code]] = await Promise.all([
    buffer(stdout),
    text(stderr),
    once(driver, "close"),
  ]);
  // Node.js stops reading a stream that it lends.
  server?.stdout.resume();
  if (code !== 0) throw new Error(`the driver failed: ${problem}`);
  const end = output.indexOf("\n") + 1;
  const pace = JSON.parse(output.toString("utf8", 0, end));
  return { ...pace, answers: splitAnswers(output.subarray(end)) };
}
