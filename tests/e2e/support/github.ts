// Stands in for what the GitHub Action meets: GitHub's servers, and a runner.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Environment } from "../../../examples/lib/child.ts";
import { inRepository } from "../../../examples/lib/repository.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

const REPOSITORY = "customer/shop";
export const ACTION_REPOSITORY = "publisher/custody";
export const BASE = "b".repeat(40);
export const BOT = "github-actions[bot]";
export const JOB_TOKEN = "token-of-the-job";
const PULL_REQUEST = 7;

interface Comment {
  id: number;
  user: { login: string } | null;
  body: string;
}

type Reply = [status: number, body?: object, headers?: OutgoingHttpHeaders];

/** One private repository with one pull request, and the public releases of the action. */
export class GitHub {
  url = "";
  /** The files of the base commit, by path. */
  readonly base = new Map<string, string>();
  /** Release assets, by `<tag>/<name>`. */
  readonly assets = new Map<string, Buffer>();
  readonly comments: Comment[] = [];
  /** The login of each valid token. */
  readonly logins = new Map([[JOB_TOKEN, BOT]]);
  /** Every request so far, as `<method> <path and query>`. */
  readonly requests: string[] = [];
  /** Requests that match are answered with 403. */
  refuse: RegExp | undefined;

  async listen(workspace: Workspace): Promise<void> {
    const server = createServer(async (request, response) => {
      const [status, body = {}, headers] = this.#reply(request, await text(request));
      response.writeHead(status, headers).end(body instanceof Buffer ? body : JSON.stringify(body));
    });
    const port = await listenOnLoopback(server);
    workspace.onClose(() => server.close().closeAllConnections());
    this.url = `http://127.0.0.1:${port}`;
  }

  comment(login: string | null, body: string): Comment {
    const comment = {
      id: 3_000_000_000 + this.comments.length,
      user: login ? { login } : null,
      body,
    };
    this.comments.push(comment);
    return comment;
  }

  count(pattern: RegExp): number {
    return this.requests.filter((request) => pattern.test(request)).length;
  }

  #reply({ method, url = "", headers }: IncomingMessage, sent: string): Reply {
    this.requests.push(`${method} ${url}`);
    if (this.refuse?.test(`${method} ${url}`)) return [403];
    const { pathname, searchParams } = new URL(url, this.url);
    const under = (prefix: string) =>
      pathname.startsWith(prefix) ? decodeURIComponent(pathname.slice(prefix.length)) : "";

    const release = under(`/${ACTION_REPOSITORY}/releases/download/`);
    if (release) return [302, {}, { location: `${this.url}/storage/${release}` }];
    const asset = this.assets.get(under("/storage/"));
    if (asset) return [200, asset];

    const route = under(`/api/repos/${REPOSITORY}/`);
    if (!route) return [404];
    const login = this.logins.get(headers.authorization?.replace(/^Bearer /, "") ?? "");
    if (!login) return [401];
    if (method === "GET" && route.startsWith("contents/")) {
      return searchParams.get("ref") === BASE
        ? this.#contents(route.replace("contents/", ""))
        : [404];
    }
    const isThread = route === `issues/${PULL_REQUEST}/comments`;
    if (method === "GET" && isThread) {
      const size = Math.min(Number(searchParams.get("per_page") ?? 30), 100);
      const page = Number(searchParams.get("page") ?? 1);
      return [200, this.comments.slice((page - 1) * size, page * size)];
    }
    const existing = this.comments.find(({ id }) => route === `issues/comments/${id}`);
    if (!(method === "POST" && isThread) && !(method === "PATCH" && existing)) return [404];
    const { body } = JSON.parse(sent) as { body: string };
    if (body.length > 65_536) return [422];
    return existing ? [200, Object.assign(existing, { body })] : [201, this.comment(login, body)];
  }

  #contents(path: string): Reply {
    const file = this.base.get(path);
    if (file === undefined) {
      return [...this.base.keys()].some((name) => name.startsWith(`${path}/`)) ? [200, []] : [404];
    }
    const content = Buffer.from(file)
      .toString("base64")
      .replace(/.{1,60}/g, "$&\n");
    return [200, { type: "file", encoding: "base64", content }];
  }
}

