// Plants a marker in every part of a call that a capture rule withholds, and searches all that
// the programs wrote. A new store belongs in STORES.

import assert from "node:assert/strict";
import { test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import { textResult } from "../../examples/lib/bare-server.ts";
import type { Environment } from "../../examples/lib/child.ts";
import {
  AGENT_TOKEN,
  approvalsConfig,
  type Config,
  LOG_ID,
  remoteLog,
  startApprovals,
  startGateway,
  startTranslog,
  TRUST_WITH_LOG,
} from "../../examples/lib/deployment.ts";
import type { ExecutionStatus } from "../../examples/lib/messages.ts";
import { readReceipt, receiptFile, receiptIds } from "../../examples/lib/receipts.ts";
import type { RpcClient } from "../../examples/lib/rpc.ts";
import { digest } from "../../examples/lib/signing.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import {
  CAPTURE_ENV,
  capturing,
  MODES,
  type Mode,
  saltedDigest,
  saltsFile,
  valueAt,
  WITH_CAPTURE_KEY,
  withheldPaths,
} from "./support/capture.ts";
import { HTTP_LOG_FILE, httpLogConfig, LOG_ENV, startHttpLog } from "./support/http.ts";
import { addToken, admin, DIR, startLog } from "./support/log-server.ts";
import { diagnosticsOf, filesOf, findMarkers, type Speaker } from "./support/markers.ts";
import { DATABASE, STORES as OPERATION_STORES, PaymentSite, payment } from "./support/payments.ts";
import { startRelay } from "./support/proxies.ts";
import { failedNames, verifyJson } from "./support/reports.ts";
import {
  BOTH,
  REQUESTS_DIR,
  requestsConfig,
  Terminal,
  waitingId,
  withRequests,
} from "./support/requests.ts";
import { TestSite, TRUST_WITH_LOG_FILE } from "./support/site.ts";

const PLANTED = {
  argument: "MARKER.argument",
  argumentName: "MARKER.name.of.argument",
  result: "MARKER.result",
  structured: "MARKER.structured",
  resultMeta: "MARKER.meta.of.result",
  factId: "MARKER.id.of.fact",
  delivery: "MARKER.delivery",
  deliveryExtra: "MARKER.extra.of.delivery",
  failure: "MARKER.failure",
  toolError: "MARKER.error.of.tool",
  policyError: "MARKER.error.of.policy",
  fact: "MARKER.fact",
  factError: "MARKER.error.of.fact",
  model: "MARKER.model",
  unknownTool: "MARKER.unknown.tool",
  beneficiary: "MARKER.beneficiary",
  otherBeneficiary: "MARKER.other.beneficiary",
  duplicateKey: "MARKER.duplicate.key",
};

const REFUND_ARGS = {
  customer_id: PLANTED.beneficiary,
  amount: 2500,
  currency: "GBP",
  account: PLANTED.fact,
};

const RESULT = textResult(PLANTED.result, {
  structuredContent: { value: PLANTED.structured },
  _meta: {
    note: PLANTED.resultMeta,
    "agent-custody/facts": [PLANTED.factId],
    "agent-custody/upstream-signature": {
      provider: "github-delivery",
      ...{ rawBody: PLANTED.delivery, signature: PLANTED.delivery, bind: PLANTED.delivery },
      deliveryId: PLANTED.delivery,
      extra: PLANTED.deliveryExtra,
    },
  },
});

/** An unsalted digest would confirm a guess, so those are secrets too. */
const MARKERS = [...Object.values(PLANTED), digest(REFUND_ARGS), digest(JSON.parse(RESULT))];

const ENV = { ...CAPTURE_ENV, ...LOG_ENV };
/** The upstream's own record, which is meant to hold real values. */
const NOT_OURS = ["calls.jsonl"];

const FACTS = [
  { name: "account", tool: "lookup", args: { id: "$args.account" }, forTools: [REFUND] },
  { name: "broken", tool: "throw", args: { message: "$args.text" }, forTools: ["inflate"] },
];
const POLICY = `permit (principal, action, resource);
forbid (principal, action == Action::"environment", resource)
when { decimal(context.args.price).lessThan(decimal("1.0")) };`;

interface Store {
  name: string;
  /** Where its log keeps leaves. */
  place: string;
  trust: readonly string[];
  start(site: TestSite): Promise<{ changes: Config; programs: Speaker[]; env?: Environment }>;
}

