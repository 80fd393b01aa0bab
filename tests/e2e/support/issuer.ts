// An issuer who holds a site's real keys and signs whatever a test asks for. Left alone, its
// receipts are honest.

import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { AGENT, PRINCIPAL } from "../../../examples/lib/deployment.ts";
import type { Envelope } from "../../../examples/lib/envelope.ts";
import { type Bundle, receiptFile } from "../../../examples/lib/receipts.ts";
import { canonical, digest, type Key, seal, sha256 } from "../../../examples/lib/signing.ts";
import type { Site } from "../../../examples/lib/site.ts";
import { saltedDigest, setAt, type Tree, valueAt } from "./capture.ts";
import { auditPath, leafHash, rootOf } from "./merkle.ts";
import { ARGS } from "./site.ts";

export const STATEMENT_TYPE = "application/vnd.in-toto+json";
const HEAD_TYPE = "application/vnd.agent-custody.treehead+json";
const UPSTREAM_TYPE = "application/vnd.agent-custody.upstream+json";
const RECEIPT = "https://agent-custody.dev/receipt/v0.2";
const AUTHORIZATION = "https://agent-custody.dev/authorization/v0.1";
const DIGEST_OF: Record<string, string> = {
  "request.args": "request.argsDigest",
  "execution.result": "execution.resultDigest",
};

export const SECRETS = { WEBHOOK_SECRET: "whsec_for_tests" };

export function textOf(text: string): object {
  return { content: [{ type: "text", text }] };
}

export function signHead(leaves: Buffer[], key: Key, changes: object = {}): Envelope {
  const head = {
    treeSize: leaves.length,
    rootHash: rootOf(leaves).toString("hex"),
    timestamp: new Date().toISOString(),
  };
  return seal(HEAD_TYPE, { ...head, ...changes }, [key]);
}

/** A predicate in the making. Paths are dotted. */
export class Draft {
  readonly predicate: Tree;
  /** Opens everything that `withhold` and `split` hid. */
  readonly disclosure: Tree;
  readonly id: string = randomUUID();

  constructor(predicate: Tree) {
    this.predicate = { ...structuredClone(predicate), receiptId: this.id };
    this.disclosure = { receiptId: this.id };
  }

  get(path: string): unknown {
    return valueAt(this.predicate, path);
  }

  /** Also keeps the digest of the arguments or the result true. */
  set(path: string, value: unknown): this {
    setAt(this.predicate, path, structuredClone(value));
    const digestPath = DIGEST_OF[path];
    return digestPath ? this.set(digestPath, digest(value)) : this;
  }

  withhold(path: string, value: unknown = this.get(path), salt: Buffer = randomBytes(16)): this {
    setAt(this.disclosure, path, { $custody: "disclosed", salt: salt.toString("hex"), value });
    const withheld = [...((this.get("capture.withheld") ?? []) as string[][]), path.split(".")];
    this.set("capture", { mode: "digest", withheld });
    return this.set(path, { $custody: "withheld", sha256: saltedDigest(value, salt) });
  }

  /** Withholds the fields at `path` that are not in `clear`, or pretends that they are `rest`. */
  split(path: string, clear: string[] = [], rest?: unknown): this {
    const whole = this.get(path) as Tree;
    const fields = (shown: boolean) =>
      Object.fromEntries(Object.entries(whole).filter(([key]) => clear.includes(key) === shown));
    const salt = randomBytes(16);
    this.set(path, fields(true)).withhold(`${path}.$rest`, rest ?? fields(false), salt);
    const digestPath = DIGEST_OF[path];
    return digestPath ? this.set(digestPath, saltedDigest(whole, sha256(salt))) : this;
  }

  /** Withholds all of the arguments and the result. */
  conceal(): this {
    return this.split("request.args").split("execution.result");
  }

  withFact(args: object, value: unknown): this {
    const fact = { tool: "lookup", args, value, resultDigest: digest(value) };
    return this.set("facts.record", { ...fact, provenance: "observed" });
  }

  /** Adds an upstream's signature over the result as it stands. */
  attestedBy(key: Key): this {
    const content = { content: this.get("execution.result.content"), isError: false };
    const claim = {
      receiptId: this.id,
      tool: this.get("tool.name"),
      contentDigest: digest(content),
    };
    return this.set("execution.upstream", { envelope: seal(UPSTREAM_TYPE, claim, [key]) });
  }

  /** Adds a provider's delivery of `body`, signed with the secret in SECRETS. */
  delivered(provider: "stripe-webhook" | "github-delivery", body: object, bind: string): this {
    const rawBody = JSON.stringify(body);
    const time = Math.floor(Date.now() / 1000);
    const mac = (text: string) =>
      createHmac("sha256", SECRETS.WEBHOOK_SECRET).update(text).digest("hex");
    const signature =
      provider === "stripe-webhook"
        ? `t=${time},v1=${mac(`${time}.${rawBody}`)}`
        : `sha256=${mac(rawBody)}`;
    return this.set("execution.upstream", { provider, rawBody, signature, bind });
  }

