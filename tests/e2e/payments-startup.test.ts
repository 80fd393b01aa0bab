// The start-up rejections that concern REST upstreams and financial operations.

import assert from "node:assert/strict";
import { chmodSync, linkSync, mkdirSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { approvalsConfig, type Config, startApprovals } from "../../examples/lib/deployment.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { beyondLoopback } from "./support/http.ts";
import {
  BUDGET,
  DATABASE,
  LOOKUP,
  PaymentSite,
  RECONCILE,
  REST_TOOLS,
  RULE,
} from "./support/payments.ts";
import { assertError } from "./support/site.ts";

/** Returns changes to the site's config, and may spoil its files. */
type Spoil = (site: PaymentSite) => Config;

const [PAY, GET] = REST_TOOLS;

function rest(changes: Config): Spoil {
  return (site) => site.upstream(changes);
}

function baseUrl(respell: (url: string) => string, changes: Config = {}): Spoil {
  return (site) => site.upstream({ baseUrl: respell(site.providerUrl), ...changes });
}

function lookupTool(changes: Config): Spoil {
  return rest({ tools: [PAY, { ...GET, ...changes }] });
}

function operations(changes: Config): Spoil {
  return (site) => site.operations(changes);
}

function budget(changes: Config): Spoil {
  return operations({ budgets: [{ ...BUDGET, ...changes }] });
}

function rule(changes: Config): Spoil {
  return operations({ tools: [{ ...RULE, ...changes }] });
}

function lookup(changes: Config): Spoil {
  return rule({ reconcile: { ...RECONCILE, ...changes } });
}

/** Makes the store's directory as it should be, then lets `spoil` at it. */
function store(spoil: (site: PaymentSite) => void): Spoil {
  return (site) => {
    mkdirSync(site.path("operations"), { mode: 0o700 });
    spoil(site);
    return {};
  };
}

const notLoopback = (url: string) => beyondLoopback({ url, requests: [] });

const REJECTIONS: [when: string, Spoil, message: RegExp][] = [
  ["a REST upstream has no baseUrl", rest({ baseUrl: undefined }), /rest.baseUrl/],
  ["baseUrl is not HTTP", baseUrl((url) => url.replace("http", "ftp")), /rest.baseUrl/],
  ["baseUrl holds a password", baseUrl((url) => url.replace("//", "//me:pw@")), /rest.baseUrl/],
  [
    "a credential would cross the network in clear",
    baseUrl(notLoopback, { tokenEnv: "AGENT_TOKEN" }),
    /plainHttp/,
  ],
  ["tokenEnv is unset", rest({ tokenEnv: "UNSET_TOKEN" }), /UNSET_TOKEN/],
  ["a headerEnv variable is unset", rest({ headerEnv: { "X-Key": "UNSET_KEY" } }), /UNSET_KEY/],
  ["a header's name is no token", rest({ headers: { "X Key": "a" } }), /rest.headers/],
  ["a header's value has two lines", rest({ headers: { A: "a\r\nB: b" } }), /rest.headers/],
  ["a REST timeout is zero", rest({ timeoutMs: 0 }), /rest.timeoutMs must be/],
  ["the size cap is too high", rest({ maxResponseBytes: 2 ** 26 }), /rest.maxResponseBytes must/],
  ["a REST upstream has no tools", rest({ tools: [] }), /rest.tools must be a list/],
  ["two REST tools share a name", rest({ tools: [PAY, GET, GET] }), /"refund.get"/],
  ["a REST tool has no path", lookupTool({ path: undefined }), /tools\[1\].path is missing/],
  ["a method is unknown", lookupTool({ method: "TRACE" }), /tools\[1\].method must be/],
  ["a body is unknown", lookupTool({ body: "xml" }), /tools\[1\].body must be/],
  ["a REST key is misspelt", lookupTool({ qeury: [] }), /unknown key .*qeury.*"query"/],
  ["a tool's header is no token", lookupTool({ idempotencyHeader: "A: b" }), /idempotencyHeader/],

  ["there is no database", operations({ database: undefined }), /operations.database/],
  ["there are no budgets", operations({ budgets: [] }), /operations.budgets must be a list/],
  ["there are no operation rules", operations({ tools: [] }), /operations.tools must be a list/],
  ["two budgets share an id", operations({ budgets: [BUDGET, BUDGET] }), /budgets\[1\].id/],
  ["a tool has two operation rules", operations({ tools: [RULE, RULE] }), /tools\[1\].tool/],
  ["the schedule is negative", operations({ reconcileEverySeconds: -1 }), /EverySeconds must/],
  ["a budget's id is too long", budget({ id: "x".repeat(129) }), /budgets\[0\].id/],
  ["a currency is in lower case", budget({ currency: "gbp" }), /budgets\[0\].currency/],
  ["a limit is negative", budget({ limit: -1 }), /budgets\[0\].limit/],
  ["a limit is a fraction", budget({ limit: 99.5 }), /budgets\[0\].limit/],
  ["a limit is beyond 2^53", budget({ limit: 2 ** 53 }), /budgets\[0\].limit/],
  ["a rule's budget is unknown", rule({ budget: "refnuds" }), /tools\[0\].budget.*"refnuds"/],
  ["a rule's tool is not offered", rule({ tool: "refnud" }), /tools\[0\].tool names "refnud"/],
  ["a rule's header is no token", rule({ idempotencyHeader: "A: b" }), /idempotencyHeader/],
  ["a rule has no lookup", rule({ reconcile: undefined }), /reconcile is missing/],
  ["a lookup has no args", lookup({ args: undefined }), /reconcile.args is missing/],
  ["a lookup copies something else", lookup({ args: { key: "$args.id" } }), /reconcile.args/],
  ["a dot path has an empty part", lookup({ statusPath: "a..b" }), /reconcile.statusPath/],
  ["a dot path is too long", lookup({ identityPath: "x".repeat(513) }), /reconcile.identityPath/],
  ["no status confirms", lookup({ confirmed: [] }), /reconcile.confirmed must be a list/],
  ["a status is too long", lookup({ failed: ["x".repeat(129)] }), /reconcile.failed/],
  ["a status has two meanings", lookup({ pending: ["declined"] }), /"declined"/],
  ["a lookup's tool is not offered", lookup({ tool: "refund.gte" }), /"refund.gte"/],
  ["a lookup's tool pays", lookup({ tool: REFUND }), /reconcile.tool/],
  ["a lookup's tool is precommitted", () => ({ precommit: [LOOKUP] }), /reconcile.tool.*precommit/],
  ["a lookup's tool is not a GET", lookupTool({ method: "DELETE" }), /reconcile.tool.*GET/],
  [
    "a fact's tool pays",
    () => ({ facts: [{ name: "paid", tool: REFUND, args: {}, forTools: [LOOKUP] }] }),
    /facts\[0\].tool/,
  ],
  [
    "payments would go to an HTTP log with no pinned key",
    (site) => ({ logFile: undefined, log: { url: site.providerUrl } }),
    /log.keys/,
  ],

  [
    "the store's directory is open to others",
    store((site) => chmodSync(site.path("operations"), 0o750)),
    /operations.*(700|permission|owner)/,
  ],
  [
    "the store's directory is a link",
    (site) => {
      mkdirSync(site.path("real"), { mode: 0o700 });
      symlinkSync("real", site.path("operations"));
      return {};
    },
    /operations.*link/,
  ],
  ["the database is a directory", store((site) => mkdirSync(site.path(DATABASE))), /store.db/],
  [
    "the database is a link",
    store((site) => symlinkSync("other.db", site.path(DATABASE))),
    /store.db/,
  ],
  [
    "the database has a second name",
    store((site) => {
      site.write(DATABASE, "");
      linkSync(site.path(DATABASE), site.path("copy.db"));
    }),
    /store.db.*link/,
  ],
  [
    "the database is not one",
    store((site) => site.write(DATABASE, "not a database\n".repeat(100))),
    /store.db/,
  ],
];

for (const [when, spoil, message] of REJECTIONS) {
  test(`the gateway does not start when ${when}`, async (t) => {
    const site = await PaymentSite.open(t);
    site.write("gateway.json", site.config(spoil(site)));
    assertError(await site.run("gateway"), message);
  });
}

test("plainHttp lets a gateway start with a credential for an address beyond loopback", async (t) => {
  const site = await PaymentSite.open(t);
  await site.serve(baseUrl(notLoopback, { tokenEnv: "AGENT_TOKEN", plainHttp: true })(site));
});

test("the gateway does not start on a shared store that lacks what its rules need", async (t) => {
  const site = await PaymentSite.open(t, { shared: true });
  await assert.rejects(site.serve(rule({ budget: "payouts" })(site)), /error: .*"payouts"/);
  await assert.rejects(site.serve(budget({})(site)), /error: .*operations.database is missing/);

  const rules = approvalsConfig([{ tool: "unrelated" }]);
  const { url } = await startApprovals(site, rules);
  await assert.rejects(site.serve({ approvals: { url } }), /error: .*operations/);
  const repeated = { database: DATABASE, budgets: [BUDGET, BUDGET] };
  await assert.rejects(startApprovals(site, { ...rules, operations: repeated }), /budgets\[1\].id/);
});
