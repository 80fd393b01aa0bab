// The shipped dashboards and alert rules, against a real Prometheus that scrapes the services.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { AGENT_TOKEN } from "../../examples/lib/deployment.ts";
import { inRepository } from "../../examples/lib/repository.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import type { Workspace } from "../../examples/lib/workspace.ts";
import { Cluster, SERVICES } from "./support/cluster.ts";
import { attachDatabase, sharedServer } from "./support/postgres.ts";
import { ARGS, emptyWorkspace, TestSite } from "./support/site.ts";

const server = await sharedServer();
const RULES = inRepository("deploy/k8s/chart/files/alerts.yaml");
const RULE_TESTS = inRepository("deploy/k8s/alerts_test.yaml");
const DASHBOARDS = inRepository("deploy/k8s/chart/files/dashboards");
/** What Grafana would put in. */
const VARIABLES: Record<string, string> = {
  $namespace: "custody",
  $__range: "1h",
  $__rate_interval: "1m",
};

interface Sample {
  metric: Record<string, string>;
  value: [number, string];
}

interface Panel {
  title: string;
  targets: { expr: string; legendFormat?: string }[];
}

const run = (workspace: Workspace, ...args: string[]) =>
  workspace.spawn({ command: inRepository("tools/prometheus.sh"), args });

async function promtool(workspace: Workspace, args: string[], input = ""): Promise<void> {
  const { code, stdout, stderr } = await run(workspace, "promtool", ...args).finish(input);
  assert.equal(code, 0, stdout + stderr);
}

/** Scrapes with the labels that the chart's ServiceMonitor gives. Returns what runs a query. */
async function startPrometheus(workspace: Workspace, cluster: Cluster) {
  workspace.write("prometheus.json", {
    global: { scrape_interval: "250ms", evaluation_interval: "500ms" },
    rule_files: [RULES],
    scrape_configs: SERVICES.map((kind) => ({
      job_name: `custody-${kind}`,
      static_configs: [
        {
          targets: cluster.running(kind).map(({ metricsUrl }) => new URL(metricsUrl).host),
          labels: { namespace: VARIABLES.$namespace },
        },
      ],
    })),
  });
  const flags = ["--config.file=prometheus.json", "--storage.tsdb.path=tsdb"];
  const child = run(workspace, "prometheus", ...flags, "--web.listen-address=127.0.0.1:0");
  const [, address] = await child.announces(/Listening on.* address=(127\.0\.0\.1:[1-9]\d*)/);
  await child.announces(/ready to receive web requests/);
  return async (query: string): Promise<Sample[]> => {
    const response = await fetch(
      `http://${address}/api/v1/query?${new URLSearchParams({ query })}`,
    );
    const body = (await response.json()) as { error?: string; data: { result: Sample[] } };
    assert.equal(body.error, undefined, query);
    return body.data.result.filter(({ value }) => Number.isFinite(Number(value[1])));
  };
}

/** A call that runs, its replay, one that asks people, one that breaks off, and two verdicts. */
async function makeCalls(site: TestSite, cluster: Cluster, turn: number): Promise<void> {
  const { agent, rpc } = cluster.gateway(turn);
  const args = { ...ARGS, amount: turn + 1 };
  const approval = site.approve(args);
  const { receiptId } = await agent.call(REFUND, args, approval);
  await agent.call(REFUND, args, approval);
  await agent.call(REFUND, ARGS);
  await agent.call("throw", {});
  const genuine = await rpc.call(
    "GatewayService/GetReceipt",
    { receiptId },
    { token: AGENT_TOKEN },
  );
  const hollow = { bundle: jsonBytes({ envelope: {}, treeHead: {}, inclusion: {} }) };
  for (const request of [genuine, hollow]) {
    await cluster.at("verifier", turn).rpc.call("VerifierService/Verify", request);
  }
  await assert.rejects(rpc.call("GatewayService/ListTools", {}));
}

test("the alert rules pass their tests, and each has one and says what to do", async (t) => {
  await promtool(emptyWorkspace(t), ["test", "rules", RULE_TESTS]);
  const alerts = readFileSync(RULES, "utf8").split("- alert: ").slice(1);
  const manual = readFileSync(inRepository("docs/metrics.md"), "utf8");
  assert.ok(alerts.length > 0);
  for (const alert of alerts) {
    const [name] = alert.split("\n");
    assert.match(alert, /severity: \w+\n.*summary: .+\n +action: \S/s, name);
    assert.ok(readFileSync(RULE_TESTS, "utf8").includes(`alertname="${name}"`), name);
    assert.ok(manual.includes(`\`${name}\``), `docs/metrics.md lacks ${name}`);
  }
});

test("a real Prometheus has data for every dashboard query and every alert", async (t) => {
  const site = new TestSite(t);
  await attachDatabase(site, server);
  const cluster = await Cluster.start(site);
  const query = await startPrometheus(site, cluster);
  let turn = 0;
  await until("every replica has been scraped under load", async () => {
    await Promise.all([makeCalls(site, cluster, turn++), sleep(200)]);
    return (
      (await query("count_over_time((up == 1)[1m:250ms]) >= 6")).length === 2 * SERVICES.length
    );
  });

  const panels: Panel[] = readdirSync(DASHBOARDS).flatMap(
    (file) => JSON.parse(readFileSync(`${DASHBOARDS}/${file}`, "utf8")).panels,
  );
  assert.ok(panels.length > 0);
  for (const { title, targets } of panels) {
    for (const { expr, legendFormat = "" } of targets) {
      const [sample] = await query(expr.replace(/\$\w+/g, (name) => VARIABLES[name] ?? name));
      assert.ok(sample, `"${title}" has no data: ${expr}`);
      for (const label of legendFormat.match(/(?<={{)\w+/g) ?? []) {
        assert.ok(sample.metric[label], `"${title}" has no label ${label}`);
      }
    }
  }
  const selectors = readFileSync(RULES, "utf8").match(/custody_\w+({.*?})?/g);
  assert.ok(selectors, "the rules name no metric");
  for (const selector of selectors) {
    assert.notDeepEqual(await query(selector), [], `no series for ${selector}`);
  }
  const firing = async () =>
    (await query('ALERTS{alertstate="firing"}')).map(({ metric }) => metric.alertname).sort();
  await until("the alerts are evaluated", async () => (await firing()).length >= 3);
  assert.deepEqual(await firing(), [
    "CustodyInvalidReceipts",
    "CustodyOutcomeUnknown",
    "CustodyReplayRefused",
  ]);

  const manual = readFileSync(inRepository("docs/metrics.md"), "utf8");
  for (const kind of SERVICES) {
    const text = await (await fetch(cluster.at(kind, 0).metricsUrl)).text();
    await promtool(site, ["check", "metrics"], text);
    for (const name of text.match(/(?<=^# TYPE )\w+/gm) ?? []) {
      assert.ok(manual.includes(`\`${name}\``), `docs/metrics.md lacks ${name}`);
    }
  }
});
