import assert from "node:assert/strict";
import type { Workspace } from "../../../examples/lib/workspace.ts";

interface Finding {
  severity: "pending" | "damage";
  kind: string;
  receiptId?: string;
  detail: string;
}

export interface FsckReport {
  ok: boolean;
  counts: Record<"receipts" | "authorizations" | "leaves" | "markers" | "journals", number>;
  findings: Finding[];
}

export function damageIn({ findings }: FsckReport): Finding[] {
  return findings.filter(({ severity }) => severity === "damage");
}

/** Runs `fsck --json` on gateway.json, and asserts that the exit code is the report's verdict. */
export async function fsck(workspace: Workspace, ...flags: string[]): Promise<FsckReport> {
  const command = ["fsck", "--config=gateway.json", "--json", ...flags];
  const { code, stdout, stderr } = await workspace.cli(...command);
  assert.ok(stdout.includes('"findings"'), `fsck gave no report: ${stdout}${stderr}`);
  const report: FsckReport = JSON.parse(stdout);
  assert.equal(report.ok, report.findings.length === 0);
  assert.equal(code, report.ok ? 0 : damageIn(report).length > 0 ? 1 : 3);
  return report;
}
