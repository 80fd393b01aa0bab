// The programs of examples/clients and examples/cpp, which tools/test.sh builds, and grpcurl.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { jsonBytes, jsonText } from "../../examples/lib/agent.ts";
import {
  AGENT,
  AGENT_TOKEN,
  approvalsConfig,
  deploy,
  LOG_ID,
  PRINCIPAL,
  startApprovals,
  startGateway,
  startVerifier,
  TRUST,
} from "../../examples/lib/deployment.ts";
import { type Envelope, payloadOf, tamperedWith } from "../../examples/lib/envelope.ts";
import { readBundle, readReceipt, receiptFile } from "../../examples/lib/receipts.ts";
import { type CommandLine, inRepository } from "../../examples/lib/repository.ts";
import { type Service, startService } from "../../examples/lib/service.ts";
import { REFUND, REFUND_RULE } from "../../examples/lib/site.ts";
import { clientFlags, issueCertificates, serverFlags } from "./support/certificates.ts";
import { ARGS, assertError, emptyWorkspace, TestSite } from "./support/site.ts";
import { pinned } from "./support/toolchain.ts";

const CALLER = [`--principal=${PRINCIPAL}`, `--agent=${AGENT}`];
const ONE_APPROVER = { approvals: approvalsConfig([{ tool: REFUND }]) };

function python(file: string, ...args: string[]): CommandLine {
  const path = inRepository("examples/clients/python", file);
  return { command: pinned("clients", "python"), args: ["-EsB", path, ...args] };
}

const CLIENTS: Record<string, CommandLine> = {
  Go: { command: inRepository("out/examples/go-client"), args: [] },
  Python: python("client.py"),
};

for (const [language, client] of Object.entries(CLIENTS)) {
  function call(
    site: TestSite,
    { gateway, verifier }: { gateway: Service; verifier: Service },
    { text = jsonText(ARGS), key = "approver", token = AGENT_TOKEN, flags = [] as string[] } = {},
  ) {
    const addresses = [`--gateway=${gateway.address}`, `--verifier=${verifier.address}`];
    const args = [...addresses, ...CALLER, `--key=keys/${key}.key`, ...flags, REFUND, text];
    return site
      .spawn({ ...client, args: [...client.args, ...args] }, { AGENT_TOKEN: token })
      .finish();
  }

  test(`the ${language} client signs an approval, calls the tool and verifies its receipt`, async (t) => {
    const site = new TestSite(t);
    const services = await deploy(site, site.config(ONE_APPROVER));
    const args = {
      ...ARGS,
      note: 'é <b> & "😀"\n',
      Lines: [{ z: null, a: true }],
      beneficiary: "x",
    };
    const { code, stdout, stderr } = await call(site, services, {
      text: JSON.stringify(args, null, 1),
    });
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      site.forwarded().map((call) => call.arguments),
      [args],
    );
    const [, id = ""] = /^verified receipt (.*)$/m.exec(stdout) ?? [];
    assert.deepEqual(readReceipt(site, id).approval?.approverKeyids, [site.keys.approver.id]);
  });

  test(`the ${language} client gives the reason for an error and for a refusal`, async (t) => {
    const site = new TestSite(t);
    const services = await deploy(site, site.config(ONE_APPROVER));
    assertError(await call(site, services, { token: "wrong" }), /^error: UNKNOWN_CALLER: /m);
    assertError(await call(site, services, { text: "[" }), /./);
    assertError(await call(site, services, { key: "missing" }), /missing\.key/);
    const refused = await call(site, services, { key: "principal" });
    assert.match(refused.stdout, /^EXECUTION_STATUS_DENIED .*\nverified receipt /);
    assert.match(refused.stderr, /^error: not executed \(approval_rejected\)/m);
    assert.equal(refused.code, 1);
    assert.deepEqual(site.forwarded(), []);
  });

  test(`the ${language} client fails on a receipt that does not verify`, async (t) => {
    const site = new TestSite(t);
    // This verifier expects a log that the gateway does not use.
    const verifier = await startVerifier(site);
    const gateway = await startGateway(site, site.config(ONE_APPROVER));
    const { code, stderr } = await call(site, { gateway, verifier });
    assert.match(stderr, /^error: receipt \S+ does not verify/m);
    assert.equal(code, 1);
  });

  test(`the ${language} client works over mutual TLS, where the verifier needs a role`, async (t) => {
    const site = new TestSite(t);
    await issueCertificates(site, "ca", "server", "team", "stranger");
    const flags = serverFlags("server");
    const services = {
      gateway: await startGateway(site, site.config(ONE_APPROVER), { flags }),
      verifier: await startService(site, "custody-verifier", [
        ...TRUST,
        ...flags,
        "--allow=auditor=team",
      ]),
    };
    const { code, stderr } = await call(site, services, { flags: clientFlags("team") });
    assert.equal(code, 0, stderr);
    const stranger = await call(site, services, { flags: clientFlags("stranger") });
    assert.match(stranger.stderr, /^error: ROLE_MISSING: /m);
  });
}

