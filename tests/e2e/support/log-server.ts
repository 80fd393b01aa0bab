// The log's server on either store, its administration, and a client for one tenant.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import type { Child, Environment } from "../../../examples/lib/child.ts";
import { httpUrlOf, LOG_ID } from "../../../examples/lib/deployment.ts";
import { type Envelope, payloadOf } from "../../../examples/lib/envelope.ts";
import { programPath } from "../../../examples/lib/repository.ts";
import type { Service } from "../../../examples/lib/service.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { HTTP_LOG_FILE, LOG_ENV } from "./http.ts";
import { leafHash, rootOf } from "./merkle.ts";

export const DIR = "--dir=translog";
export const FILE = `--file=${HTTP_LOG_FILE}`;

export const hexLeaf = (text: string) => leafHash(text).toString("hex");
export const hexRoot = (texts: string[]) => rootOf(texts.map(leafHash)).toString("hex");
export const refusal = (status: number, error: string) => ({ status, body: { error } });

export interface Head {
  log?: string;
  treeSize: number;
  rootHash: string;
  timestamp: string;
}

/** The members of the log's answers that tests read. */
interface LogAnswer {
  error: string;
  treeHead: Envelope;
  inclusion: { leafIndex: number; treeSize: number; hashes: string[] };
  leaves: string[];
  checkpoints: { treeSize: number; rootHash: string; signedAt: string; treeHead: Envelope }[];
  entries: AuditEntry[];
  [member: string]: unknown;
}

interface AuditEntry {
  id: number;
  actor: string;
  action: string;
  tenantId: string;
  detail: object;
  previous: string | null;
  hash: string;
}

/** One tenant's prefix, with or without a token. */
export class LogClient {
  readonly url: string;
  readonly token: string | undefined;

  constructor(url: string, token?: string) {
    this.url = url;
    this.token = token;
  }

  with(token?: string): LogClient {
    return new LogClient(this.url, token);
  }

  /** A GET, or with `body` a POST. */
  fetch(route: string, body?: object | string): Promise<Response> {
    return fetch(`${this.url}/${route}`, {
      method: body === undefined ? "GET" : "POST",
      headers: this.token ? { authorization: `Bearer ${this.token}` } : {},
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
  }

  async ask(route: string, body?: object | string) {
    const response = await this.fetch(route, body);
    assert.match(response.headers.get("content-type") ?? "", /^application\/json/);
    return { status: response.status, body: (await response.json()) as LogAnswer };
  }

  /** The answer to a request that must succeed. */
  async ok(route: string, request?: object): Promise<LogAnswer> {
    const { status, body } = await this.ask(route, request);
    assert.equal(status, 200, `${route}: ${body.error}`);
    return body;
  }

  async append(...leaves: string[]): Promise<void> {
    for (const leaf of leaves) await this.ok("append", { leaf });
  }

  async head(): Promise<Head> {
    return payloadOf<Head>((await this.ok("head")).treeHead);
  }
}

export interface LogServer {
  child: Child;
  url: string;
}

/** Starts `agent-custody log`, with keys/log.key unless `flags` names a key. */
export async function startLog(
  workspace: Workspace,
  flags: string[],
  env: Environment = {},
): Promise<LogServer> {
  const key = flags.some((flag) => flag.startsWith("--key=")) ? [] : ["--key=keys/log.key"];
  const child = workspace.spawn(
    { command: programPath("agent-custody"), args: ["log", "--port=0", ...key, ...flags] },
    { ...LOG_ENV, ...env },
  );
  return { child, url: await httpUrlOf({ child }) };
}

/** The first page of the default tenant's, over gRPC. */
export async function checkpointsOf({ rpc }: Service): Promise<Envelope[]> {
  const { treeHeads } = await rpc.call("TranslogService/ListCheckpoints", {});
  return treeHeads.map((head) => JSON.parse(head.toString()));
}

export function admin(workspace: Workspace, ...args: string[]): Promise<string> {
  return workspace.cliOrThrow("log-admin", DIR, ...args);
}

export async function addToken(workspace: Workspace, tenant: string): Promise<string> {
  return (await admin(workspace, "token", "add", tenant, "--label=fleet")).trim();
}

interface Served extends LogServer {
  /** The default tenant, whose log id is LOG_ID, and the tenant `team`, each with its token. */
  main: LogClient;
  team: LogClient;
}

export interface Store {
  name: string;
  /** The file or directory that holds the default tenant's leaves. */
  place: string;
  /** Sets up the tenant `team`, and returns what starts the server, as often as needed. */
  prepare(workspace: Workspace): Promise<(...flags: string[]) => Promise<Served>>;
}

function starter(workspace: Workspace, storeFlags: string[], token: string) {
  return async (...flags: string[]): Promise<Served> => {
    const all = [...storeFlags, `--log-id=${LOG_ID}`, "--token-env=LOG_TOKEN", ...flags];
    const server = await startLog(workspace, all, { TEAM_TOKEN: token });
    return {
      ...server,
      main: new LogClient(server.url, LOG_ENV.LOG_TOKEN),
      team: new LogClient(`${server.url}/t/team`, token),
    };
  };
}

export const FILE_STORE: Store = {
  name: "files",
  place: HTTP_LOG_FILE,
  async prepare(workspace) {
    workspace.write("logs/tenants.json", { team: { file: "team.jsonl", tokenEnv: "TEAM_TOKEN" } });
    const token = randomBytes(32).toString("hex");
    return starter(workspace, [FILE, "--tenants=logs/tenants.json"], token);
  },
};

export const DIR_STORE: Store = {
  name: "a directory",
  place: "translog/tenants/default",
  async prepare(workspace) {
    await admin(workspace, "tenant", "add", "team");
    return starter(workspace, [DIR], await addToken(workspace, "team"));
  },
};
