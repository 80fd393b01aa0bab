// The inbox page in front of a service that says whatever a test tells it to.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { TestContext } from "node:test";
import { AGENT, PRINCIPAL } from "../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../examples/lib/envelope.ts";
import { inRepository } from "../../../examples/lib/repository.ts";
import { window } from "../../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../../examples/lib/site.ts";
import type { Detail } from "../../../web/inbox/api.js";
import { mediaType } from "./browser.ts";
import { type Reply, startStub } from "./http.ts";
import { ARGS, emptyWorkspace } from "./site.ts";

/** The key id in a request's `Authorization`. */
function callerOf(authorization = ""): string {
  const login: Envelope = JSON.parse(atob(authorization.replace("Bearer ", "")));
  return login.signatures[0]?.keyid ?? "";
}

function pageFile(path: string): Reply | undefined {
  if (!/^\/((inbox|shared)\/\w+\.\w+)?$/.test(path)) return undefined;
  const file = inRepository("web", path === "/" ? "inbox/index.html" : path);
  const body = readFileSync(file, "utf8").replaceAll("{{SERVICE}}", "");
  return { headers: { "content-type": mediaType(file) }, body };
}

export class ScriptedInbox {
  url = "";
  /** Newest first. A change to one reaches the page at its next poll. */
  readonly requests: Detail[] = [];
  /** Every envelope that the page has sent as a decision. */
  readonly decisions: Envelope[] = [];
  /** Replaces the answer to a decision, which is otherwise the request unchanged. */
  refusal?: Reply;
  /** Replaces every answer of the API. */
  outage?: Reply;
  skewMs = 0;

  static async start(t: TestContext): Promise<ScriptedInbox> {
    const inbox = new ScriptedInbox();
    const stub = await startStub(emptyWorkspace(t), ({ url = "", headers }, body) =>
      url.startsWith("/api/")
        ? (inbox.outage ?? inbox.#answer(url, callerOf(headers.authorization), body))
        : pageFile(url),
    );
    inbox.url = `${stub.url}/`;
    return inbox;
  }

  /** Opens a request for the usual refund, with `changes` laid over it. */
  add(changes: Partial<Detail> = {}): Detail {
    const { issuedAt, expiresAt } = window(0, 3600);
    const request: Detail = {
      requestId: randomBytes(16).toString("hex"),
      status: "pending",
      principal: PRINCIPAL,
      agent: AGENT,
      tool: REFUND,
      fields: REFUND_RULE.fields,
      args: JSON.stringify(ARGS),
      amount: ARGS.amount,
      currency: ARGS.currency,
      requiredApprovers: 2,
      signers: [],
      eligible: [],
      createdAt: issuedAt,
      expiresAt,
      ranBefore: [],
      maxLifetimeSeconds: 900,
      ...changes,
    };
    this.requests.unshift(request);
    return request;
  }

  link({ requestId }: Detail): string {
    return `${this.url}#${requestId}`;
  }

  #answer(url: string, keyid: string, body: string): Reply | undefined {
    const now = new Date(Date.now() + this.skewMs).toISOString();
    const requests = this.requests.map((request) => ({
      ...request,
      eligible: [{ keyid, name: "alice" }, ...request.eligible],
    }));
    const [, , , id] = url.split("/");
    if (id === undefined) return { body: { version: now, now, requests } };
    if (body) this.decisions.push(JSON.parse(body).envelope);
    if (body && this.refusal) return this.refusal;
    const request = requests.find(({ requestId }) => requestId === id);
    return request && { body: { ...request, now } };
  }
}
