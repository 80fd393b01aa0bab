// `agent-custody approvals`: list, show, approve, deny and watch.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { AGENT, type Config, PRINCIPAL, startApprovals } from "../../examples/lib/deployment.ts";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { digest, Key } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { until } from "../../examples/lib/wait.ts";
import {
  clientConfig,
  clientFlags,
  issueCertificates,
  serverFlags,
} from "./support/certificates.ts";
import {
  BOTH,
  names,
  REQUESTS_DIR,
  requestsConfig,
  Terminal,
  waitingId,
  withRequests,
} from "./support/requests.ts";
import { ARGS, assertAnswer, assertError, TestSite } from "./support/site.ts";

type Place = (site: TestSite) => Promise<{ changes: Config; flags: string[] }>;

const embedded: Place = async () => ({ changes: withRequests(), flags: [] });

const byUrl: Place = async (site) => {
  const { url } = await startApprovals(site, requestsConfig());
  return { changes: { approvals: { url } }, flags: [`--url=${url}`] };
};

const PLACES: Record<string, Place> = {
  "gateway.json": embedded,
  "--url": byUrl,
  "the service's config": async (site) => ({
    ...(await byUrl(site)),
    flags: ["--config=approvals.json"],
  }),
};

/** A site with one request open, for a refund of ARGS. */
async function asked(t: TestContext, place: Place = embedded) {
  const site = new TestSite(t);
  const { changes, flags } = await place(site);
  const agent = await site.serveStdio(changes);
  const id = waitingId(await agent.call(REFUND, ARGS));
  return { site, agent, id, terminal: new Terminal(site, ...flags) };
}

for (const [name, place] of Object.entries(PLACES)) {
  test(`by ${name}: list, show and watch follow a request from its start to its receipt`, async (t) => {
    const { agent, id, terminal } = await asked(t, place);
    const watch = terminal.watch();
    await watch.prints(RegExp(`^${id} +pending +0/2 `));
    assert.match(
      await terminal.output("list"),
      RegExp(`^REQUEST .*\n${id} +pending +0/2 +\\d.* "refund" by "${AGENT}", £25\\.00\n$`),
    );
    const shown = await terminal.output("show", id);
    for (const text of [PRINCIPAL, AGENT, REFUND, "£25.00", "time left", '"cust_123"']) {
      assert.ok(shown.includes(text), text);
    }

    assert.match((await terminal.sign(id, "approver")).stdout, /needs more approvers/);
    await watch.prints(RegExp(`^${id} +pending +1/2 `));
    assert.match(await terminal.output("show", id), /signed +1 of 2: approver \([0-9a-f]+\)/);
    assert.match((await terminal.sign(id, "second-approver")).stdout, /^Approved\./);
    await watch.prints(RegExp(`^${id} +approved +2/2 `));
    const { receiptId } = await agent.call(REFUND, ARGS);
    await watch.prints(RegExp(`^${id} +ran .*: ran at .*${receiptId}`));
    assert.match(await terminal.output("show", id), RegExp(`outcome +ran at .*${receiptId}`));
    assert.equal(await watch.child.stop("SIGINT"), 0);

    assert.deepEqual(await terminal.list(), []);
    assert.deepEqual(
      (await terminal.list("--all")).map(({ requestId, status }) => [requestId, status]),
      [[id, "ran"]],
    );
  });
}

