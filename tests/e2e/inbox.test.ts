// The web inbox, served by the real programs, with a real agent.

import assert from "node:assert/strict";
import { after, type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { BrowserContextOptions, Locator } from "playwright-core";
import type { Child } from "../../examples/lib/child.ts";
import { type Config, startApprovals } from "../../examples/lib/deployment.ts";
import { readReceipt, receiptFile } from "../../examples/lib/receipts.ts";
import { programPath } from "../../examples/lib/repository.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { launchBrowser, PHONE, serveDirectory } from "./support/browser.ts";
import { startStub } from "./support/http.ts";
import { Person } from "./support/inbox.ts";
import { requestsConfig, Terminal } from "./support/requests.ts";
import { ARGS, TestSite } from "./support/site.ts";
import { verifyInPage } from "./support/verifier-page.ts";

const browser = await launchBrowser();
after(() => browser.close());

const NOT_TRUSTED = "Ask to have your key trusted";

/** Does what an operator does with a new approver's key, while everything keeps running. */
function trust(site: TestSite, name: string, pem: string): void {
  site.write(`keys/${name}.pub`, pem);
  const file = site.has("approvals.json") ? "approvals.json" : "gateway.json";
  const config = JSON.parse(site.read(file));
  (config.approvals ?? config).trustedKeys.push(`keys/${name}.pub`);
  site.write(file, config);
}

async function inboxOf(child: Child): Promise<string> {
  const [, url = ""] = await child.announces(/^agent-custody approvals: (\S+\/) is the inbox/m);
  return url;
}

/** Each writes gateway.json, starts what serves the inbox, and returns the inbox's URL. */
const SERVERS = {
  async "approvals serve"(site: TestSite, requests?: Config, changes?: Config) {
    site.write("gateway.json", site.config({ approvals: requestsConfig(requests), ...changes }));
    const args = ["approvals", "serve", "--config=gateway.json", "--port=0"];
    const child = site.spawn({ command: programPath("agent-custody"), args });
    return inboxOf(child);
  },
  async "custody-approvals"(site: TestSite, requests?: Config) {
    const flags = ["--http-listen=127.0.0.1:0"];
    const { child, url } = await startApprovals(site, requestsConfig(requests), { flags });
    site.write("gateway.json", site.config({ approvals: { url } }));
    return inboxOf(child);
  },
};

/** The official client, as it comes: it asks for refunds, and knows nothing of approvals. */
async function startAgent(site: TestSite) {
  const client = new Client({ name: "test", version: "1.0.0" });
  site.onClose(() => client.close());
  const args = ["gateway", "--config", site.path("gateway.json")];
  const command = programPath("agent-custody");
  await client.connect(
    new StdioClientTransport({ command, args, cwd: site.directory, stderr: "ignore" }),
  );
  return async (refund: Record<string, unknown> = ARGS) => {
    const result = await client.callTool({ name: REFUND, arguments: refund });
    const text = (result.content as { text: string }[])[0]?.text ?? "";
    return {
      text,
      ran: !result.isError,
      requestId: /request ([0-9a-f]{32})/.exec(text)?.[1] ?? "",
      receiptId: String(result._meta?.["agent-custody/receipt"]),
    };
  };
}

/** Someone visits the page, and the operator trusts the key that it shows them. */
async function enrol(
  t: TestContext,
  site: TestSite,
  name: string,
  url: string,
  device?: BrowserContextOptions,
): Promise<Person> {
  const person = await Person.at(t, browser, url, device);
  await person.sees(NOT_TRUSTED);
  trust(site, name, await person.publicKey());
  await person.sees("Live");
  return person;
}

for (const [name, serve] of Object.entries(SERVERS)) {
  test(`${name}: two people approve a refund in their browsers, and it runs once`, async (t) => {
    const site = new TestSite(t);
    const url = await serve(site);
    const [alice, bob, refund] = await Promise.all([
      enrol(t, site, "alice", url),
      enrol(t, site, "bob", url, { ...PHONE, colorScheme: "dark" }),
      startAgent(site),
    ]);
    await alice.sees("Nothing is waiting.");

    const { ran, requestId } = await refund();
    assert.equal(ran, false);
    await alice.rows.filter({ hasText: "£25.00" }).click();
    await bob.open(`${url}#${requestId}`);
    await alice.approveButton.click();
    await alice.sees("It needs 1 more signature.");
    assert.ok(await alice.approveButton.isDisabled());
    assert.equal((await refund()).requestId, requestId);
    assert.deepEqual(site.forwarded(), []);

    await bob.sees("alice signed");
    await bob.assertFitsItsWidth();
    await bob.approveButton.tap();
    await alice.sees("It runs once, when the agent makes this call again.");
    const retry = await refund();
    assert.ok(retry.ran, retry.text);
    assert.match((await refund()).text, /already ran/);
    assert.deepEqual(
      site.forwarded().map((call) => call.arguments),
      [ARGS],
    );
    assert.equal(readReceipt(site, retry.receiptId).approval?.approverKeyids.length, 2);

    for (const person of [alice, bob]) {
      await person.sees("The call ran.");
      await person.sees(retry.receiptId);
      assert.deepEqual(person.problems, []);
      assert.deepEqual(
        person.requests.filter((request) => !request.startsWith(url)),
        [],
      );
    }

    const [verdict] = await verifyInPage(t, alice.page, {
      receipts: [site.path(receiptFile(retry.receiptId))],
      issuerKeys: [site.path("keys/gateway.pub")],
      principalKeys: [site.path("keys/principal.pub")],
      approvalKeys: [site.path("keys/alice.pub"), site.path("keys/bob.pub")],
    });
    assert.deepEqual([verdict?.ok, verdict?.failed], [true, []]);
  });
}

test("the page joins the terminal's signature, and warns of a call that ran before", async (t) => {
  const site = new TestSite(t);
  const capture = { [REFUND]: { args: { mode: "digest" } } };
  const url = await SERVERS["approvals serve"](site, { repeatWindowSeconds: 0 }, { capture });
  const [alice, refund] = await Promise.all([enrol(t, site, "alice", url), startAgent(site)]);
  const first = await refund();
  await new Terminal(site).approve(first.requestId, "approver");
  await alice.open(`${url}#${first.requestId}`);
  await alice.approveButton.click();
  await alice.sees("Approved.");
  const { ran, receiptId } = await refund();
  assert.ok(ran);
  await alice.page.reload();
  await alice.sees("They were erased when the request ended.");

  await alice.open(`${url}#${(await refund()).requestId}`);
  await alice.sees("This same call has already run.");
  await alice.sees(receiptId);
  await alice.page.goto(`${url}#${"0".repeat(32)}`);
  await alice.sees("No such request");
});

test("the keyboard alone approves one request and denies another", async (t) => {
  const site = new TestSite(t);
  const url = await SERVERS["approvals serve"](site);
  const [alice, refund] = await Promise.all([enrol(t, site, "alice", url), startAgent(site)]);
  const large = { ...ARGS, amount: 990_000 };
  await refund();
  await refund(large);
  const { keyboard } = alice.page;
  const tabTo = async (control: Locator, key = "Tab") => {
    await control.waitFor();
    for (let presses = 0; presses < 6; presses++) {
      await keyboard.press(key);
      if (await control.evaluate((element) => element.matches(":focus-visible"))) return;
    }
    assert.fail(`${key} does not reach ${control}`);
  };

  await tabTo(alice.rows.filter({ hasText: "£25.00" }));
  await keyboard.press("Enter");
  await alice.assertFocused(alice.page.getByRole("heading", { name: "refund £25.00" }));
  await tabTo(alice.page.getByRole("button", { name: "Approve and sign", disabled: false }));
  await keyboard.press("Space");
  await alice.page.getByRole("status").getByText("You have signed.").waitFor();
  await alice.assertFocused(alice.approveButton);

  await tabTo(alice.rows.filter({ hasText: "£9,900.00" }), "Shift+Tab");
  await keyboard.press("Enter");
  await alice.assertFocused(alice.page.getByRole("heading", { name: "refund £9,900.00" }));
  await tabTo(alice.button("Deny…"));
  await keyboard.press("Enter");
  await tabTo(alice.button("Deny request"));
  await keyboard.press("Enter");
  await alice.sees("Nothing was signed: give a reason.");
  await keyboard.type("Far too much");
  await tabTo(alice.button("Deny request"));
  await keyboard.press("Enter");
  await alice.page.getByRole("status").getByText("Denied. Far too much").waitFor();
  assert.match((await refund(large)).text, /an approver denied request/);
});

test("a stranger sees nothing, and a removed key loses its view and its signature", async (t) => {
  const site = new TestSite(t);
  const url = await SERVERS["approvals serve"](site);
  const refund = await startAgent(site);
  const { requestId } = await refund();
  const alice = await Person.at(t, browser, `${url}#${requestId}`);
  const assertShutOut = async () => {
    await alice.sees(NOT_TRUSTED);
    assert.doesNotMatch((await alice.page.textContent("body")) ?? "", /refund|cust_123|£/);
  };
  await assertShutOut();
  assert.equal((await fetch(`${url}api/requests/${requestId}`)).status, 403);

  trust(site, "alice", await alice.publicKey());
  await alice.approveButton.click();
  await alice.sees("You have signed.");
  site.write("gateway.json", site.config({ approvals: requestsConfig() }));
  await assertShutOut();
  await new Terminal(site).approve(requestId, "approver");
  assert.equal((await refund()).ran, false);
});

test("the page works hosted apart, at the one origin that the service is told", async (t) => {
  const site = new TestSite(t);
  const [home = "", elsewhere = ""] = await Promise.all(
    [0, 1].map(async () => `${await serveDirectory(t, site.path("www"))}/approve/`),
  );
  const url = await SERVERS["custody-approvals"](site, { inboxUrl: home });
  await site.cliOrThrow("approvals", "page", "--out=www/approve", `--service=${url}`);
  const [alice, refund] = await Promise.all([enrol(t, site, "alice", home), startAgent(site)]);
  const { text, requestId } = await refund();
  assert.ok(text.includes(`${home}#${requestId}`), text);
  await alice.open(`${home}#${requestId}`);
  await alice.approveButton.click();
  await alice.sees("You have signed.");
  assert.deepEqual(alice.problems, []);
  const fetched = alice.requests.filter((request) => !request.startsWith(home));
  assert.ok(fetched.every((request) => request.startsWith(`${url}api/`)));

  const bob = await Person.at(t, browser, elsewhere);
  await bob.sees("The inbox cannot connect");
});

test("the page can reach no other site, and no other site can use it", async (t) => {
  const site = new TestSite(t);
  const url = await SERVERS["approvals serve"](site);
  const other = await startStub(site, () => ({
    headers: { "content-type": "text/html", "access-control-allow-origin": "*" },
    body: `<iframe src="${url}"></iframe>`,
  }));
  const alice = await enrol(t, site, "alice", url);
  const attempts = await alice.page.evaluate(async (target) => {
    const script = document.createElement("script");
    const actions = [
      () => fetch(target),
      () => Object.assign(new Image(), { src: target }).decode(),
      () => Object.assign(script, { src: target }),
      () => Object.assign(document.body, { innerHTML: "<p>markup</p>" }),
    ];
    const results = await Promise.allSettled(actions.map(async (action) => action()));
    return results.map(({ status }) => status);
  }, other.url);
  assert.deepEqual(attempts, Array(4).fill("rejected"));
  assert.deepEqual(other.requests, []);

  const [call] = await Promise.all([alice.page.waitForRequest(/\/api\//), alice.page.reload()]);
  const authorization = call.headers().authorization ?? "";
  const list = (headers: object) =>
    fetch(`${url}api/requests`, { headers: { authorization, ...headers } });
  assert.equal((await list({})).status, 200);
  const foreign = await list({ origin: other.url });
  assert.equal(foreign.status, 403);
  assert.equal(foreign.headers.get("access-control-allow-origin"), null);

  await alice.page.goto(other.url);
  assert.match(alice.problems.join("\n"), /frame-ancestors/);
});
