import type { Environment } from "./child.ts";
import {
  AGENT,
  approvalsConfig,
  type Config,
  GATEWAY_FILES,
  KEY_NAMES,
  PRINCIPAL,
} from "./deployment.ts";
import type { Envelope } from "./envelope.ts";
import { type CommandLine, programPath } from "./repository.ts";
import {
  type ApprovalTerms,
  type GrantTerms,
  Key,
  signApproval,
  signGrant,
  window,
} from "./signing.ts";
import { StdioAgent } from "./stdio-agent.ts";
import { Workspace } from "./workspace.ts";

/** The one tool that a site's config protects: two approvers, and a logged authorization. */
export const REFUND = "refund";
export const REFUND_RULE = {
  tool: REFUND,
  minApprovers: 2,
  fields: { beneficiary: "customer_id" },
} as const;

type Keys = Record<(typeof KEY_NAMES)[number], Key>;

/** A workspace with keys, a grant for `tools`, and a policy that permits everything. */
export class Site extends Workspace {
  readonly keys: Keys = Object.fromEntries(KEY_NAMES.map((name) => [name, new Key()])) as Keys;
  /** What grant.json holds. */
  readonly grant: Envelope;
  readonly #upstream: CommandLine;
  readonly #tools: string[];

  constructor(directory: string, upstream: CommandLine, tools: readonly string[]) {
    super(directory);
    this.#upstream = upstream;
    this.#tools = [...tools];
    for (const [name, key] of Object.entries(this.keys)) this.writeKey(name, key);
    this.grant = this.signGrant();
    this.write("grant.json", this.grant);
    this.write("policy.cedar", "permit (principal, action, resource);\n");
  }

  writeKey(name: string, key: Key): void {
    this.write(`keys/${name}.key`, key.privatePem);
    this.write(`keys/${name}.pub`, key.publicPem);
  }

  /** A gateway.json with approvals and log embedded, and `changes` laid over its top level. */
  config(changes: Config = {}): Config {
    return {
      ...GATEWAY_FILES,
      upstream: this.#upstream,
      grantFile: "grant.json",
      logFile: "log.jsonl",
      precommit: [REFUND],
      approvals: approvalsConfig([REFUND_RULE]),
      ...changes,
    };
  }

  signGrant(changes: Partial<GrantTerms> = {}, key: Key = this.keys.principal): Envelope {
    const terms = { principal: PRINCIPAL, agent: AGENT, scopes: this.#tools, ...window(-60, 3600) };
    return signGrant({ ...terms, ...changes }, key);
  }

  /** An approval that, unless changed, lets a refund with `args` run. */
  approve(
    args: Record<string, unknown>,
    changes: Partial<ApprovalTerms> = {},
    signers: Key[] = [this.keys.approver, this.keys["second-approver"]],
  ): Envelope {
    const call = { principal: PRINCIPAL, agent: AGENT, tool: REFUND, args };
    return signApproval(
      { ...call, fields: REFUND_RULE.fields, ...window(-1, 600), ...changes },
      signers,
    );
  }

  /** Starts `agent-custody gateway` on `config(changes)`, and connects to it. */
  serveStdio(changes: Config = {}, env?: Environment, version?: string): Promise<StdioAgent> {
    this.write("gateway.json", this.config(changes));
    const args = ["gateway", "--config", this.path("gateway.json")];
    const child = this.spawn({ command: programPath("agent-custody"), args }, env);
    return StdioAgent.connect(child, version);
  }
}