for (const [name, place] of Object.entries({ "gateway.json": embedded, "--url": byUrl })) {
  test(`by ${name}: one person twice is one, and two at the same moment are two`, async (t) => {
    const { agent, id, terminal } = await asked(t, place);
    const twice = await Promise.all([terminal.sign(id, "approver"), terminal.sign(id, "approver")]);
    assert.deepEqual(
      twice.map(({ code }) => code),
      [0, 0],
    );
    assert.match((await terminal.sign(id, "approver")).stdout, /signed already/);
    assert.deepEqual(names((await terminal.show(id)).signers), ["approver"]);
    assert.equal(waitingId(await agent.call(REFUND, ARGS)), id);

    const other = waitingId(await agent.call(REFUND, {}));
    await Promise.all(BOTH.map((signer) => terminal.approve(other, signer)));
    assertAnswer(await agent.call(REFUND, {}), "executed");
  });

  test(`by ${name}: only a trusted key decides, only an open request, and within the lifetime cap`, async (t) => {
    const { site, id, terminal } = await asked(t, place);
    const deny = (key: string, reason: string) =>
      terminal.run("deny", id, `--key=keys/${key}.key`, "--reason", reason);
    site.writeKey("stranger", new Key());
    for (const key of ["stranger", "gateway", "principal"]) {
      assertError(await terminal.sign(id, key), /may not approve/);
      assertError(await deny(key, "no"), /may not decide/);
    }
    assertError(await terminal.sign(id, "approver", "--ttl-minutes=16"), /maximum of 900/);
    assertError(await deny("approver", ""), /reason/);
    assertError(await deny("approver", "x".repeat(1001)), /at most 1000 bytes/);
    for (const unknown of ["0".repeat(32), id.slice(0, 24), "../gateway", "x"]) {
      assertError(await terminal.run("show", unknown), /no request with that id/);
    }
    const { status, signers } = await terminal.show(id);
    assert.deepEqual([status, signers], ["pending", []]);

    await terminal.deny(id, "wrong customer");
    assert.match(await terminal.output("show", id), /denied by +approver .*"wrong customer"/);
    assertError(await terminal.sign(id, "second-approver"), /no longer open.*denied/);
    assertError(await deny("second-approver", "me too"), /no longer open.*denied/);
  });
}

test("on a terminal, approve shows the call, waits, and signs only on a yes", async (t) => {
  const { site, id, terminal } = await asked(t);
  const prompt = async (key: string) => {
    const command = `"$CLI" approvals approve ${id} --config=gateway.json --key=keys/${key}.key`;
    const env = { CLI: programPath("agent-custody"), SHELL: "/bin/sh" };
    const child = site.spawn({ command: "script", args: ["-qec", command, "/dev/null"] }, env);
    let screen = "";
    child.process.stdout.setEncoding("utf8").on("data", (text) => {
      screen += text;
    });
    await until("the prompt", () => screen.includes("Sign it? [y/N] "));
    assert.match(screen, /£25\.00.*"customer_id": "cust_123".*time left/s);
    return (keys: string) => {
      child.process.stdin.write(keys);
      return child.ended;
    };
  };
  for (const keys of ["\r", "n\r", "yep\r", "\x04", "\x03"]) {
    assert.notEqual(await (await prompt("approver"))(keys), 0, JSON.stringify(keys));
  }
  const unattended = await terminal.run("approve", id, "--key=keys/approver.key");
  assertError(unattended, /no answer.*--yes/);
  assert.deepEqual((await terminal.show(id)).signers, []);

  // Each of them is shown a request that nobody has signed.
  for (const type of await Promise.all(BOTH.map(prompt))) assert.equal(await type("y\r"), 0);
  const { status, envelope } = await terminal.show(id);
  assert.equal(status, "approved");
  assert.equal(envelope && payloadOf(envelope).argsDigest, digest(ARGS));
});

test("money is shown by its currency's exponent", async (t) => {
  const { agent, terminal } = await asked(t);
  const amounts = { JPY: "¥2,500", KWD: "KWD 2.500", XYZ: '2,500 minor units of "XYZ"' };
  for (const [currency, text] of Object.entries(amounts)) {
    const id = waitingId(await agent.call(REFUND, { ...ARGS, currency }));
    assert.ok((await terminal.output("show", id)).includes(` ${text}\n`), text);
    assert.ok((await terminal.output("list")).includes(`, ${text}\n`), text);
  }
});