async function startEnforcer(site: TestSite, approvals: Service, ...flags: string[]) {
  const child = site.spawn(
    python("enforcer.py", `--approvals=${approvals.address}`, "--port=0", ...CALLER, ...flags),
  );
  const [, url] = await child.announces(/listening on (\S+)\n/);
  return {
    async post(args: object | string, approval?: Envelope, tool = REFUND): Promise<string> {
      const headers = { approval: jsonBytes(approval).toString("base64") };
      const response = await fetch(`${url}/${tool}`, {
        method: "POST",
        body: jsonText(args),
        headers,
      });
      return `${response.status} ${await response.text()}`.trim();
    },
    /** Stops it, and returns what it did. */
    async actions(): Promise<object[]> {
      const outcome = child.finish();
      await child.stop();
      return (await outcome).stdout
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
  };
}

test("a team's own service acts once for an approval, and on nothing else", async (t) => {
  const site = new TestSite(t);
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]));
  const { post, actions } = await startEnforcer(site, approvals);
  const approval = site.approve(ARGS);

  assert.match(await post(ARGS), /^403 /);
  assert.match(await post({ ...ARGS, amount: 250_000 }, approval), /^403 /);
  assert.match(await post(ARGS, site.approve(ARGS, {}, [site.keys.approver])), /^403 /);
  assert.match(await post(ARGS, approval, "unruled"), /^403 no rule/);
  assert.match(await post(`{"amount":1,${jsonText(ARGS).slice(1)}`, approval), /^40[03] /);

  const answers = await Promise.all([1, 2, 3, 4].map(() => post(ARGS, approval)));
  const [first, ...replays] = [...answers.sort(), await post(ARGS, approval)];
  assert.equal(first, "200 done");
  for (const replay of replays) assert.match(replay, /^409 CONSUME_OUTCOME_ALREADY_USED/);

  await approvals.child.stop();
  assert.equal(await post(ARGS, site.approve(ARGS)), "503 UNAVAILABLE");
  assert.deepEqual(await actions(), [{ [REFUND]: ARGS }]);
});

test("over mutual TLS that service needs the role of an enforcer, and no more", async (t) => {
  const site = new TestSite(t);
  await issueCertificates(site, "ca", "server", "team", "person");
  const flags = [...serverFlags("server"), "--allow=enforcer=team", "--allow=approver=person"];
  const approvals = await startApprovals(site, approvalsConfig([REFUND_RULE]), { flags });
  const approval = site.approve(ARGS);
  const person = await startEnforcer(site, approvals, ...clientFlags("person"));
  assert.equal(await person.post(ARGS, approval), "503 ROLE_MISSING");
  const team = await startEnforcer(site, approvals, ...clientFlags("team"));
  assert.equal(await team.post(ARGS, approval), "200 done");
});

