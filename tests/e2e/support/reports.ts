import assert from "node:assert/strict";
import type { MethodDefinition } from "@grpc/grpc-js";
import type { Environment } from "../../../examples/lib/child.ts";
import type { Check, Report, VerifyResponse } from "../../../examples/lib/messages.ts";
import { type RpcClient, serviceDefinition } from "../../../examples/lib/rpc.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";

/** Runs `verify --json`, and asserts that the exit code is the report's verdict. */
export async function verifyJson(
  workspace: Workspace,
  file: string,
  flags: readonly string[],
  env: Environment = {},
): Promise<Report> {
  const { code, stdout, stderr } = await workspace.cliWith(env, "verify", file, "--json", ...flags);
  const report: Report = JSON.parse(stdout);
  assert.ok(report.checks, stderr);
  assert.equal(code, report.ok ? 0 : 1);
  return report;
}

export function failedNames({ checks }: { checks: Check[] }): string[] {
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

export function committedNames({ checks }: Report): string[] {
  return checks.filter((check) => check.outcome === "committed").map((check) => check.name);
}

export function outcomeOf({ checks }: Report, name: string): string | undefined {
  return checks.find((check) => check.name === name)?.outcome;
}

interface StreamAnswer {
  verdict: VerifyResponse | null;
  error: string;
}

/** Sends all of `requests` down one VerifyStream, and returns what came back. */
export function verifyStream(
  rpc: RpcClient,
  requests: { bundle: Buffer; disclosure?: Buffer }[],
): Promise<StreamAnswer[]> {
  const { path, requestSerialize, responseDeserialize } = serviceDefinition("VerifierService")
    .VerifyStream as MethodDefinition<object, StreamAnswer>;
  const stream = rpc.channel.makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
  for (const request of requests) stream.write(request);
  stream.end();
  return stream.toArray();
}