/** What a runner needs of action.yml, whose layout is regular enough for patterns. */
export function readManifest() {
  const source = readFileSync(inRepository("action.yml"), "utf8");
  const [declarations = "", step = ""] = source.split("\nruns:\n");
  const defaults = new Map<string, string>();
  for (const [, name = "", body = ""] of declarations.matchAll(/^ {2}(\S+):\n((?: {4}.*\n)+)/gm)) {
    defaults.set(name, /^ {4}default: "?(.*?)"?$/m.exec(body)?.[1] ?? "");
  }
  const env = new Map<string, string>();
  for (const [, name = "", value = ""] of step.matchAll(/^ {8}(\w+): (.*)$/gm))
    env.set(name, value);
  const commands = [...step.matchAll(/^ +(?:- )?run: (.*)$/gm)].map(([, command = ""]) => command);
  return { defaults, env, commands };
}

export type Inputs = Record<string, string>;

export interface Run {
  code: number | null;
  /** Both of the step's streams. */
  log: string;
  summary: string;
  /** The lines of the log that a runner would obey. */
  commands: string[];
}

/** Runs action.yml's step on the workspace's checkout/, which has no history at all. */
export class Runner {
  event: object = { pull_request: { number: PULL_REQUEST, base: { sha: BASE } } };
  actionRepository = ACTION_REPOSITORY;
  /** Put ahead of a PATH that has no agent-custody. */
  path: string[] = [inRepository("out", "bin")];
  readonly #workspace: Workspace;
  readonly #github: GitHub;

  constructor(workspace: Workspace, github: GitHub) {
    this.#workspace = workspace;
    this.#github = github;
    cpSync(inRepository("action"), workspace.path("the action/action"), { recursive: true });
    for (const name of ["checkout", "temp"]) mkdirSync(workspace.path(name), { recursive: true });
  }

  async run(inputs: Inputs): Promise<Run> {
    const workspace = this.#workspace;
    workspace.write("event.json", this.event);
    workspace.write("summary.md", "");
    const system = (process.env.PATH ?? "")
      .split(":")
      .filter((directory) => !existsSync(join(directory, "agent-custody")));
    const env: Environment = {
      PATH: [...this.path, ...system].join(":"),
      GITHUB_ACTION_PATH: workspace.path("the action"),
      GITHUB_API_URL: `${this.#github.url}/api`,
      GITHUB_EVENT_PATH: workspace.path("event.json"),
      GITHUB_REPOSITORY: REPOSITORY,
      GITHUB_SERVER_URL: this.#github.url,
      GITHUB_STEP_SUMMARY: workspace.path("summary.md"),
      GITHUB_WORKSPACE: workspace.path("checkout"),
      RUNNER_TEMP: workspace.path("temp"),
      RUNNER_TOOL_CACHE: workspace.path("tool-cache"),
      ...this.#stepEnvironment(inputs),
    };
    const settings = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const shell = ["/bin/bash", "-eo", "pipefail", "-c", readManifest().commands.join("\n")];
    const args = ["--ignore-environment", "--chdir=checkout", ...settings, ...shell];
    const { code, stdout, stderr } = await workspace.spawn({ command: "env", args }).finish();
    assert.deepEqual(readdirSync(workspace.path("temp")), []);
    const log = stdout + stderr;
    const commands = log.split(/[\r\n]/).filter((line) => /^\s*::|##\[/.test(line));
    return { code, log, summary: workspace.read("summary.md"), commands };
  }

  #stepEnvironment(inputs: Inputs): Environment {
    const { defaults, env } = readManifest();
    const context = new Map([
      ["github.token", JOB_TOKEN],
      ["github.action_repository", this.actionRepository],
    ]);
    const evaluate = (value: string) =>
      value.replace(
        /\$\{\{ (\S+) \}\}/g,
        (_, name: string) => context.get(name) ?? assert.fail(`action.yml uses ${name}`),
      );
    for (const name of Object.keys(inputs)) assert.ok(defaults.has(name), `no input ${name}`);
    for (const [name, value] of defaults) {
      context.set(`inputs.${name}`, inputs[name] ?? evaluate(value));
    }
    return Object.fromEntries([...env].map(([name, value]) => [name, evaluate(value)]));
  }
}
