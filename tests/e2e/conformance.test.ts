import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { pipeline } from "node:stream";
import { test } from "node:test";
import { AGENT_TOKEN } from "../../examples/lib/deployment.ts";
import { startHttpGateway } from "../../examples/lib/http-gateway.ts";
import { LEGACY, MODERN } from "../../examples/lib/mcp-agent.ts";
import { receiptIds } from "../../examples/lib/receipts.ts";
import { inRepository, script } from "../../examples/lib/repository.ts";
import type { Workspace } from "../../examples/lib/workspace.ts";
import { CONFORMANCE_TOOLS } from "./support/conformance-upstream.ts";
import { listen, siteGranting } from "./support/mcp.ts";
import { emptyWorkspace } from "./support/site.ts";

const SUITE = "node_modules/@modelcontextprotocol/conformance/dist/index.js";

function words(text: string, prefix = ""): string[] {
  return text.split(/\s+/).map((word) => prefix + word);
}

const APPLICABLE = [
  ...words("ping caching dns-rebinding-protection json-schema-2020-12 tools-list"),
  ...words("initialize session-lifecycle stateless sse-polling sse-multiple-streams", "server-"),
  ...words("header-validation custom-header-server-validation", "http-"),
  ...words(
    "simple-text image audio embedded-resource mixed-content error with-progress",
    "tools-call-",
  ),
  ...words(
    `basic-elicitation basic-sampling basic-list-roots request-state multiple-input-requests
     multi-round missing-input-response result-type unsupported-methods tampered-state
     capability-check ignore-extra-params validate-input`,
    "input-required-result-",
  ),
];

/** docs/mcp.md has these as a table. */
const NOT_APPLICABLE: [scenarios: string[], why: string][] = [
  [
    [
      ...words("list read-text read-binary templates-read subscribe unsubscribe", "resources-"),
      "sep-2164-resource-not-found",
    ],
    "The gateway offers no resources",
  ],
  [
    [
      ...words("list get-simple get-with-args get-embedded-resource get-with-image", "prompts-"),
      "input-required-result-non-tool-request",
    ],
    "It offers no prompts",
  ],
  [["completion-complete"], "Completion is for prompts and resources"],
  [
    ["logging-set-level", "tools-call-with-logging"],
    "It offers no logging: an upstream's messages would reach the agent with no receipt",
  ],
  [
    words(`tools-call-sampling tools-call-elicitation elicitation-sep1034-defaults
      elicitation-sep1330-enums`),
    "These are requests from the server in mid-call, whose answers no policy would see",
  ],
  [
    words(
      `lifecycle capability-negotiation wire-fields request-state-removal mrtr-input
       request-headers dispatch-and-envelope status-notifications required-task-error
       mrtr-composition`,
      "tasks-",
    ),
    "An extension. A task's result would arrive after its receipt",
  ],
  [
    words("directory enumeration manifest", "sep-2640-skills-"),
    "An extension that is built on resources",
  ],
];

/** The checks of `caching` that ask for prompts and resources, whatever the server offers. */
const CHECKS_NOT_APPLICABLE = ["prompts", "resources", "resources-templates"].map(
  (kind) => `sep-2549-${kind}-list-caching-hints`,
);

interface Check {
  id: string;
  status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  errorMessage?: string;
}

/** The suite's own list of server scenarios, each with the revisions that it is for. */
async function scenariosOfSuite(workspace: Workspace): Promise<Map<string, string[]>> {
  const { stdout } = await workspace.spawn(script(SUITE, "list", "--server")).finish();
  const lines = stdout.matchAll(/^ {2}- (\S+) \[(.*)\]$/gm);
  return new Map(Array.from(lines, ([, name = "", versions = ""]) => [name, versions.split(",")]));
}

/** The suite cannot send a token, so this adds one. All else passes as it is, `Host` included. */
async function startTokenProxy(workspace: Workspace, target: string): Promise<string> {
  const { url } = await listen(workspace, (inbound, response) => {
    const headers = [...inbound.rawHeaders, "authorization", `Bearer ${AGENT_TOKEN}`];
    const outbound = request(target, { method: inbound.method, headers, agent: false });
    outbound.on("response", (answer) => {
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    outbound.on("error", () => response.destroy());
    response.on("close", () => outbound.destroy());
    inbound.pipe(outbound);
  });
  return url;
}

function readChecks(workspace: Workspace, scenario: string): Check[] {
  const directory = readdirSync(workspace.path("results")).find((name) =>
    new RegExp(`^server-${scenario}-\\d{4}-`).test(name),
  );
  assert.ok(directory, `the suite did not run ${scenario}`);
  return JSON.parse(workspace.read(`results/${directory}/checks.json`));
}

test("each scenario of the conformance suite is either run, or documented as not applying", async (t) => {
  assert.deepEqual(
    [...APPLICABLE, ...NOT_APPLICABLE.flatMap(([scenarios]) => scenarios)].sort(),
    [...(await scenariosOfSuite(emptyWorkspace(t))).keys()].sort(),
  );
  const page = readFileSync(inRepository("docs/mcp.md"), "utf8");
  for (const [scenarios, why] of NOT_APPLICABLE) {
    const row = `| ${scenarios.map((name) => `\`${name}\``).join(", ")} | ${why} |`;
    assert.ok(page.includes(row), `docs/mcp.md lacks the row\n${row}`);
  }
  for (const id of CHECKS_NOT_APPLICABLE) assert.ok(page.includes(id), `docs/mcp.md lacks ${id}`);
});

for (const version of [LEGACY, MODERN]) {
  test(`the conformance suite passes through the gateway for ${version}`, async (t) => {
    const site = siteGranting(t, ...Object.keys(CONFORMANCE_TOOLS));
    const gateway = await startHttpGateway(
      site,
      site.config({
        upstream: script("tests/e2e/support/conformance-upstream.ts", version),
        continuations: "*",
        approvals: undefined,
        precommit: undefined,
      }),
    );
    // One run of everything is far quicker than a process for each scenario that applies. Its
    // exit code counts the others too, so the verdicts are read from the results.
    const url = await startTokenProxy(site, gateway.url);
    const flags = [`--url=${url}`, "--suite=all", `--spec-version=${version}`];
    const [scenarios] = await Promise.all([
      scenariosOfSuite(site),
      site.spawn(script(SUITE, "server", ...flags, "--output-dir=results")).finish(),
    ]);
    const applicable = APPLICABLE.filter((name) => scenarios.get(name)?.includes(version));
    assert.ok(applicable.length > 0, `the suite lists no scenario for ${version}`);
    for (const scenario of applicable) {
      await t.test(scenario, () => {
        const checks = readChecks(site, scenario);
        const faults = checks
          .filter(({ status }) => status === "FAILURE" || status === "WARNING")
          .filter(({ id }) => !CHECKS_NOT_APPLICABLE.includes(id));
        assert.deepEqual(
          faults.map(({ id, status, errorMessage }) => `${status} ${id}: ${errorMessage}`),
          [],
        );
        assert.ok(checks.some(({ status }) => status !== "SKIPPED"));
      });
    }
    assert.equal(await gateway.child.stop(), 0);
    await site.assertVerified(receiptIds(site).length);
  });
}