const STORES: Store[] = [
  {
    name: "the embedded log",
    place: "log.jsonl",
    trust: TRUST_WITH_LOG_FILE,
    start: async () => ({ changes: {}, programs: [] }),
  },
  {
    name: "custody-translog and custody-approvals",
    place: "translog/tenants/default/",
    trust: TRUST_WITH_LOG,
    async start(site) {
      const log = await startTranslog(site);
      const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]));
      return {
        changes: { logFile: undefined, log: remoteLog(log.url), approvals: { url: approvals.url } },
        programs: [log, approvals],
      };
    },
  },
  {
    name: "the requests directory",
    place: "log.jsonl",
    trust: TRUST_WITH_LOG_FILE,
    start: async () => ({ changes: withRequests(), programs: [] }),
  },
  {
    name: "the HTTP log",
    place: HTTP_LOG_FILE,
    trust: TRUST_WITH_LOG,
    async start(site) {
      const log = await startHttpLog(site);
      return { changes: log.config(), programs: [log] };
    },
  },
  {
    name: "a tenant of a log directory, with its registry and checkpoints",
    place: "translog/tenants/team/",
    trust: TRUST_WITH_LOG,
    async start(site) {
      await admin(site, "tenant", "add", "team", `--log-id=${LOG_ID}`);
      const log = await startLog(site, [DIR, "--checkpoint-every=1"]);
      const changes = httpLogConfig(`${log.url}/t/team`, { tokenEnv: "TEAM_TOKEN" });
      return { changes, programs: [log], env: { TEAM_TOKEN: await addToken(site, "team") } };
    },
  },
];

/** One private side is enough: the others follow it. */
function everything(mode: Mode | undefined): Config {
  return { facts: FACTS, ...(mode && capturing({ "*": { args: { mode } } })) };
}

/** Takes a call down each path to a receipt. Returns how many there were. */
async function plantMarkers(site: TestSite, rpc: RpcClient): Promise<number> {
  const approval = site.approve(REFUND_ARGS);
  const misplaced = site.approve({ ...REFUND_ARGS, customer_id: PLANTED.otherBeneficiary });
  const calls: [ExecutionStatus, tool: string, args: object | string, approval?: object][] = [
    ["executed", "echo", { [PLANTED.argumentName]: [{ deep: PLANTED.argument }] }],
    ["executed", "verbatim", { result: RESULT }],
    ["failed", "verbatim", { result: textResult(PLANTED.failure, { isError: true }) }],
    ["error", "throw", { message: PLANTED.toolError }],
    ["denied", "environment", { price: PLANTED.policyError }],
    ["denied", "inflate", { text: PLANTED.factError }],
    ["denied", "echo", `{"${PLANTED.duplicateKey}":1,"${PLANTED.duplicateKey}":2}`],
    ["denied", PLANTED.unknownTool, {}],
    ["denied", REFUND, REFUND_ARGS],
    ["denied", REFUND, REFUND_ARGS, misplaced],
    ["executed", REFUND, REFUND_ARGS, approval],
    ["withheld", REFUND, REFUND_ARGS, approval],
  ];
  for (const [status, tool, args, offered] of calls) {
    const answer = await rpc.call(
      "GatewayService/CallTool",
      { tool, arguments: jsonBytes(args), approval: jsonBytes(offered), model: PLANTED.model },
      { token: AGENT_TOKEN },
    );
    assert.equal(answer.status, `EXECUTION_STATUS_${status.toUpperCase()}`, answer.reason);
  }
  return calls.length;
}

/** Searches once while everything runs and the journal is there, and again after a clean stop. */
async function runAndSearch(site: TestSite, store: Store, mode?: Mode) {
  site.write("policy.cedar", POLICY);
  const { changes, programs, env } = await store.start(site);
  const config = site.config({ ...changes, ...everything(mode) });
  const gateway = await startGateway(site, config, { env: { ...ENV, ...env } });
  const count = await plantMarkers(site, gateway.rpc);
  const all = [gateway, ...programs];
  const search = async () =>
    findMarkers(MARKERS, filesOf(site, NOT_OURS), await diagnosticsOf(all));

  const running = await search();
  gateway.rpc.channel.close();
  for (const { child } of all) assert.equal(await child.stop(), 0, child.stderr);
  await site.assertVerified(count, store.trust);
  return [...running, ...(await search())];
}

