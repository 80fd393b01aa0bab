// custody-translog hands out no copy of its leaves, so the demo puts one together from the bundles.
// A wrong leaf would give a root that no tree head has, which `verify --log` checks.

import { readdirSync } from "node:fs";
import { payloadOf } from "../lib/envelope.ts";
import type { Bundle, Receipt } from "../lib/receipts.ts";
import { canonical, sha256 } from "../lib/signing.ts";
import type { Workspace } from "../lib/workspace.ts";

/** Writes a hash-only copy of the log to `file`, and returns its size. */
export function copyLog(workspace: Workspace, file: string): number {
  const leaves: string[] = [];
  for (const name of readdirSync(workspace.path("receipts"))) {
    if (!name.endsWith(".json")) continue;
    const { envelope, inclusion }: Bundle = JSON.parse(workspace.read(`receipts/${name}`));
    leaves[inclusion.leafIndex] = canonical(envelope);
    const { approval } = payloadOf<{ predicate: Receipt }>(envelope).predicate;
    if (approval?.consumedAt && approval.envelope) {
      const id = sha256(payloadOf<{ approvalId: string }>(approval.envelope).approvalId);
      leaves[inclusion.leafIndex - 1] = `agent-custody/spent/v1 ${id.toString("hex")}`;
    }
  }
  const line = (leaf: string) => `{"hash":"${sha256(Uint8Array.of(0), leaf).toString("hex")}"}\n`;
  workspace.write(file, leaves.map(line).join(""));
  return leaves.length;
}
