// Every way of altering one field of a receipt, by an issuer who then covers its tracks: it works
// out the digests again, makes the authorization agree, and signs and logs the result.

import { type Envelope, payloadOf } from "../../../examples/lib/envelope.ts";
import type { Bundle } from "../../../examples/lib/receipts.ts";
import { canonical, digest, sha256 } from "../../../examples/lib/signing.ts";
import type { Site } from "../../../examples/lib/site.ts";
import { setAt, type Tree, valueAt } from "./capture.ts";
import { Issuer, STATEMENT_TYPE, textOf } from "./issuer.ts";

interface Mutant {
  /** Dotted. `predicate` and `envelope.payload` are left out on the way into a statement. */
  field: string;
  /** `remove`, `retype`, `change`, `lower`, `add`, `=VALUE` from CHOICES, or `+NAME` from OPTIONAL. */
  how: string;
  value: unknown;
}

const CHOICES = [
  ["executed", "failed", "error", "denied", "withheld"],
  ["submitted", "pending", "unknown", "confirmed", "failed"],
  ["approved", "denied"],
  ["allow", "deny"],
  ["gateway", "sdk"],
  ["digest", "encrypted"],
  ["attested", "observed", "claimed"],
  ["stripe-webhook", "github-delivery"],
];

/** Members that mean something, for a part that lacks them. */
const OPTIONAL: Record<string, Tree> = {
  issuer: { strict: true },
  policy: { enforced: false },
  approval: { reason: "no", consumedAt: "2026-01-01T00:00:00.000Z" },
  execution: { reason: "no", result: textOf("done") },
  result: { isError: true },
};

/** What an authorization has in common with its receipt. */
const SHARED = `receiptId timestamp issuer principal agent delegation tool request facts consumed
  policy approval.envelope approval.requiredApprovers approval.fields operation.id
  operation.idempotencyKey operation.lookupDigest operation.budget`.split(/\s+/);

function isTree(value: unknown): value is Tree {
  return typeof value === "object" && value !== null;
}

/** Another value of the same form, so that no check of syntax is what catches it. */
function changed(value: unknown): unknown {
  if (typeof value === "number") return value + 1;
  if (typeof value === "boolean") return !value;
  if (typeof value !== "string") return "text";
  if (/^\d{4}-.*Z$/.test(value)) return new Date(Date.parse(value) + 60_000).toISOString();
  if (/^[A-Z]{3}$/.test(value)) return "XTS";
  return (value.startsWith("1") ? "2" : "1") + value.slice(1);
}

function* alterations(value: unknown, key: string): Generator<[how: string, value: unknown]> {
  yield ["retype", typeof value === "number" ? `${value}` : 7];
  if (Array.isArray(value)) {
    yield ["add", [...value, value.at(-1) ?? "text"]];
  } else if (isTree(value)) {
    yield ["add", { ...value, extra: "text" }];
    for (const [name, member] of Object.entries(OPTIONAL[key] ?? {})) {
      if (!(name in value)) yield [`+${name}`, { ...value, [name]: member }];
    }
  } else {
    yield ["change", changed(value)];
    if (typeof value === "number") yield ["lower", value - 1];
    const choices = new Set(CHOICES.filter((set) => set.includes(`${value}`)).flat());
    for (const choice of choices) if (choice !== value) yield [`=${choice}`, choice];
  }
}

function replaced(parent: Tree, key: string, value: unknown): unknown {
  const entries = Object.entries({ ...parent, [key]: value }).filter(([, v]) => v !== undefined);
  return Array.isArray(parent) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

export class Mutator {
  readonly #site: Site;

  constructor(site: Site) {
    this.#site = site;
  }

  /** The mutants of a bundle, and of all that it embeds. */
  *of(bundle: Bundle): Generator<Mutant> {
    for (const mutant of this.#mutants(bundle, "")) {
      const field = mutant.field.replaceAll("envelope.payload.predicate.", "");
      yield { ...mutant, field: field || "bundle" };
    }
  }

  /** The same receipt, after all that is done to a mutant but the mutation. */
  control(bundle: Bundle): Bundle {
    return this.#reissue(bundle, this.#covered(payloadOf(bundle.envelope), ""));
  }

  *#mutants(node: unknown, key: string): Generator<Mutant> {
    for (const [how, value] of alterations(node, key)) yield { field: "", how, value };
    if (!isTree(node)) return;
    for (const [name, member] of Object.entries(node)) {
      yield { field: name, how: "remove", value: replaced(node, name, undefined) };
      const inside =
        name === "payload"
          ? this.#payloadMutants(node as unknown as Envelope)
          : this.#mutants(member, name);
      for (const { field, how, value } of inside) {
        let whole = name === "payload" ? value : replaced(node, name, value);
        if (name === "envelope" && "inclusion" in node) {
          whole = this.#log(node as unknown as Bundle, value as Envelope);
        }
        yield { field: field ? `${name}.${field}` : name, how, value: whole };
      }
    }
  }

  /** The issuer signs its own envelopes again. Those of others keep their signatures. */
  *#payloadMutants(envelope: Envelope): Generator<Mutant> {
    const { gateway } = this.#site.keys;
    const own = envelope.signatures[0]?.keyid === gateway.id;
    for (const { field, how, value } of this.#mutants(payloadOf(envelope), "")) {
      const content = envelope.payloadType === STATEMENT_TYPE ? this.#covered(value, field) : value;
      const next = { ...envelope, payload: Buffer.from(canonical(content)).toString("base64") };
      yield { field, how, value: own ? gateway.sign({ ...next, signatures: [] }) : next };
    }
  }

  /** Brings what follows from `field` into line with it. */
  #covered(mutated: unknown, field: string): unknown {
    const statement = structuredClone(mutated) as Tree;
    const { predicate } = statement;
    if (!isTree(predicate) || !/^(predicate|$)/.test(field)) return statement;
    for (const path of ["request.args", "execution.result"]) {
      const value = valueAt(predicate, path);
      const isDigest = field === `predicate.${path}Digest`;
      if (value === undefined || isDigest || canonical(value).includes("$custody")) continue;
      setAt(predicate, `${path}Digest`, digest(value));
    }
    const name = `tool-call:${valueAt(predicate, "tool.name")}:${predicate.receiptId}`;
    statement.subject = [{ name, digest: { sha256: valueAt(predicate, "request.argsDigest") } }];

    const authorization = predicate.authorization as Bundle | undefined;
    if (authorization && !field.startsWith("predicate.authorization")) {
      const before = payloadOf<{ predicate: Tree; subject: unknown }>(authorization.envelope);
      before.subject = statement.subject;
      for (const path of SHARED) {
        if (valueAt(before.predicate, path) !== undefined) {
          setAt(before.predicate, path, valueAt(predicate, path));
        }
      }
      predicate.authorization = this.#reissue(authorization, before);
    }
    return statement;
  }

  #reissue(bundle: Bundle, statement: unknown): Bundle {
    return this.#log(bundle, new Issuer(this.#site).sign(statement as Tree));
  }

  /** Puts the envelope where the bundle's was, in a log that the issuer makes up. */
  #log({ inclusion }: Bundle, envelope: Envelope): Bundle {
    const issuer = new Issuer(this.#site);
    issuer.leaves.push(...Array(inclusion.leafIndex).fill(sha256("an earlier leaf")));
    return issuer.log(envelope);
  }
}