/** Kills a gateway while the upstream holds an approved call and a plain one. */
async function crash(site: TestSite, changes: Config, env?: Environment) {
  const doomed = await site.serveStdio(changes, { ...ENV, ...env });
  const args = { ...REFUND_ARGS, waitFor: "never" };
  const call = (name: string, values: object, approval?: object) =>
    doomed.request("tools/call", {
      name,
      arguments: values,
      _meta: { "agent-custody/model": PLANTED.model, "agent-custody/approval": approval },
    });
  await call("verbatim", { result: RESULT });
  const cutOff = Promise.allSettled([
    call(REFUND, args, site.approve(args)),
    call("echo", { note: PLANTED.argument, waitFor: "never" }),
  ]);
  await site.untilForwarded(4);
  await doomed.child.stop("SIGKILL");
  await cutOff;
  return { doomed, args, markers: [...MARKERS, digest(args)] };
}

test("the search sees through nested base64 and hex, wherever a run starts", () => {
  const wrap = (text: string, encoding: BufferEncoding) => Buffer.from(text).toString(encoding);
  const once = `"x${wrap(`{"note":"${PLANTED.argument}"}`, "base64")}"`;
  const haystack = new Map([
    ["deep", `\u0000ab${wrap(`f${wrap(once, "hex")}`, "base64url")}`],
    ["innocent", wrap("nothing of interest is in here", "base64")],
  ]);
  assert.deepEqual(findMarkers(MARKERS, haystack), [{ marker: PLANTED.argument, place: "deep" }]);
});

for (const store of STORES) {
  test(`${store.name}: without a capture rule, the search finds every marker`, async (t) => {
    const site = new TestSite(t);
    const sightings = await runAndSearch(site, store);
    const missingFrom = (start: string) =>
      MARKERS.filter(
        (wanted) =>
          !sightings.some(({ marker, place }) => marker === wanted && place.startsWith(start)),
      );
    assert.deepEqual([missingFrom("receipts/"), missingFrom(store.place)], [[], []]);
    assert.equal(missingFrom("receipts/journal/").includes(PLANTED.result), false);
    const receipts = receiptIds(site).map((id) => readReceipt(site, id));
    for (const [path, marker] of [
      ["execution.error", PLANTED.toolError],
      ["policy.errors", PLANTED.policyError],
      ["policy.errors", PLANTED.factError],
      ["facts.account.value", PLANTED.fact],
      ["consumed.factIds", PLANTED.factId],
      ["execution.upstream", PLANTED.delivery],
    ] as const) {
      const values = JSON.stringify(receipts.map((receipt) => valueAt(receipt, path)));
      assert.ok(values.includes(marker), `${marker} never reached ${path}`);
    }
  });

  for (const mode of MODES) {
    test(`${store.name}, ${mode}: no file, diagnostic or metric holds a marker`, async (t) => {
      assert.deepEqual(await runAndSearch(new TestSite(t), store, mode), []);
    });

    test(`${store.name}, ${mode}: nor after kill -9 in mid-call, nor after recovery`, async (t) => {
      const site = new TestSite(t);
      const { changes, programs, env } = await store.start(site);
      const config = { ...changes, ...everything(mode) };
      const { doomed, markers } = await crash(site, config, env);
      const left = filesOf(site, NOT_OURS);
      assert.ok([...left.keys()].some((name) => name.endsWith(".journal")));
      assert.deepEqual(findMarkers(markers, left), []);

      const heir = await site.serveStdio(config, { ...ENV, ...env });
      const said = await diagnosticsOf([doomed, heir, ...programs]);
      assert.deepEqual(findMarkers(markers, filesOf(site, NOT_OURS), said), []);
      await site.assertVerified(3, store.trust);
    });
  }
}

test("without a capture rule, the search finds an interrupted call in the journal", async (t) => {
  const site = new TestSite(t);
  await crash(site, everything(undefined));
  const sightings = findMarkers([PLANTED.argument], filesOf(site, NOT_OURS));
  assert.match(sightings[0]?.place ?? "", /\.journal$/);
});

test("receipts that wait for a log that is down hold no marker", async (t) => {
  const site = new TestSite(t);
  const log = { ...remoteLog((await startRelay(site)).url), timeoutMs: 100 };
  const agent = await site.serveStdio({ ...everything("digest"), logFile: undefined, log }, ENV);
  const answers = await Promise.all([
    agent.call("verbatim", { result: RESULT }),
    agent.call(REFUND, REFUND_ARGS, site.approve(REFUND_ARGS)),
  ]);
  assert.ok(answers.every((answer) => answer.logPending));
  assert.deepEqual(findMarkers(MARKERS, filesOf(site, NOT_OURS), await diagnosticsOf([agent])), []);
});