test("every argument is shown in full, and nothing in a request can steer the terminal", async (t) => {
  const { agent, terminal } = await asked(t);
  const hostile = "\u200b\u202e\u001b[2J\u009b\r";
  const long = `${"x".repeat(100_000)}END`;
  const args = { customer_id: hostile, amount: 1, currency: hostile, [hostile]: [{ long }] };
  const id = waitingId(await agent.call(REFUND, args));
  const watches = [terminal.watch(), terminal.watch("--json")];
  const shown = [await terminal.output("show", id), (await terminal.sign(id, "approver")).stderr];
  for (const text of shown) assert.ok(text.includes("\\u200b\\u202e") && text.includes(long));
  assert.deepEqual(JSON.parse((await terminal.show(id)).args ?? ""), args);

  const others = [
    await terminal.output("list"),
    await terminal.output("list", "--json"),
    await terminal.output("show", id, "--json"),
    ...(await Promise.all(watches.map(({ prints }) => prints(RegExp(id))))),
    await terminal.deny(id, hostile),
  ];
  for (const text of [...shown, ...others]) assert.doesNotMatch(text, /(?!\n)[\p{Cc}\p{Cf}]/u);
});

test("approve does not add its signature to a stored approval of another call", async (t) => {
  const { site, id, terminal } = await asked(t);
  await terminal.approve(id, "approver");
  const file = `${REQUESTS_DIR}/${id.slice(0, 24)}.json`;
  const stored = JSON.parse(site.read(file));
  site.write(file, { ...stored, args: { ...ARGS, amount: 1 } });
  const outcome = await terminal.sign(id, "second-approver");
  assertError(outcome, /£0\.01.*not signed, as the stored approval is of another call/s);
  assert.deepEqual(names((await terminal.show(id)).signers), ["approver"]);
});

test("watch --json prints what is open, then each change, and nothing that ended before", async (t) => {
  const { agent, id, terminal } = await asked(t);
  await terminal.deny(waitingId(await agent.call(REFUND, {})));
  const watch = terminal.watch("--json");
  await watch.prints(RegExp(id));
  const next = waitingId(await agent.call(REFUND, { amount: 1 }));
  await watch.prints(RegExp(next));
  await terminal.deny(id);
  await watch.prints(/"denied"/);
  assert.deepEqual(
    watch.lines.map((line) => JSON.parse(line)).map(({ requestId, status }) => [requestId, status]),
    [
      [id, "pending"],
      [next, "pending"],
      [id, "denied"],
    ],
  );
});

test("the commands reach a service over mutual TLS, by flags or by the gateway's config", async (t) => {
  const { site, id, terminal } = await asked(t, async (site) => {
    await issueCertificates(site, "ca", "approvals", "client");
    const { url } = await startApprovals(site, requestsConfig(), {
      flags: [...serverFlags("approvals"), "--allow=gateway=client", "--allow=approver=client"],
    });
    const tls = clientFlags("client");
    return {
      changes: { approvals: { url, tls: clientConfig("client") } },
      flags: [`--url=${url}`, ...tls],
    };
  });
  await terminal.approve(id, "approver");
  assert.deepEqual(names((await new Terminal(site).show(id)).signers), ["approver"]);
});

test("the commands say what is missing", async (t) => {
  const site = new TestSite(t);
  const terminal = new Terminal(site);
  assertError(await site.cli("approvals", "list"), /--config or --url is required/);
  assertError(await site.cli("approvals", "list", "--url=http://127.0.0.1/"), /takes grpc:/);
  site.write("gateway.json", site.config());
  assertError(await terminal.run("list"), /does not turn requests on/);
  assertError(await terminal.run("deny", "0", "--key=keys/approver.key"), /--reason is required/);

  const { url } = await startApprovals(site, { ...requestsConfig(), requests: undefined });
  assertError(await site.cli("approvals", "list", `--url=${url}`), /requests/);
  site.write("gateway.json", site.config({ approvals: { url } }));
  assertError(await terminal.run("prune"), /give that service's own config/);
});
