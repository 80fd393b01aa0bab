// Grants and approvals made with node:crypto alone. It shares no code with the C++, so every
// one that the gateway accepts is a check of the formats by a second implementation.

import { createHash, generateKeyPairSync, randomUUID, sign, verify } from "node:crypto";
import type { Envelope } from "./envelope.ts";

export const GRANT_TYPE = "application/vnd.agent-custody.delegation+json";
export const APPROVAL_TYPE = "application/vnd.agent-custody.approval+json";

export function sha256(...parts: (string | Uint8Array)[]): Buffer {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(part);
  return hash.digest();
}

/** JavaScript lists an object's array-index keys first, which is just the canonical order. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, member: unknown) =>
    member === null || typeof member !== "object" || Array.isArray(member)
      ? member
      : Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))),
  );
}

export function digest(value: unknown): string {
  return sha256(canonical(value)).toString("hex");
}

export function signedBytes({ payloadType, payload }: Envelope): Buffer {
  const body = Buffer.from(payload, "base64");
  const header = `DSSEv1 ${Buffer.byteLength(payloadType)} ${payloadType} ${body.length} `;
  return Buffer.concat([Buffer.from(header), body]);
}

/** A fresh Ed25519 pair. */
export class Key {
  readonly #pair = generateKeyPairSync("ed25519");
  readonly id: string = sha256(
    this.#pair.publicKey.export({ type: "spki", format: "der" }),
  ).toString("hex");

  get publicPem(): string {
    return this.#pair.publicKey.export({ type: "spki", format: "pem" }).toString();
  }

  get privatePem(): string {
    return this.#pair.privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  }

  /** The envelope with this key's signature added. */
  sign(envelope: Envelope): Envelope {
    const sig = sign(null, signedBytes(envelope), this.#pair.privateKey).toString("base64");
    return { ...envelope, signatures: [...envelope.signatures, { keyid: this.id, sig }] };
  }

  signed(envelope: Envelope): boolean {
    return envelope.signatures.some(
      ({ keyid, sig }) =>
        keyid === this.id &&
        verify(null, signedBytes(envelope), this.#pair.publicKey, Buffer.from(sig, "base64")),
    );
  }
}

export function seal(payloadType: string, value: object, signers: readonly Key[]): Envelope {
  const payload = Buffer.from(canonical(value)).toString("base64");
  const unsigned: Envelope = { payloadType, payload, signatures: [] };
  return signers.reduce((envelope, key) => key.sign(envelope), unsigned);
}

export interface Window {
  issuedAt: string;
  expiresAt: string;
}

/** A validity window, given in seconds from now. */
export function window(from: number, to: number): Window {
  const now = Date.now();
  const at = (seconds: number): string => new Date(now + seconds * 1000).toISOString();
  return { issuedAt: at(from), expiresAt: at(to) };
}

export interface GrantTerms extends Window {
  principal: string;
  agent: string;
  scopes: string[];
  agentKey?: string;
  parent?: Envelope;
}

export function signGrant(terms: GrantTerms, key: Key): Envelope {
  return seal(GRANT_TYPE, { version: "0.1", ...terms }, [key]);
}

/** What names a grant in a revocation list. */
export function grantDigest(grant: Envelope): string {
  return sha256(Buffer.from(grant.payload, "base64")).toString("hex");
}

export interface ApprovalTerms extends Window {
  principal: string;
  agent: string;
  tool: string;
  args: Record<string, unknown>;
  fields?: { amount?: string; currency?: string; beneficiary?: string };
  approvalId?: string;
}

export function signApproval(
  { args, fields = {}, ...terms }: ApprovalTerms,
  signers: readonly Key[],
): Envelope {
  const statement = {
    version: "0.1",
    approvalId: randomUUID(),
    argsDigest: digest(args),
    amount: args[fields.amount ?? "amount"],
    currency: args[fields.currency ?? "currency"],
    beneficiary: args[fields.beneficiary ?? "beneficiary"],
    ...terms,
  };
  return seal(APPROVAL_TYPE, statement, signers);
}