test("recovery writes lost salts again, and they open the recovered receipts", async (t) => {
  const site = new TestSite(t);
  const { args } = await crash(site, everything("digest"));
  site.remove("receipts/salts");
  await site.serveStdio(everything("digest"), ENV);

  for (const id of receiptIds(site)) {
    const receipt = readReceipt(site, id);
    const { salts } = JSON.parse(site.read(saltsFile(id)));
    const paths = Object.keys(salts).map((path) => JSON.parse(path).join("."));
    assert.deepEqual(paths.sort(), withheldPaths(receipt));
    if (receipt.tool.name !== REFUND) continue;
    assert.equal(
      valueAt(receipt, "request.args.$rest.sha256"),
      saltedDigest(args, Buffer.from(salts['["request","args","$rest"]'], "hex")),
    );
  }
  await site.assertVerified(3);
});

test("a recovered private receipt has no model id, and the capture key proves it", async (t) => {
  const site = new TestSite(t);
  await crash(site, everything("encrypted"));
  const finished = receiptIds(site);
  await site.serveStdio(everything("encrypted"), ENV);
  const recovered = receiptIds(site).filter((id) => !finished.includes(id));
  assert.equal(recovered.length, 2);
  for (const id of recovered) {
    const { model, execution } = readReceipt(site, id);
    assert.deepEqual([model.id, execution.status], [null, "error"]);
    const flags = [...TRUST_WITH_LOG_FILE, WITH_CAPTURE_KEY, "--require-proven"];
    assert.deepEqual(failedNames(await verifyJson(site, receiptFile(id), flags, ENV)), []);
  }
});

/** Takes a request to each of its ends. An open one holds its arguments, for people to read. */
async function askAndSearch(site: TestSite, shared: boolean, mode?: Mode) {
  const service = shared ? await startApprovals(site, requestsConfig()) : undefined;
  const changes = service ? { approvals: { url: service.url } } : withRequests();
  const gateway = await startGateway(site, site.config({ ...changes, ...everything(mode) }), {
    env: ENV,
  });
  const terminal = new Terminal(site);
  const calls = [1, 2, 3].map((amount) => ({ ...REFUND_ARGS, amount }));
  const markers = [PLANTED.beneficiary, ...calls.map(digest)];
  const [ran = "", denied = "", expired = ""] = await Promise.all(
    calls.map(async (args) => waitingId(await gateway.agent.call(REFUND, args))),
  );
  assert.match((await terminal.show(ran)).args ?? "", RegExp(PLANTED.beneficiary));
  await terminal.approve(ran, ...BOTH);
  await terminal.approve(denied, "approver");
  const programs: Speaker[] = service ? [gateway, service] : [gateway];
  const search = async () =>
    findMarkers(markers, filesOf(site, NOT_OURS), await diagnosticsOf(programs));
  const whileOpen = await search();

  assert.equal((await gateway.agent.call(REFUND, calls[0] ?? {})).status, "executed");
  await terminal.deny(denied);
  await terminal.sign(expired, "approver", "--ttl-minutes=0.04");
  // A process that starts sees the earlier expiry at once, where a running one takes seconds.
  programs.push(await startApprovals(site, requestsConfig()));
  const file = `${REQUESTS_DIR}/${expired.slice(0, 24)}.json`;
  await until("the expiry is stored", () => JSON.parse(site.read(file)).stage === "expired");
  const views = await Promise.all([ran, denied, expired].map((id) => terminal.show(id)));
  assert.deepEqual(
    views.map(({ status }) => status),
    ["ran", "denied", "expired"],
  );
  return { markers, whileOpen, afterwards: await search(), views };
}

const inRequests = ({ place }: { place: string }) => place.startsWith(REQUESTS_DIR);

test("without a capture rule, the search finds settled requests' arguments and digests", async (t) => {
  const { markers, whileOpen, afterwards } = await askAndSearch(new TestSite(t), false);
  assert.ok(whileOpen.some(inRequests));
  // A denial withdraws the envelope under any rule.
  const found = afterwards.filter(inRequests).map(({ marker }) => marker);
  assert.deepEqual(new Set(found), new Set(markers.toSpliced(2, 1)));
});

