// Reads what a gateway leaves in a workspace's receipts/, without verifying it.

import { readdirSync } from "node:fs";
import { type Envelope, payloadOf } from "./envelope.ts";
import type { ExecutionStatus } from "./messages.ts";
import type { Workspace } from "./workspace.ts";

export interface Bundle {
  envelope: Envelope;
  treeHead: Envelope;
  inclusion: { leafIndex: number; treeSize: number; hashes: string[] };
}

export interface OperationEvidence {
  /** Absent under a private capture rule. */
  id?: string;
  idempotencyKey: string;
  status: "submitted" | "pending" | "unknown" | "confirmed" | "failed";
  originalReceiptId: string;
  budget: { id: string; currency: string; period: string };
  lookupDigest: string;
}

/** The members of a receipt's predicate that are read from TypeScript. */
export interface Receipt {
  receiptId: string;
  timestamp: string;
  issuer: { kind: string; keyid: string; strict?: true };
  agent: { id: string };
  delegation: { envelope: Envelope };
  model: { id: string | null };
  tool: { name: string; upstream?: string };
  request: { args: Record<string, unknown>; argsDigest: string };
  facts: Record<string, { tool: string; args: object; value: unknown }>;
  consumed?: { factIds: string[] };
  policy: {
    decision: "allow" | "deny";
    reasons: string[];
    errors: string[];
    policyDigest: string;
    enforced?: false;
  };
  approval?: {
    status: "approved" | "denied";
    requiredApprovers: number;
    approverKeyids: string[];
    envelope?: Envelope;
    checkedAt: string;
    consumedAt?: string;
  };
  authorization?: Bundle;
  operation?: OperationEvidence;
  reconciliation?: { original: Bundle; lookup: object };
  execution: {
    status: ExecutionStatus;
    reason?: string;
    error?: string;
    result?: Record<string, unknown>;
    upstream?: Record<string, unknown>;
  };
  capture?: { mode: "digest" | "encrypted"; withheld: string[][] };
}

export function receiptFile(id: string): string {
  return `receipts/${id}.json`;
}

export function receiptIds(workspace: Workspace): string[] {
  return readdirSync(workspace.path("receipts"))
    .filter((name) => /^[0-9a-f-]{36}\.json$/.test(name))
    .map((name) => name.slice(0, -".json".length));
}

export function readBundle(workspace: Workspace, id: string): Bundle {
  return JSON.parse(workspace.read(receiptFile(id))) as Bundle;
}

export function readReceipt(workspace: Workspace, id: string): Receipt {
  return payloadOf<{ predicate: Receipt }>(readBundle(workspace, id).envelope).predicate;
}
