import assert from "node:assert/strict";
import type { Environment } from "../../../examples/lib/child.ts";
import type { Report, VerifyResponse } from "../../../examples/lib/messages.ts";
import { programPath } from "../../../examples/lib/repository.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";

/** Runs `verify --json`, and asserts that the exit code is the report's verdict. */
export async function verifyJson(
  workspace: Workspace,
  file: string,
  flags: readonly string[],
  env?: Environment,
): Promise<Report> {
  const args = ["verify", file, "--json", ...flags];
  const { code, stdout, stderr } = await workspace
    .spawn({ command: programPath("agent-custody"), args }, env)
    .finish();
  assert.notEqual(stdout, "", stderr);
  const report: Report = JSON.parse(stdout);
  assert.equal(code, report.ok ? 0 : 1);
  return report;
}

export function failedNames({ checks }: Report): string[] {
  return checks.filter((check) => !check.ok).map((check) => check.name);
}

/** Asserts that custody-verifier said everything that the CLI did, and nothing else. */
export function assertSameReport(online: VerifyResponse, offline: Report): void {
  const checks = offline.checks.map(({ outcome, ...check }) => {
    assert.equal(check.ok, outcome !== "failed");
    return { detail: "", ...check, committed: outcome === "committed" };
  });
  const statement = online.statement.length > 0 ? JSON.parse(online.statement.toString()) : null;
  assert.deepEqual({ ...online, statement }, { ...offline, checks });
}
