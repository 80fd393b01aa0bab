// What an operator and two approvers do in the demo, all of it with the real CLI.

import { copyFileSync } from "node:fs";
import {
  AGENT,
  approvalsConfig,
  type Config,
  GATEWAY_FILES,
  KEY_NAMES,
  PRINCIPAL,
} from "../lib/deployment.ts";
import { inRepository, script } from "../lib/repository.ts";
import type { Workspace } from "../lib/workspace.ts";

export const REFUND_TOOL = "stripe.refund";
export const LEDGER = "ledger.jsonl";

/** Writes the keys, the grant and the policy, and returns the gateway's config. */
export async function setUp(workspace: Workspace): Promise<Config> {
  for (const name of KEY_NAMES)
    await workspace.cliOrThrow("keygen", "--dir=keys", `--name=${name}`);
  await workspace.cliOrThrow(
    "grant",
    "--key=keys/principal.key",
    `--principal=${PRINCIPAL}`,
    `--agent=${AGENT}`,
    `--scopes=customer.lookup,${REFUND_TOOL}`,
    "--out=grant.json",
  );
  copyFileSync(inRepository("examples/payments/policy.cedar"), workspace.path("policy.cedar"));
  return {
    ...GATEWAY_FILES,
    upstream: script("examples/payments/server.ts", LEDGER),
    facts: [
      {
        name: "customer",
        tool: "customer.lookup",
        args: { customer_id: "$args.customer_id" },
        forTools: [REFUND_TOOL],
      },
    ],
    precommit: [REFUND_TOOL],
    log: { tokenEnv: "LOG_TOKEN" },
    approvals: {
      ...approvalsConfig([
        { tool: REFUND_TOOL, minApprovers: 2, fields: { beneficiary: "customer_id" } },
      ]),
      requests: { dir: "approval-requests" },
    },
  };
}

/** Decides a request as the holder of keys/<person>.key, who finds the service in gateway.json. */
export async function decide(
  workspace: Workspace,
  person: "approver" | "second-approver",
  ...command: string[]
): Promise<void> {
  const flags = ["--config=gateway.json", `--key=keys/${person}.key`];
  await workspace.cliOrThrow("approvals", ...command, ...flags);
}

/** Signs the call that `refusal` records as the first approver, and returns the approval. */
export async function approve(
  workspace: Workspace,
  refusal: string,
  file: string,
  ttlSeconds: number,
): Promise<string> {
  await workspace.cliOrThrow(
    "approve",
    "--key=keys/approver.key",
    `--receipt=${refusal}`,
    `--ttl-minutes=${ttlSeconds / 60}`,
    `--out=${file}`,
    "--yes",
  );
  return workspace.read(file);
}

/** Adds the second approver's signature to the approval in `file`, and returns it. */
export async function countersign(
  workspace: Workspace,
  refusal: string,
  file: string,
): Promise<string> {
  await workspace.cliOrThrow(
    "countersign",
    file,
    "--key=keys/second-approver.key",
    `--receipt=${refusal}`,
    "--yes",
  );
  return workspace.read(file);
}
