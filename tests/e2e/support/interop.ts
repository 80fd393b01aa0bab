// The Go programs of tests/interop, which tools/test.sh builds into out/interop.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import type { Child, Environment } from "../../../examples/lib/child.ts";
import { inRepository } from "../../../examples/lib/repository.ts";
import { until } from "../../../examples/lib/wait.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

function spawn(workspace: Workspace, program: string, args: string[], env?: Environment): Child {
  return workspace.spawn({ command: inRepository("out", "interop", program), args }, env);
}

async function outputOf(child: Child, input?: string): Promise<string> {
  const { code, stdout, stderr } = await child.finish(input);
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

interface Checkpoint {
  origin: string;
  size: number;
  root: string;
  /** The Unix time at which each witness signed, by its name. */
  cosigned: Record<string, number>;
}

/** Rejects unless `note` has the log's signature, and none but those of `witnessKeys` beside. */
export async function openCheckpoint(
  workspace: Workspace,
  note: string,
  logKey: string,
  ...witnessKeys: string[]
): Promise<Checkpoint> {
  const child = spawn(workspace, "c2sp", ["open", logKey, ...witnessKeys]);
  return JSON.parse(await outputOf(child, note));
}

interface Findings {
  /** The paths read. */
  tiles: string[];
  entries: string[];
  /** How many were checked. */
  proofs: number;
}

/** Checks one part of the log at `url` against its checkpoint, and rejects with the reason. */
export async function audit<Part extends keyof Findings>(
  workspace: Workspace,
  part: Part,
  { url, vkey }: { url: string; vkey: string },
  token = "",
): Promise<Findings[Part]> {
  const child = spawn(workspace, "c2sp", [part, vkey, url], { LOG_TOKEN: token });
  return JSON.parse(await outputOf(child));
}

export interface Witness {
  child: Child;
  name: string;
  url: string;
  vkey: string;
}

/** litewitness does not say which port it got, so it cannot be given port 0. */
async function freePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnLoopback(server);
  await once(server.close(), "close");
  return port;
}

/** Starts litewitness with a fresh key, knowing the logs that have these verifier keys. */
export async function startWitness(
  workspace: Workspace,
  name: string,
  logKeys: string[],
): Promise<Witness> {
  const db = `-db=${name}.db`;
  for (const key of logKeys) {
    const origin = `-origin=${key.split("+")[0]}`;
    await outputOf(spawn(workspace, "witnessctl", ["add-log", db, origin]));
    await outputOf(spawn(workspace, "witnessctl", ["add-key", db, origin, `-key=${key}`]));
  }
  const agent = spawn(workspace, "c2sp", ["ssh-agent", `${name}.sock`]);
  const [, fingerprint] = await agent.announces(/^(SHA256:\S+)\n/);
  const address = `127.0.0.1:${await freePort()}`;
  const child = spawn(workspace, "litewitness", [
    ...[db, `-name=${name}`, `-listen=${address}`],
    ...[`-ssh-agent=${name}.sock`, `-key=${fingerprint}`],
  ]);
  const [, vkey = ""] = await child.announces(/vkey="?([^\s"]+)"?\n/);
  const url = `http://${address}`;
  await until(`${name} listens`, () => {
    assert.ok(child.running, child.stderr);
    return fetch(url).then(
      (response) => response.text(),
      () => false,
    );
  });
  return { child, name, url, vkey };
}