  statement(predicateType: string = RECEIPT): Tree {
    const name = `tool-call:${this.get("tool.name")}:${this.get("receiptId")}`;
    return {
      _type: "https://in-toto.io/Statement/v1",
      subject: [{ name, digest: { sha256: this.get("request.argsDigest") } }],
      predicateType,
      predicate: this.predicate,
    };
  }
}

export class Issuer {
  readonly leaves: Buffer[] = [];
  readonly #site: Site;
  readonly #key: Key;

  constructor(site: Site, key: Key = site.keys.gateway) {
    this.#site = site;
    this.#key = key;
  }

  /** The receipt of a call of `echo` that ran. */
  draft(kind: "gateway" | "sdk" = "gateway"): Draft {
    const gateway = kind === "gateway";
    const [attested, observed] = gateway ? ["attested", "observed"] : ["claimed", "claimed"];
    const policy = {
      decision: "allow",
      reasons: ["policy0"],
      errors: [],
      policyDigest: digest(""),
    };
    const draft = new Draft({
      timestamp: new Date().toISOString(),
      issuer: { kind, keyid: this.#key.id, version: "0.1.0" },
      principal: { id: PRINCIPAL, provenance: attested },
      agent: { id: AGENT, provenance: attested },
      session: { id: null, toolUseId: null, provenance: "claimed" },
      model: { id: null, provenance: "claimed" },
      tool: { name: "echo", provenance: observed },
      request: { provenance: "claimed" },
      facts: {},
      policy: { ...policy, provenance: observed },
      execution: { status: "executed", provenance: observed },
    });
    if (gateway) {
      draft.set("principal.keyid", this.#site.keys.principal.id);
      draft.set("delegation", { envelope: this.#site.grant, provenance: attested });
    }
    return draft.set("request.args", ARGS).set("execution.result", textOf("done"));
  }

  /** The receipt that settles a payment as confirmed. `edit` changes the payment's authorization. */
  reconciliation(providerStatus: string, edit: (original: Draft) => unknown = () => {}): Draft {
    const idempotencyKey = digest("an operation");
    const lookup = {
      tool: "lookup",
      args: { key: idempotencyKey },
      statusPath: "status",
      identityPath: "key",
      confirmed: ["paid"],
      failed: ["declined"],
    };
    const original = this.draft();
    for (const part of ["session", "model", "execution"]) original.set(part, undefined);
    const operation = {
      originalReceiptId: original.id,
      idempotencyKey,
      lookupDigest: digest(lookup),
      budget: { id: "refunds", currency: "GBP", period: "2026-01-01" },
      provenance: "observed",
    };
    edit(original.set("operation", { ...operation, status: "submitted" }));
    const record = JSON.stringify({ status: providerStatus, key: idempotencyKey });
    return this.draft()
      .set("operation", { ...operation, status: "confirmed" })
      .set("reconciliation", {
        lookup,
        original: this.log(this.sign(original.statement(AUTHORIZATION))),
      })
      .set("request.args", lookup.args)
      .set("execution.result", textOf(record));
  }

  /** The authorization that would have come before `draft`, with `edit` applied. */
  authorize(draft: Draft, edit: (authorization: Draft) => unknown = () => {}): Draft {
    const { session, model, execution, ...shared } = draft.predicate;
    const authorization = new Draft(shared).set("receiptId", draft.id);
    edit(authorization);
    return draft.set("authorization", this.log(this.sign(authorization.statement(AUTHORIZATION))));
  }

  /** Signs a statement, or exactly the given bytes. */
  sign(statement: Tree | Buffer): Envelope {
    const bytes = Buffer.isBuffer(statement) ? statement : Buffer.from(canonical(statement));
    const payload = bytes.toString("base64");
    return this.#key.sign({ payloadType: STATEMENT_TYPE, payload, signatures: [] });
  }

  log(envelope: Envelope, headChanges: object = {}): Bundle {
    const leafIndex = this.leaves.push(leafHash(canonical(envelope))) - 1;
    const hashes = auditPath(leafIndex, this.leaves).map((hash) => hash.toString("hex"));
    return {
      envelope,
      treeHead: signHead(this.leaves, this.#key, headChanges),
      inclusion: { leafIndex, treeSize: this.leaves.length, hashes },
    };
  }

  /** Signs, logs and files a receipt. Returns the file's name. */
  issue(draft: Draft, statement: Tree | Buffer = draft.statement()): string {
    this.#site.write(receiptFile(draft.id), this.log(this.sign(statement)));
    return receiptFile(draft.id);
  }
}
