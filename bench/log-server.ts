// A log server with both of its fronts, and clients that append to it.

import { randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import type { Child } from "../examples/lib/child.ts";
import { startService } from "../examples/lib/service.ts";
import { inParallel } from "../examples/lib/wait.ts";
import type { Workspace } from "../examples/lib/workspace.ts";
import { filler, median, millisecondsFor } from "./measure.ts";

export const LEAF_BYTES = 3000;
const TOKEN = randomUUID();
const PADDING = filler(LEAF_BYTES - TOKEN.length);

export interface LogServer {
  child: Child;
  /** Each resolves once its leaves are synced and their signed proofs have arrived. */
  overGrpc: () => Promise<unknown>;
  overHttp: () => Promise<unknown>;
  overGrpcBatch: (count: number) => Promise<unknown>;
  get: (route: string) => Promise<string>;
}

const newLeaf = (): string => randomUUID() + PADDING;

/** `store` is `--dir DIR` or `--file FILE`. The workspace must hold log.key. */
export async function startLog(workspace: Workspace, store: string[]): Promise<LogServer> {
  const flags = ["--key", "log.key", "--token-env", "TOKEN", "--http", "127.0.0.1:0"];
  const { child, rpc } = await startService(workspace, "custody-translog", [...store, ...flags], {
    env: { TOKEN },
  });
  const [, origin] = await child.announces(/agent-custody log: (\S+) /);
  const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 });
  workspace.onClose(() => agent.destroy());
  const send = (route: string, body?: string): Promise<string> =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${TOKEN}` };
      request(origin + route, { agent, headers, method: body ? "POST" : "GET" }, (response) => {
        if (response.statusCode === 200) resolve(text(response));
        else reject(new Error(`${route}: HTTP ${response.statusCode}`));
      })
        .on("error", reject)
        .end(body);
    });
  const append = () => ({ leaves: [{ content: newLeaf() }] });
  return {
    child,
    overGrpc: () => rpc.call("TranslogService/Append", append(), { token: TOKEN }),
    overGrpcBatch: (length) =>
      rpc.call(
        "TranslogService/BatchAppend",
        { requests: Array.from({ length }, append) },
        { token: TOKEN },
      ),
    overHttp: () => send("append", `{"leaf":"${newLeaf()}"}`),
    get: send,
  };
}

export interface Pace {
  perSecond: number;
  medianMicros: number;
}

export async function pace(
  count: number,
  inFlight: number,
  step: () => Promise<unknown>,
): Promise<Pace> {
  let latencies: number[] = [];
  const elapsed = await millisecondsFor(async () => {
    latencies = await inParallel(Array.from({ length: count }), inFlight, () =>
      millisecondsFor(step),
    );
  });
  return { perSecond: (count * 1000) / elapsed, medianMicros: median(latencies) * 1000 };
}