for (const [store, shared, mode] of [
  ["embedded", false, "digest"],
  ["shared", true, "encrypted"],
] as const) {
  test(`${store} requests, ${mode}: one that ran, was denied or expired leaves no marker`, async (t) => {
    const { whileOpen, afterwards, views } = await askAndSearch(new TestSite(t), shared, mode);
    assert.deepEqual(
      whileOpen.filter((sighting) => !inRequests(sighting)),
      [],
    );
    assert.deepEqual(afterwards, []);
    for (const { args, envelope } of views)
      assert.deepEqual([args, envelope], [undefined, undefined]);
  });
}

const PAID = {
  beneficiary: "MARKER.payee",
  record: "MARKER.record.of.provider",
  refusal: "MARKER.refusal.of.provider",
  reason: "MARKER.reason.for.closing",
};

/** Takes a payment to each of its ends, and searches while the store is open and once it is shut. */
async function payAndSearch(site: PaymentSite, mode?: Mode) {
  const changes = mode ? capturing({ "*": { args: { mode } } }) : {};
  const make = () => payment(100, { customer_id: PAID.beneficiary });
  const [confirmed, closed, interrupted] = [make(), make(), make()];
  const doomed = await site.serve(changes);
  const first = await doomed.pay(confirmed);
  const retry = await doomed.pay(confirmed);
  site.provider.next({ status: 500, body: { error: PAID.refusal } });
  await doomed.pay(closed);
  site.provider.next("hold answer");
  const cutOff = assert.rejects(doomed.pay(interrupted));
  await site.provider.untilPayments(3);
  await doomed.child.stop("SIGKILL");
  await cutOff;

  const markers = [...Object.values(PAID), digest(confirmed.args), digest(interrupted.args)];
  const sightings = findMarkers(markers, filesOf(site, []));
  const heir = await site.serve(changes);
  for (const record of site.provider.records.values()) {
    Object.assign(record, { status: "succeeded", note: PAID.record });
  }
  const reconciled = site.receiptOf(await site.reconcile(confirmed));
  await site.reconcile(interrupted);
  await site.closeOperation(closed, PAID.reason, "--force");
  const lateRetry = await heir.pay(confirmed);

  const programs = [doomed, heir, ...Object.values(site.services ?? {})];
  sightings.push(...findMarkers(markers, filesOf(site, []), await diagnosticsOf(programs)));
  for (const { child } of programs) await child.stop();
  sightings.push(...findMarkers(markers, filesOf(site, [])));
  await site.assertSound(3);
  return { sightings, first, retry, lateRetry, reconciled, id: confirmed.id };
}

test("without a capture rule, the search finds a payment in the operations store", async (t) => {
  const { sightings } = await payAndSearch(await PaymentSite.open(t));
  const found = sightings.filter(({ place }) => place.startsWith(DATABASE));
  for (const wanted of Object.values(PAID)) {
    assert.ok(
      found.some(({ marker }) => marker === wanted),
      wanted,
    );
  }
});

for (const [store, setup] of OPERATION_STORES) {
  for (const mode of MODES) {
    test(`${store} operations, ${mode}: no file holds a marker, however a payment ends`, async (t) => {
      const site = await PaymentSite.open(t, setup);
      const { sightings, first, retry, lateRetry, reconciled, id } = await payAndSearch(site, mode);
      assert.deepEqual(sightings, []);
      assert.ok(!JSON.stringify(site.receipts()).includes(id));
      assert.deepEqual(
        [retry, lateRetry].map(({ operation }) => operation?.status),
        ["pending", "confirmed"],
      );
      if (mode === "digest") {
        assert.match(retry.text, /^Operation outcome is pending/);
        assert.match(lateRetry.text, /^Operation outcome is confirmed/);
        assert.ok(site.has(saltsFile(reconciled.receiptId)));
        return;
      }
      assert.equal(retry.text, first.text);
      assert.equal(JSON.parse(lateRetry.text).note, PAID.record);
      const trust = site.services ? TRUST_WITH_LOG : TRUST_WITH_LOG_FILE;
      const flags = [...trust, WITH_CAPTURE_KEY, "--require-proven"];
      const report = await verifyJson(site, receiptFile(reconciled.receiptId), flags, ENV);
      assert.deepEqual(failedNames(report), []);
    });
  }
}
