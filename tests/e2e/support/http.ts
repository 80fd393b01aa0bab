// `agent-custody log`, and stand-ins for HTTP servers, all on free loopback ports.

import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import type { Child } from "../../../examples/lib/child.ts";
import { type Config, httpUrlOf, LOG_ID, remoteLog } from "../../../examples/lib/deployment.ts";
import { programPath } from "../../../examples/lib/repository.ts";
import type { Key } from "../../../examples/lib/signing.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

export const LOG_ENV = { LOG_TOKEN: randomBytes(32).toString("hex") };
export const HTTP_LOG_FILE = "served.jsonl";
export const LOG_KEYS_PATH = "/.well-known/agent-custody-log.json";

export interface HttpLog {
  child: Child;
  /** Without a final slash. */
  url: string;
  /** Changes that point a gateway at this log. The gateway needs LOG_ENV. */
  config(changes?: Config): Config;
}

export function httpLogConfig(url: string, changes: Config = {}): Config {
  return { logFile: undefined, log: { ...remoteLog(url), tokenEnv: "LOG_TOKEN", ...changes } };
}

/** Starts the log with LOG_ID and LOG_ENV's token, signing with keys/<key>.key. */
export async function startHttpLog(
  workspace: Workspace,
  flags: string[] = [],
  key = "log",
): Promise<HttpLog> {
  const args = [
    ...["log", `--file=${HTTP_LOG_FILE}`, `--key=keys/${key}.key`, "--port=0"],
    ...[`--log-id=${LOG_ID}`, "--token-env=LOG_TOKEN", ...flags],
  ];
  const child = workspace.spawn({ command: programPath("agent-custody"), args }, LOG_ENV);
  const url = await httpUrlOf({ child });
  return { child, url, config: (changes) => httpLogConfig(url, changes) };
}

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  /** Sent as JSON, unless it is text. */
  body?: unknown;
}

interface Stub {
  url: string;
  /** The path and query of each request so far. */
  requests: string[];
}

type Responder = (
  request: IncomingMessage,
  body: string,
) => Reply | undefined | Promise<Reply | undefined>;

/** Serves whatever `respond` returns, and 404 for nothing. */
export async function startStub(workspace: Workspace, respond: Responder): Promise<Stub> {
  const requests: string[] = [];
  const server = createServer(async (request, response) => {
    requests.push(request.url ?? "");
    const reply = await respond(request, (await request.toArray()).join(""));
    const { status = 200, headers, body = {} } = reply ?? { status: 404 };
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const port = await listenOnLoopback(server);
  workspace.onClose(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${port}`, requests };
}

/** Serves each document at its path, whatever the query. */
export function serveDocuments(workspace: Workspace, documents: Record<string, unknown>) {
  return startStub(workspace, ({ url = "" }) => {
    const body = documents[url.replace(/\?.*/, "")];
    return body === undefined ? undefined : { body };
  });
}

/** Passes a stub's request on to `log`. */
export async function relay(log: HttpLog, request: IncomingMessage, body: string): Promise<Reply> {
  const response = await fetch(`${log.url}${request.url}`, {
    method: request.method,
    headers: { authorization: request.headers.authorization ?? "" },
    body: body || undefined,
  });
  return { status: response.status, body: await response.text() };
}

export function keyDocument(...keys: Pick<Key, "id" | "publicPem">[]): object {
  return {
    keys: keys.map(({ id, publicPem }) => ({
      keyid: id,
      alg: "ed25519",
      publicKeyPem: publicPem,
      validFrom: "1970-01-01T00:00:00.000Z",
    })),
  };
}

/** A spelling of a stub's own address that does not count as loopback. */
export function beyondLoopback({ url }: Stub): string {
  return url.replace("127.0.0.1", "0.0.0.0");
}