test("the C++ example verifies a receipt, and tells a forgery from a file that is none", async (t) => {
  const site = new TestSite(t);
  const { gateway } = await deploy(site, site.config());
  const { receiptId } = await gateway.agent.call(REFUND, ARGS, site.approve(ARGS));
  const keys = ["gateway", "principal", "log", "approver", "second-approver"];
  const verify = (file: string) => {
    const args = [file, ...keys.map((name) => `keys/${name}.pub`)];
    return site.spawn({ command: inRepository("out/examples/verify_receipt"), args }).finish();
  };
  assert.deepEqual(await verify(receiptFile(receiptId)), {
    code: 0,
    stdout: "verified\n",
    stderr: "",
  });

  const bundle = readBundle(site, receiptId);
  site.write("forged.json", { ...bundle, envelope: tamperedWith(bundle.envelope, "GBP", "EUR") });
  const forged = await verify("forged.json");
  assert.match(forged.stdout, /^failed: .*signature.*^not verified$/ms);
  assert.equal(forged.code, 1);
  assertError(await verify("grant.json"), /./);
});

test("grpcurl lists, describes and calls all four services by reflection", async (t) => {
  const site = new TestSite(t);
  const { gateway, approvals, translog, verifier } = await deploy(site, site.config());
  const command = pinned("clients", "grpcurl");
  const attempt = (...args: string[]) =>
    site.spawn({ command, args: ["-plaintext", ...args] }).finish();
  const grpcurl = async (...args: string[]) => {
    const { code, stdout, stderr } = await attempt(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const invoke = async ({ address }: Service, method: string, request = {}, ...flags: string[]) =>
    JSON.parse(
      await grpcurl(...flags, "-d", jsonText(request), address, `agent_custody.v1.${method}`),
    );
  const base64 = (value: object) => jsonBytes(value).toString("base64");

  for (const [{ address }, api, method] of [
    [gateway, "GatewayService", "CallTool"],
    [approvals, "ApprovalsService", "Consume"],
    [translog, "TranslogService", "Append"],
    [verifier, "VerifierService", "Verify"],
  ] as const) {
    assert.ok((await grpcurl(address, "list")).split("\n").includes(`agent_custody.v1.${api}`));
    // With no symbol, it describes every service that is listed.
    assert.ok((await grpcurl(address, "describe")).includes(`rpc ${method} (`));
    assert.match(await grpcurl(address, "grpc.health.v1.Health/Check"), /"SERVING"/);
  }

  const asAgent = ["-H", `authorization: Bearer ${AGENT_TOKEN}`];
  const request = { tool: REFUND, arguments: base64(ARGS), approval: base64(site.approve(ARGS)) };
  const { status, receipt_id } = await invoke(
    gateway,
    "GatewayService/CallTool",
    request,
    ...asAgent,
  );
  assert.equal(status, "EXECUTION_STATUS_EXECUTED");
  const { bundle } = await invoke(gateway, "GatewayService/GetReceipt", { receipt_id }, ...asAgent);
  assert.equal((await invoke(verifier, "VerifierService/Verify", { bundle })).ok, true);
  assert.equal((await invoke(approvals, "ApprovalsService/GetRules")).rules[0].tool, REFUND);
  const { tree_head } = await invoke(translog, "TranslogService/GetHead");
  assert.equal(payloadOf(JSON.parse(atob(tree_head))).log, LOG_ID);

  const { stderr } = await attempt(gateway.address, "agent_custody.v1.GatewayService/ListTools");
  assert.match(stderr, /Code: Unauthenticated.*"reason": "UNKNOWN_CALLER"/s);
});

test("the API's baseline lets a field be added, and not renumbered", async (t) => {
  const workspace = emptyWorkspace(t);
  const file = "proto/agent_custody/v1/gateway.proto";
  cpSync(inRepository("proto"), workspace.path("proto"), { recursive: true });
  const original = workspace.read(file);
  const check = (replacement: string) => {
    workspace.write(file, original.replace("string model = 5;", replacement));
    const args = ["breaking", "proto", "--against", "proto/baseline.binpb"];
    return workspace.spawn({ command: pinned("clients", "buf"), args }).finish();
  };
  assert.equal((await check("string model = 5; string added = 99;")).code, 0);
  const { code, stdout } = await check("string model = 99;");
  assert.match(stdout, /field "5" with name "model" .* was deleted/);
  assert.notEqual(code, 0);
});
